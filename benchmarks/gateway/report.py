"""Formats what each part of the benchmark measured, and writes it into docs/performance.md."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.gateway.installing import PYTHON
from benchmarks.gateway.processes import ROOT

DOCUMENT = ROOT / "docs" / "performance.md"


@dataclass(frozen=True)
class Goal:
    what: str
    # None if the figure could not be had, which misses the goal.
    measured: float | None
    bound: float
    # How a figure is written, such as "{:.1f}x".
    template: str
    is_ceiling: bool = False

    @property
    def is_met(self) -> bool:
        if self.measured is None:
            return False
        return self.measured <= self.bound if self.is_ceiling else self.measured >= self.bound

    def row(self) -> list[str]:
        target = f"{'at most' if self.is_ceiling else 'at least'} {self.template.format(self.bound)}"
        if self.measured is None:
            return [self.what, "", target, "not measured"]
        missed = f"missed by {abs(self.measured / self.bound - 1):.0%}" if self.bound else "missed"
        verdict = "met" if self.is_met else missed
        return [self.what, self.template.format(self.measured), target, verdict]


@dataclass(frozen=True)
class Findings:
    goals: list[Goal]
    # Markdown, by the name of its place in the document.
    sections: dict[str, str] = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)


def table(head: Sequence[str], *rows: Sequence[str]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def goals_table(goals: list[Goal]) -> str:
    return table(["One worker, one core", "Measured", "Target", "Verdict"], *(goal.row() for goal in goals))


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}"
    return f"Measured on {machine}, under Linux, with Python {PYTHON} and SQLite."


def write(findings: Findings) -> None:
    text = DOCUMENT.read_text()
    for name, markdown in findings.sections.items():
        before, opening, rest = text.partition(f"<!-- bench:{name} -->\n")
        _, closing, after = rest.partition("<!-- /bench -->")
        assert opening and closing, f"{DOCUMENT} has no place for {name}"
        text = f"{before}{opening}{markdown}\n{closing}{after}"
    DOCUMENT.write_text(text)
    for path, content in findings.files.items():
        path.write_text(content)
