from egress.check import USER_AGENT as USER_AGENT
