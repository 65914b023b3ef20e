"""The URL paths that the Gateway serves."""

from __future__ import annotations

PREFIX = "/gateway/"
