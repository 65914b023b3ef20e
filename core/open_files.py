"""The limit on open files: raising it, noticing that it is near, and recognising an error that it caused."""

from __future__ import annotations

import errno
import os
import resource
from contextlib import suppress

from egress.failures import causes

OUT_OF_FILES = (
    "The Hub has run out of open files: try again in a moment. "
    "An operator can raise its hard limit (ulimit -Hn, or LimitNOFILE for systemd)."
)
# macOS reports no hard limit, but refuses more than kern.maxfilesperproc, and older releases more than 10,240.
_LIMITS_TO_TRY = (1_048_576, 65_536, 24_576, 10_240)
_EXHAUSTED = (errno.EMFILE, errno.ENFILE)


def raise_limit() -> None:
    """Raises the soft limit of this process, and so of its children, as far as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for most in _LIMITS_TO_TRY:
        wanted = most if hard == resource.RLIM_INFINITY else min(most, hard)
        if soft == resource.RLIM_INFINITY or wanted <= soft:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return


def limit() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _LIMITS_TO_TRY[0] if soft == resource.RLIM_INFINITY else soft


def is_near_limit() -> bool:
    """Whether only the reserve for the database and short calls is left: a quarter of the limit, at most 1,024."""
    most = limit()
    return _lowest_free_descriptor() >= most - min(most // 4, 1024)


def caused(error: BaseException | None) -> bool:
    """Whether the error came from having no file left to open.

    SQLite, libpq and name resolution hide the error number, so a process that has almost none left counts too.
    """
    if any(getattr(cause, "errno", None) in _EXHAUSTED for cause in causes(error)):
        return True
    return _lowest_free_descriptor() >= limit() - 8


def _lowest_free_descriptor() -> int:
    """POSIX always hands out the lowest free number, so every descriptor below this one is in use."""
    try:
        descriptor = os.open(os.devnull, os.O_RDONLY)
    except OSError:
        return limit()
    os.close(descriptor)
    return descriptor
