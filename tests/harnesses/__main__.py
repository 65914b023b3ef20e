"""`make harnesses`. For some of them: python -m tests.harnesses codex opencode"""

import argparse
import sys

from rich.console import Console
from rich.table import Table

from formats.client_guides import BRIDGE
from tests.harnesses import programs
from tests.support.isolation import bring_up_loopback, start_again_isolated
from tests.support.npm import npm_package


def main():
    parser = argparse.ArgumentParser(description="Run the real harnesses against a Hub and a mock model.")
    parser.add_argument("harnesses", nargs="*", help=f"By default: {', '.join(programs.PACKAGES)}.")
    parser.add_argument("--one-url", action="store_true", help="Only the checks of the one URL and its sign-in.")
    parser.add_argument("--approvals", action="store_true", help="Only the checks of calls that wait for a yes.")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    harnesses = asked.harnesses or list(programs.PACKAGES)
    if unknown := set(harnesses) - programs.PACKAGES.keys():
        parser.error(f"There is no harness called {min(unknown)}.")
    if not asked.isolated:
        # Codex's package also holds the ripgrep that OpenCode needs.
        for harness in {"codex", *harnesses}:
            programs.installed(harness)
        npm_package(*BRIDGE)
        start_again_isolated("tests.harnesses")
    bring_up_loopback()

    # Importing these makes a temporary folder, which the exec would have left behind.
    from tests.conformance.hubs import logged_errors
    from tests.harnesses.approvals import check_approvals
    from tests.harnesses.checks import check
    from tests.harnesses.one_url import check_one_url
    from tests.harnesses.team import set_up

    with set_up() as team:
        chosen = [check_one_url] * asked.one_url + [check_approvals] * asked.approvals
        checks = chosen or [check, check_one_url, check_approvals]
        results = {harness: dict(fact for each in checks for fact in each(harness, team)) for harness in harnesses}
        problems = logged_errors(team.node)
    table = Table("", *(f"{harness} {programs.PACKAGES[harness][1]}" for harness in harnesses))
    for fact in results[harnesses[0]]:
        table.add_row(
            fact, *("-" if each[fact] is None else "yes" if each[fact] else "NO" for each in results.values())
        )
    Console(width=120).print(table)
    print(*problems, f"What each run printed, and sent to the model, is in {programs.RESULTS}", sep="\n")
    failed = [fact for each in results.values() for fact, holds in each.items() if holds is not None and not holds]
    sys.exit(1 if problems or failed else 0)


main()
