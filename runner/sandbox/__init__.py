"""Runs a program in bubblewrap, with none of the runner's files, processes or network."""

from runner.sandbox.dialling import Dialer, splice
from runner.sandbox.launcher import Sandbox
from runner.sandbox.process import Process
from runner.sandbox.runtimes import Runtime
from runner.sandbox.spec import HOME, Exit, Limits, SandboxError, Spec, Streams

__all__ = [
    "HOME",
    "Dialer",
    "Exit",
    "Limits",
    "Process",
    "Runtime",
    "Sandbox",
    "SandboxError",
    "Spec",
    "Streams",
    "splice",
]
