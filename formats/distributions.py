"""The names of the two distributions that install `hubctl`, and the check that only one is installed."""

from __future__ import annotations

import sys
from importlib.metadata import distributions

# The whole Hub, built from pyproject.toml.
HUB_DISTRIBUTION = "mcp-team-hub"
# hubctl alone, which each Hub builds for its members. It is only ever installed by URL, never by name.
CLI_DISTRIBUTION = "mcp-team-hub-cli"


def refuse_mixed_install() -> None:
    """Both distributions own hubctl/ and formats/, so the server could be running on another release's files."""
    if any(distributions(name=CLI_DISTRIBUTION)):
        sys.exit(
            f"{CLI_DISTRIBUTION} is installed in the same environment as the Hub, and replaces some of the Hub's "
            "files. The Hub already has hubctl: uninstall both, then install the Hub again."
        )
