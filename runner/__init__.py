"""Builds hosted servers and runs them in a sandbox. It has no database, no vault key and no Django."""
