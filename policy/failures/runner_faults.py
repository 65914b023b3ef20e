"""Turns the runner's reason for not serving a hosted server into a Denial."""

from __future__ import annotations

from formats.hosted.runner_api import Fault
from formats.text import quoted_line
from policy.failures.denial import Code, Denial
from policy.masking import Mask

MAX_SENTENCE_LENGTH = 1000


class RunnerFault(Denial):
    """The runner's own sentence, which holds none of the server's stderr."""


def runner_fault(label: str, sentence: str, mask: Mask, fault: str | None = None) -> RunnerFault:
    said = quoted_line(" ".join(mask.text(sentence).split()), MAX_SENTENCE_LENGTH)
    code = Code.RATE_LIMITED if fault == Fault.TOO_MANY else Code.UNREACHABLE
    return RunnerFault(code, f"{label} did not list its tools. {said}")
