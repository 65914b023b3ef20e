"""Background jobs."""

from core.jobs.queue import enqueue, job, retry, run_here, sweep, sweep_for_ever, working

__all__ = ["enqueue", "job", "retry", "run_here", "sweep", "sweep_for_ever", "working"]
