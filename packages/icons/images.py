"""Tells what a stranger's image is from its bytes. Runs in the child process."""

from __future__ import annotations

import io
import warnings

from PIL import Image

from formats.paths import MAX_ICON_BYTES
from packages.icons.svg import sanitized_svg

MAX_PIXELS = 4096 * 4096
_TYPES = {"PNG": "image/png", "ICO": "image/x-icon", "WEBP": "image/webp", "JPEG": "image/jpeg"}

# The bytes to serve, and their content type.
CheckedImage = tuple[bytes, str]


def checked_image(content: bytes) -> CheckedImage | None:
    if len(content) > MAX_ICON_BYTES:
        return None
    if content_type := _raster_type(content):
        return content, content_type
    svg = sanitized_svg(content, is_raster=lambda embedded: _raster_type(embedded) is not None)
    return (svg, "image/svg+xml") if svg and len(svg) <= MAX_ICON_BYTES else None


def _raster_type(content: bytes) -> str | None:
    # Pillow's own cap also covers the image inside an ICO, which it decodes on opening.
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(io.BytesIO(content), formats=list(_TYPES)) as image,
        ):
            image.load()
            # A JPEG with a preview inside, as cameras write it, opens as MPO.
            return _TYPES["JPEG" if image.format == "MPO" else str(image.format)]
    # Pillow has no one type for a malformed file.
    except Exception:
        return None
