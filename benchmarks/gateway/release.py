"""Compares this checkout's rate of small calls with that of the last release, in alternating rounds."""

from __future__ import annotations

from math import sqrt
from statistics import mean, stdev

from benchmarks.gateway import installing
from benchmarks.gateway.hub import hub_with_sites
from benchmarks.gateway.load import alternate, throughput_table, warm_up
from benchmarks.gateway.options import Options
from benchmarks.gateway.report import Findings, Goal
from benchmarks.gateway.sites import PLAIN
from benchmarks.gateway.upstream import Upstream

# A noisy machine must not excuse a real loss.
_MOST_NOISE = 0.05


def measure(upstream: Upstream, options: Options) -> Findings:
    with hub_with_sites(upstream, [PLAIN]) as current, hub_with_sites(upstream, [PLAIN], installing.release()) as old:
        current.require_own_code()
        old.require_own_code()
        targets = [current.target(name="This version"), old.target(name=f"Release {installing.RELEASE}")]
        for target in targets:
            warm_up(target)
        runs = alternate(targets, upstream, 2 * options.rounds, options.seconds)

    ratios = [ours.calls_a_second / theirs.calls_a_second for ours, theirs in zip(*runs.values(), strict=True)]
    ratio, noise = mean(ratios), 2 * stdev(ratios) / sqrt(len(ratios))
    note = f"Round by round, the ratio is {ratio:.1%}. The noise, as two standard errors, is ±{noise:.1%}."
    what = f"Small calls a second, against {installing.RELEASE}, with noise of ±{noise:.1%}"
    goal = Goal(what, ratio, 1 - min(noise, _MOST_NOISE), "{:.1%}")
    return Findings([goal], {"release": f"{throughput_table('Hub', runs)}\n\n{note}"})
