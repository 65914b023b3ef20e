"""Leases, by which the Hub says what may run, and hears what a server has logged."""
