from installations.models.accounts import Account, Sighting, ToolPin
from installations.models.installations import Installation, Value
from installations.models.oauth import Connection, OAuthClient, OAuthOverride, OAuthRow, SignIn
from installations.models.output import OutputLine
from installations.models.setups import Setup, SetupState

__all__ = [
    "Account",
    "Connection",
    "Installation",
    "OAuthClient",
    "OAuthOverride",
    "OAuthRow",
    "OutputLine",
    "Setup",
    "SetupState",
    "Sighting",
    "SignIn",
    "ToolPin",
    "Value",
]
