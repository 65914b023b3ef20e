"""Reads what npm and PyPI say about packages, and the locks that npm and uv write."""
