"""Where this process finds the runner, and what to say when it can't be used.

Agents read these sentences too, so they never hold the runner's address.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from django.conf import settings

from egress.check import AddressForbidden, Egress
from egress.failures import causes, why_unreachable
from formats.hosted.program import Registry
from formats.refusal import Refusal
from formats.urls.origins import origin_of

# Holds the id of the process that started the Hub's own runner. Unset with a runner that the operator attached.
OWNER_VARIABLE = "HUB_OWN_RUNNER"


class RunnerUnavailable(Refusal):
    status = 503
    code = "unavailable"


@dataclass(frozen=True)
class RunnerAddress:
    # Without a final slash.
    url: str
    egress: Egress
    token: str = field(repr=False)
    is_own: bool

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


def runner_address() -> RunnerAddress:
    url, owner = settings.HUB_RUNNER_URL, os.environ.get(OWNER_VARIABLE)
    if not url:
        raise RunnerUnavailable(
            "This process has no runner for hosted servers. `hubctl serve` and `hubctl worker` start their own, "
            "and any other command needs HUB_RUNNER_URL."
        )
    # A serving process can outlive its parent, and then any program may have taken the runner's port.
    if owner and owner not in (str(os.getpid()), str(os.getppid())):
        raise RunnerUnavailable("The process that kept the Hub's runner has ended: an operator must restart the Hub.")
    # The operator chose the address, so it may be a private one.
    egress = Egress(ca_bundle=settings.HUB_CA_BUNDLE, origin=origin_of(url), private=True)
    return RunnerAddress(url, egress, settings.HUB_RUNNER_TOKEN, is_own=bool(owner))


def registry_url(registry: Registry) -> str:
    """Empty if the Hub's settings name none."""
    return settings.HUB_NPM_REGISTRY if registry == "npm" else settings.HUB_PYPI_INDEX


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
