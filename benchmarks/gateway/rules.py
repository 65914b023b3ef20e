"""Measures what an Installation's rules add to a small call, against the same call with none."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from benchmarks.gateway.hub import hub_with_sites
from benchmarks.gateway.load import alternate, no_slower, rate_against, warm_up
from benchmarks.gateway.options import Options
from benchmarks.gateway.report import Findings, table
from benchmarks.gateway.sites import PLAIN
from benchmarks.gateway.upstream import Upstream

_NONE, _BY_NAME = "None", "50 by name, with no condition"
_RULES: dict[str, list[dict[str, object]]] = {
    _NONE: [],
    _BY_NAME: [{"tools": [f"drop_{number}_*"], "then": "deny"} for number in range(50)],
    "A condition on the caller": [{"tools": ["*"], "when": '"contractors" in groups', "then": "deny"}],
    "A condition on an argument": [{"tools": ["*"], "when": 'args.text.startsWith("rm ")', "then": "deny"}],
}


def measure(upstream: Upstream, options: Options) -> Findings:
    with hub_with_sites(upstream, [PLAIN]) as hub:
        paths = []
        for number, rules in enumerate(_RULES.values()):
            installed = hub.install(f"ruled-{number}", upstream.url(PLAIN), PLAIN.secret)
            hub.api("PATCH", installed, {"rules": rules})
            paths.append(f"/gateway/ruled-{number}")
        hub.session_tokens = [hub.start_session()]
        targets = [replace(hub.target(name=name), path=path) for name, path in zip(_RULES, paths, strict=True)]
        for target in targets:
            warm_up(target)
        runs = alternate(targets, upstream, 2 * options.rounds, options.seconds)

    rows, goals = [], []
    for name, each in runs.items():
        ratio, noise = rate_against(each, runs[_NONE])
        figures = [f"{median(run.calls_a_second for run in each):,.0f}", f"{median(run.cpu_us for run in each):,.0f}"]
        rows.append([name, *figures, "" if name == _NONE else f"{ratio:.0%} ±{noise:.0%}"])
        if name == _BY_NAME:
            goals.append(no_slower("Small calls a second under rules with no condition, against none", ratio, noise))
    return Findings(goals, {"rules": table(["Rules", "Calls a second", "CPU µs a call", "Rate against none"], *rows)})
