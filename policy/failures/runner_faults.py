"""Turns the runner's reason for not serving a hosted server into a Denial."""

from __future__ import annotations

from formats.text import quoted_line
from policy.failures.denial import Code, Denial
from policy.masking import Mask

MAX_SENTENCE_LENGTH = 1000


class RunnerFault(Denial):
    """The runner's own sentence, which holds none of the server's stderr."""


def runner_fault(label: str, sentence: str, mask: Mask) -> RunnerFault:
    said = quoted_line(" ".join(mask.text(sentence).split()), MAX_SENTENCE_LENGTH)
    return RunnerFault(Code.UNREACHABLE, f"{label} did not list its tools. {said}")
