"""Draws a bar chart in SVG that is readable on a light page and a dark one."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape

_WIDTH, _ROW, _LEFT, _LONGEST_BAR = 720, 34, 130, 510


def bar_chart(title: str, values: Mapping[str, float], highlight: str) -> str:
    height, largest = _ROW * (len(values) + 1) + 24, max(values.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" role="img"'
        ' font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{_WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        f'<text x="16" y="28" font-weight="600">{escape(title)}</text>',
    ]
    for row, (name, value) in enumerate(sorted(values.items(), key=lambda item: -item[1]), 1):
        top, length = row * _ROW + 14, max(1, round(value / largest * _LONGEST_BAR))
        colour = "#2f5fe0" if name == highlight else "#9aa4b2"
        parts += [
            f'<text x="{_LEFT - 10}" y="{top + 17}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length}" height="24" fill="{colour}"/>',
            f'<text x="{_LEFT + length + 8}" y="{top + 17}">{value:,.0f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
