"""Admin for plugins and git credentials. Importing the modules registers their pages."""

from operators.plugins import git_credentials, plugins
from operators.workspaces import secrets

__all__ = ["git_credentials", "plugins", "secrets"]
