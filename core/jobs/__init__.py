"""Background jobs."""

from core.jobs.queue import enqueue, enqueue_each, job, retry, run_here, sweep, sweep_for_ever, working

__all__ = ["enqueue", "enqueue_each", "job", "retry", "run_here", "sweep", "sweep_for_ever", "working"]
