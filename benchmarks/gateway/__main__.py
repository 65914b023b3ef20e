from __future__ import annotations

import argparse
import resource
import signal
import sys
import time

from benchmarks.gateway import installing, other_work, size, speed, streams
from benchmarks.gateway.load import upstream
from benchmarks.gateway.processes import LOAD_CORE, PROXY_CORE
from benchmarks.gateway.report import DOCUMENT, Findings, goals_table, hardware, write

PARTS = {"speed": speed.measure, "memory": streams.measure, "stalls": other_work.measure, "size": size.measure}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.gateway",
        description=f"Measures the Gateway, and exits 1 if it misses a target. A whole run rewrites {DOCUMENT.name}.",
    )
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part, and write nothing")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 21), metavar="N", help="default: 5")
    parser.add_argument("--seconds", type=int, default=3, choices=range(1, 21), metavar="N", help="of each; default: 3")
    options = parser.parse_args()
    if LOAD_CORE == PROXY_CORE:
        sys.exit("The benchmark needs two cores.")
    installing.system_programs()
    # Each idle stream takes two of the Hub's files.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # So that its servers are stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))

    found = []
    with upstream() as behind:
        for name in options.only or PARTS:
            print(f"Measuring {name}.", flush=True)
            began = time.monotonic()
            found.append(PARTS[name](behind, options.rounds, options.seconds))
            print(*found[-1].sections.values(), f"That took {time.monotonic() - began:.0f} s.\n", sep="\n", flush=True)
    goals = [goal for findings in found for goal in findings.goals]
    summary = f"{goals_table(goals)}\n\n{hardware()}"
    if goals:
        print(summary)
    if not options.only:
        for findings in [*found, Findings(goals, {"targets": summary})]:
            write(findings)
    sys.exit(0 if all(goal.is_met for goal in goals) else 1)


if __name__ == "__main__":
    main()
