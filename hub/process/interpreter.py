"""Settings of Python itself, for a process that serves calls."""

from __future__ import annotations

import gc
import sys


def tune_for_calls() -> None:
    """Tunes garbage collection and thread switching for short calls. Call it once the process has started up."""
    # A full collection stops every call, so it should not walk the modules again.
    gc.collect()
    gc.freeze()
    # At the default of 700, the objects of a few calls under way set off collections that find nothing.
    gc.set_threshold(10_000, 2, 2)
    # While a thread renders a page, the event loop waits this long each time that it needs the interpreter.
    sys.setswitchinterval(0.0005)
