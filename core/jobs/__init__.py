"""Background jobs."""

from core.jobs.queue import enqueue, job, retry, run_here, surviving_the_database, sweep, working

__all__ = ["enqueue", "job", "retry", "run_here", "surviving_the_database", "sweep", "working"]
