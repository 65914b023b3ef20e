from installations.admin import credentials, installations, policy, servers, workspaces

__all__ = ["credentials", "installations", "policy", "servers", "workspaces"]
