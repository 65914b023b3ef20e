"""The names of the two distributions that install `hubctl`."""

# The whole Hub, built from pyproject.toml.
HUB_DISTRIBUTION = "mcp-team-hub"
# hubctl alone, which each Hub builds for its members. It is only ever installed by URL, never by name.
CLI_DISTRIBUTION = "mcp-team-hub-cli"
