"""The auth/* client scenarios, with a running Hub as the client."""

import os
import shlex
import sys
from contextlib import ExitStack

from rich.table import Table

from tests.conformance import suite
from tests.conformance.hubs import logged_errors, new_hub

SCENARIOS = 33
REVISIONS = ("2025-11-25", "2026-07-28")
# The suite expects this client id. Nothing dials the name: the driver goes to where the Hub listens.
DOCUMENT_ORIGIN = "https://conformance-test.local"

# The suite is content if these stop anywhere past a point. Here they must stop in the Hub, for the right reason.
REFUSALS = {
    "scope-retry-limit": "needs more access (mcp:admin)",
    "resource-mismatch": "is for a different resource",
    "metadata-issuer-mismatch": "has a different issuer",
    "iss-supported-missing": "The callback has no iss",
    "iss-wrong-issuer": "The callback's iss is not",
    "iss-unexpected": "The callback's iss is not",
    "iss-normalized": "The callback's iss is not",
}
UNSUPPORTED = {
    "enterprise-managed-authorization": "no ID-JAG exchange",
    "dpop": "no DPoP",
    "dpop-nonce": "no DPoP",
}


def run(only=()):
    """Returns the table, and what fell short."""
    table, problems, passed = Table("Scenario", "Runs", "Checks passed", "Result"), [], 0
    scenarios = suite.auth_scenarios()
    if len(scenarios) != SCENARIOS:
        problems.append(f"The suite lists {len(scenarios)} auth scenarios, not {SCENARIOS}.")
    with ExitStack() as stack:
        # An https Hub would use its document wherever it can, and the suite could not look at its registrations.
        plain = stack.enter_context(new_hub())
        with_document = stack.enter_context(new_hub(HUB_PUBLIC_URL=DOCUMENT_ORIGIN))
        for name, tags in scenarios.items():
            if only and name not in only:
                continue
            hub = with_document if name == "basic-cimd" else plain
            runs = [_run(name, revision, *hub) for revision in [tag for tag in tags if tag in REVISIONS] or [None]]
            faults = [fault for _, fault in runs if fault]
            if faults and name not in UNSUPPORTED:
                problems += [f"auth/{name}: {fault}" for fault in faults]
            passed += not faults
            outcome = f"fails: {UNSUPPORTED.get(name, 'see below')}" if faults else "passes"
            table.add_row(name, str(len(runs)), str(sum(result.count("SUCCESS") for result, _ in runs)), outcome)
        problems += logged_errors(plain[0]) + logged_errors(with_document[0])
    table.caption = f"{passed}/{table.row_count} pass"
    return table, problems


def _run(name, revision, node, hub):
    """The scenario's result, and why it is no pass, if it is not."""
    print(f"auth/{name} {revision or ''}", flush=True)
    folder = suite.RESULTS / "auth" / name / (revision or "default")
    environment = os.environ | {
        "DRIVER_HUB_URL": hub.url,
        "DRIVER_API_TOKEN": hub.token,
        "DRIVER_PUBLIC_URL": node.environment["HUB_PUBLIC_URL"],
        "DRIVER_TOKEN_FILE": node.environment["HUB_WORKLOAD_TOKEN_FILE"],
    }
    driver = f"{shlex.quote(sys.executable)} -m tests.conformance.driver"
    flags = ["--scenario", f"auth/{name}", *(["--spec-version", revision] if revision else [])]
    status = suite.run(folder, "client", "--command", driver, *flags, env=environment)
    [result] = suite.results(folder).values()
    heard = next(folder.rglob("stdout.txt")).read_text()
    last_line = heard.strip().rpartition("\n")[2]
    if name in REFUSALS:
        ended_well = last_line.startswith("refused:") and REFUSALS[name] in heard
    else:
        ended_well = last_line == "answered: test"
    if status == 0 and result.passed and not result.faults and ended_well:
        return result, None
    return result, f"{', '.join(result.faults) or 'no check failed'}; the driver ended with {last_line!r} ({folder})"
