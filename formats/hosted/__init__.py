"""Hosted servers: what is run, the packages that it is locked to, and what the Hub and the runner exchange."""
