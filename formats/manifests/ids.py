"""Makes the id of a Hub-only server from its name."""

from __future__ import annotations

import hashlib
import re
import unicodedata

from formats.manifests.definition import Definition
from formats.urls.origins import host_of

_MAX_SLUG_LENGTH = 100
_DIGEST_LENGTH = 6


def hub_only_id(definition: Definition) -> str:
    program = definition.program
    return id_for_name(definition.display_name, program.package if program else host_of(definition.url))


def id_for_name(display_name: str, host_or_package: str) -> str:
    """`hub:` and the name's slug. A slug drops other scripts than Latin, so a digest tells such names apart."""
    name = " ".join(unicodedata.normalize("NFKC", display_name).casefold().split())
    slug = _slug(display_name)
    if slug and not any(map(_is_of_another_script, name)):
        return f"hub:{slug[:_MAX_SLUG_LENGTH]}"
    if not re.search("[a-z]", slug):
        slug = _slug(re.sub("[./]", "-", host_or_package))
    digest = hashlib.sha256(name.encode()).hexdigest()[:_DIGEST_LENGTH]
    return f"hub:{slug[: _MAX_SLUG_LENGTH - _DIGEST_LENGTH - 1]}-{digest}"


def _slug(text: str) -> str:
    """What Django's `slugify` gives, which `formats` may not import."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", plain)).strip("-_")


def _is_of_another_script(character: str) -> bool:
    return character.isalnum() and not character.isascii() and "LATIN" not in unicodedata.name(character, "")
