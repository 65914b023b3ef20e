from sessions.models.approvals import Approval
from sessions.models.clients import AuthorizationCode, Client, ClientSignIn
from sessions.models.hubctl_logins import HubctlLogin
from sessions.models.sessions import ENDS_AFTER_ASLEEP, SLEEPS_AFTER, Pin, PluginPin, Session, SessionToken
from sessions.models.sites import Site, SiteRequest

__all__ = [
    "ENDS_AFTER_ASLEEP",
    "SLEEPS_AFTER",
    "Approval",
    "AuthorizationCode",
    "Client",
    "ClientSignIn",
    "HubctlLogin",
    "Pin",
    "PluginPin",
    "Session",
    "SessionToken",
    "Site",
    "SiteRequest",
]
