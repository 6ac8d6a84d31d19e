"""Recall against speed, as a small SVG with a panel for each kind of index."""

from __future__ import annotations

import math
from typing import NamedTuple

from bench.svg import BLUE, BOLD, GREY, GRID, ORANGE, picture, text, upright

COLOURS = {"Pennon": BLUE, "pylance": ORANGE, "FAISS": GREY}
WIDTH, HEIGHT = 230, 200  # of a panel
LEFT, TOP, GAP, BOTTOM = 70, 70, 30, 50


class Point(NamedTuple):
    recall: float
    per_second: float


class Panel(NamedTuple):
    title: str
    curves: dict[str, list[Point]]
    untuned: Point  # Pennon's


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{colour}"/>'


def ring(x: float, y: float) -> str:
    stroke = f'stroke="{COLOURS["Pennon"]}" stroke-width="2"'
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="6" fill="none" {stroke}/>'


def draw(panel: Panel, left: int, decades: range) -> list[str]:
    least = min(point.recall for curve in panel.curves.values() for point in curve)
    tenths = range(min(8, math.floor(min(least, panel.untuned.recall) * 10)), 11)

    def place(point: Point) -> tuple[float, float]:
        across = (point.recall * 10 - tenths[0]) / (len(tenths) - 1)
        up = (math.log10(point.per_second) - decades[0]) / (len(decades) - 1)
        return left + across * WIDTH, TOP + (1 - up) * HEIGHT

    parts = [text(left + WIDTH / 2, TOP - 8, panel.title)]
    for tenth in tenths:
        x, y = place(Point(tenth / 10, 10 ** decades[0]))
        parts.append(upright(x, TOP, HEIGHT, GRID))
        parts.append(text(x, y + 16, f"{tenth / 10:g}"))
    for decade in decades:
        _, y = place(Point(1, 10**decade))
        parts.append(f'<path d="M{left} {y:.0f}h{WIDTH}" stroke="{GRID}"/>')
        if left == LEFT:
            parts.append(text(left - 6, y + 4, f"{10**decade:,}", "end"))
    for reader, curve in panel.curves.items():
        places = [place(point) for point in curve]
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in places)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{COLOURS[reader]}"/>')
        parts += [dot(x, y, COLOURS[reader]) for x, y in places]
    return [*parts, ring(*place(panel.untuned))]


def plot(title: str, panels: list[Panel]) -> str:
    points = [point for panel in panels for curve in panel.curves.values() for point in curve]
    powers = [math.log10(point.per_second) for point in points + [p.untuned for p in panels]]
    decades = range(math.floor(min(powers)), math.floor(max(powers)) + 2)
    width, height = LEFT + len(panels) * (WIDTH + GAP), TOP + HEIGHT + BOTTOM
    parts = [
        text(LEFT, 18, title, "start", BOLD),
        text(width / 2, height - 12, "recall@10"),
        text(-TOP - HEIGHT / 2, 16, "queries a second", style=' transform="rotate(-90)"'),
    ]
    for i, (name, colour) in enumerate([*COLOURS.items(), ("Pennon with no tuning", None)]):
        x = LEFT + 6 + i * 90
        parts += [dot(x, 36, colour) if colour else ring(x, 36), text(x + 10, 40, name, "start")]
    for i, panel in enumerate(panels):
        parts += draw(panel, LEFT + i * (WIDTH + GAP), decades)
    return picture(width, height, parts)
