"""A Workspace's secrets. Each value is the Gateway's or the agents', never both.

The rules here take what plugins do with a secret as plain values, which plugins.secret_usage works out.
"""
