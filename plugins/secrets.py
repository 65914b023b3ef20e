from plugins.secret_changes import set_secret
from workspaces.secrets.mounts import set_mounts

__all__ = ["set_mounts", "set_secret"]
