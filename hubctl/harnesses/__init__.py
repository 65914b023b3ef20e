"""Adapts a Session to each harness, whose module has `prepare` and `headless_arguments`. Both return arguments."""
