"""The server scenarios: against the SDK's reference server directly, then through the Gateway."""

import sys

from rich.table import Table

from tests.conformance import suite, tools
from tests.conformance.hubs import logged_errors, new_hub
from tests.conformance.installing import QUALIFIER, installed, session_token
from tests.conformance.shim import adding_token
from tests.support.ports import free_port
from tests.support.program import serving

SCORES = {"2025-11-25": 30, "2026-07-28": 37}


def run():
    """Returns the table, and what fell short."""
    table, problems = Table("Revision", "Direct", "Gateway", "Unscored, direct", "Unscored, Gateway"), []
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    with (
        serving([sys.executable, tools.reference_server(), "--port", str(port)], port),
        new_hub() as (node, hub),
        installed(hub, url, "none"),
        adding_token(node.port, session_token(hub)) as relay,
    ):
        for revision, wanted in SCORES.items():
            direct = _results(revision, "direct", url)
            through = _results(revision, "gateway", f"http://127.0.0.1:{relay}/gateway/{QUALIFIER}")
            scored = set(suite.scored_server_scenarios(revision))
            groups = [(each, names) for names in (scored, direct.keys() - scored) for each in (direct, through)]
            scores = [_score(*group) for group in groups]
            table.add_row(revision, *scores)
            if scores[:2] != [f"{wanted}/{wanted}"] * 2:
                problems.append(f"{revision} must score {wanted}/{wanted} both ways.")
            problems += _differences(revision, direct, through)
        problems += logged_errors(node)
    return table, problems


def _results(revision, way, url):
    print(f"Server scenarios of {revision}: {way}", flush=True)
    folder = suite.RESULTS / revision / way
    suite.run(folder, "server", "--url", url, "--requirements", revision)
    return suite.results(folder)


def _score(results, names):
    return f"{sum(name in results and results[name].passed for name in names)}/{len(names)}"


def _differences(revision, direct, through):
    """Check by check, in scored and unscored scenarios alike."""
    for name, result in direct.items():
        verdicts = through[name].verdicts if name in through else []
        if verdicts != result.verdicts:
            changed = ", ".join(sorted({check for check, _ in set(verdicts) ^ set(result.verdicts)}))
            yield f"{name} ({revision}) differs through the Gateway: {changed}"
