"""What the charts share."""

from __future__ import annotations

from xml.sax.saxutils import escape

BLUE, ORANGE, GREY, GRID, INK = "#0b62c4", "#d1620a", "#6b7280", "#e5e7eb", "#111827"
BOLD = ' font-weight="bold"'


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def upright(x: float, y: float, height: float, colour: str) -> str:
    return f'<path d="M{x:.0f} {y:.0f}v{height:.0f}" stroke="{colour}"/>'


def picture(width: int, height: int, parts: list[str]) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">'
    )
    background = f'<rect width="{width}" height="{height}" fill="#fff"/>'
    return "\n".join([opening, background, *parts, "</svg>\n"])
