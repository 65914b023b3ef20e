"""What to say when the runner can't be used. It needs no Django, so that a check's child process can say it too.

Agents read these sentences, so they never hold the runner's address.
"""

from __future__ import annotations

import os

from egress.check import AddressForbidden
from egress.failures import causes, why_unreachable
from formats.refusal import Refusal

# Holds the id of the process that started the Hub's own runner. Unset with a runner that the operator attached.
OWNER_VARIABLE = "HUB_OWN_RUNNER"


class RunnerUnavailable(Refusal):
    status = 503
    code = "unavailable"


def unreachable(error: BaseException) -> RunnerUnavailable:
    is_forbidden = any(isinstance(cause, AddressForbidden) for cause in causes(error))
    why = "its address is one that the Hub never dials" if is_forbidden else why_unreachable(error)
    return RunnerUnavailable(f"The runner of hosted servers could not be reached: {why}. {_advice()}")


def unexpected(status: int) -> RunnerUnavailable:
    """For a reply that the runner's API does not have. Its body may be a proxy's, so it is not quoted."""
    if status in (401, 403):
        return RunnerUnavailable(
            "The runner of hosted servers refused the Hub's token: an operator must give both one HUB_RUNNER_TOKEN."
        )
    what = "gave an answer that the Hub can't read" if status == 200 else f"answered HTTP {status}"
    return RunnerUnavailable(f"The runner of hosted servers {what}. {_advice()}")


def _advice() -> str:
    if OWNER_VARIABLE in os.environ:
        return "The Hub starts it again by itself. If this lasts, an operator will find the cause in the Hub's log."
    return "An operator must check that a `hubctl runner` of this release is running at HUB_RUNNER_URL."
