"""The origin of a hosted server names the server and one digest. So each approved build has an Endpoint of its own."""

from __future__ import annotations

PREFIX = "hosted:"
SHORT_DIGEST_LENGTH = 12


def hosted_origin(server_id: str, digest: str) -> str:
    return f"{PREFIX}{server_id.removeprefix('hub:')}@{digest}"


def is_hosted(origin: str) -> bool:
    return origin.startswith(PREFIX)


def server_and_digest(origin: str) -> tuple[str, str]:
    slug, _, digest = origin.removeprefix(PREFIX).rpartition("@")
    return f"hub:{slug}", digest


def origin_label(origin: str) -> str:
    """How messages name any origin. That of a remote server stays as it is."""
    if not is_hosted(origin):
        return origin
    server_id, digest = server_and_digest(origin)
    return f"{server_id} (build {digest[:SHORT_DIGEST_LENGTH]})"
