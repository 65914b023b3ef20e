from installations.admin import credentials, installations, policy, servers

__all__ = ["credentials", "installations", "policy", "servers"]
