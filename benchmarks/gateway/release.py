"""Compares this checkout's rate of small calls with that of the last release, in alternating rounds."""

from __future__ import annotations

from benchmarks.gateway import installing
from benchmarks.gateway.hub import hub_with_sites
from benchmarks.gateway.load import alternate, no_slower, rate_against, throughput_table, warm_up
from benchmarks.gateway.options import Options
from benchmarks.gateway.report import Findings
from benchmarks.gateway.sites import PLAIN
from benchmarks.gateway.upstream import Upstream


def measure(upstream: Upstream, options: Options) -> Findings:
    with hub_with_sites(upstream, [PLAIN]) as current, hub_with_sites(upstream, [PLAIN], installing.release()) as old:
        current.require_own_code()
        old.require_own_code()
        targets = [current.target(name="This version"), old.target(name=f"Release {installing.RELEASE}")]
        for target in targets:
            warm_up(target)
        runs = alternate(targets, upstream, 2 * options.rounds, options.seconds)

    ratio, noise = rate_against(*runs.values())
    note = f"Round by round, the ratio is {ratio:.1%}. The noise, as two standard errors, is ±{noise:.1%}."
    goal = no_slower(f"Small calls a second, against {installing.RELEASE}", ratio, noise)
    return Findings([goal], {"release": f"{throughput_table('Hub', runs)}\n\n{note}"})
