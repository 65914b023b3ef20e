"""Writes an SVG anew from the parts that only draw, so that it can run no script and load nothing.

py-svg-hush 0.3 can't replace this. It keeps CSS that names another host in `image-set()`, turns a link to another host
into one to the same path on the Hub, keeps embedded images unchecked, and indents 35 KB of nested groups to 50 MB.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from xml.etree.ElementTree import Element, ParseError, tostring

from defusedxml.ElementTree import fromstring

_SVG = "http://www.w3.org/2000/svg"
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_SHAPES = {"circle", "ellipse", "image", "line", "path", "polygon", "polyline", "rect", "text"}
_ELEMENTS = _SHAPES | {
    "clipPath", "defs", "feBlend", "feColorMatrix", "feComponentTransfer", "feComposite", "feDisplacementMap",
    "feDropShadow", "feFlood", "feFuncA", "feFuncB", "feFuncG", "feFuncR", "feGaussianBlur", "feMerge", "feMergeNode",
    "feMorphology", "feOffset", "feTile", "feTurbulence", "filter", "g", "linearGradient", "marker", "mask", "pattern",
    "radialGradient", "stop", "style", "svg", "switch", "symbol", "textPath", "tspan", "use",
}  # fmt: skip
_FUNCTIONS = {
    "and", "blur", "calc", "color", "drop-shadow", "hsl", "hsla", "is", "lab", "lch", "light-dark", "matrix", "media",
    "not", "nth-child", "oklab", "oklch", "rgb", "rgba", "rotate", "scale", "scalex", "scaley", "skewx", "skewy",
    "translate", "translatex", "translatey", "var",
}  # fmt: skip
_CALL = re.compile(r"""(?<![\w-])([\w-]+)\((?=(\s*["']?#)?)""")
_ATTRIBUTE = re.compile(r"(?!on|xml|src)[a-z][a-z0-9-]*", re.IGNORECASE | re.ASCII)
_EMBEDDED = re.compile(r"data:image/(?:png|jpe?g|webp);base64,([A-Za-z0-9+/=\s]+)")


def sanitized_svg(content: bytes, is_raster: Callable[[bytes], bool]) -> bytes | None:
    """Returns None if the content is no SVG, or if nothing that draws is left."""
    try:
        root = _sanitized_copy(fromstring(content.lstrip()), is_raster)
        if root is None or root.tag != "svg" or not any(element.tag in _SHAPES for element in root.iter()):
            return None
        root.set("xmlns", _SVG)
        return tostring(root, encoding="unicode").encode()
    except (ParseError, ValueError, LookupError, RecursionError):
        return None


def _sanitized_copy(element: Element, is_raster: Callable[[bytes], bool]) -> Element | None:
    tag = element.tag.removeprefix(f"{{{_SVG}}}")
    # A link's content still draws.
    copy = Element("g" if tag == "a" else tag)
    copy.text, copy.tail = element.text, element.tail
    if copy.tag not in _ELEMENTS or (tag == "style" and (len(element) or not _loads_nothing(element.text or ""))):
        return None
    for name, value in element.attrib.items():
        if name == _XLINK_HREF or name.lower() == "href":
            embedded = _EMBEDDED.fullmatch(value) if tag == "image" else None
            if is_raster(base64.b64decode(embedded[1])) if embedded else value.startswith("#") and tag != "image":
                copy.set("href", value)
        elif _ATTRIBUTE.fullmatch(name) and _loads_nothing(value):
            copy.set(name, value)
    if tag == "image" and "href" not in copy.attrib:
        return None
    copy.extend([kept for child in element if (kept := _sanitized_copy(child, is_raster)) is not None])
    return copy


def _loads_nothing(css: str) -> bool:
    css = css.lower()
    # An escape can spell any word.
    if "\\" in css or "@import" in css:
        return False
    return all(name in _FUNCTIONS or (name == "url" and local) for name, local in _CALL.findall(css))
