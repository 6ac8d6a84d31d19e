"""The overview as a bar from each lowest ratio to the highest, on a logarithmic scale."""

from __future__ import annotations

import math

from bench.report import number
from bench.suite import Line
from bench.svg import BLUE, BOLD, GRID, INK, ORANGE, picture, text, upright

LEFT, TOP, WIDTH, RIGHT, BOTTOM = 330, 56, 480, 50, 30
PITCH, BAR, THINNEST = 20, 11, 4  # of the lines and their bars
TICKS = [step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5)]


def ticks_around(ratios: list[float]) -> list[float]:
    low = max((tick for tick in TICKS if tick <= min([1, *ratios])), default=TICKS[0])
    high = min((tick for tick in TICKS if tick >= max([10, *ratios])), default=TICKS[-1])
    return [tick for tick in TICKS if low <= tick <= high]


def ratio_chart(lines: list[Line]) -> str:
    ticks = ticks_around([number(line[end]) for line in lines for end in ("Lowest", "Highest")])

    def across(ratio: float) -> float:
        return LEFT + WIDTH * math.log(ratio / ticks[0]) / math.log(ticks[-1] / ticks[0])

    def stretch(low: float, high: float, y: int, colour: str) -> str:
        width = max(across(high) - across(low), THINNEST)
        place = f'x="{across(low):.0f}" y="{y}" width="{width:.0f}" height="{BAR}"'
        return f'<rect {place} fill="{colour}"/>'

    def bar(line: Line, y: int) -> list[str]:
        low, high = number(line["Lowest"]), number(line["Highest"])
        parts = [text(LEFT - 8, y + 10, f"{line['Workload']}, beside {line['Beside']}", "end")]
        if high >= 1:
            parts.append(stretch(max(low, 1), high, y, BLUE))
        if low < 1:
            parts.append(stretch(low, min(high, 1), y, ORANGE))
        return parts

    bottom = TOP + len(lines) * PITCH
    parts = [
        text(LEFT, 18, "Pennon's speed, as a multiple of its peer's", "start", BOLD),
        text(LEFT, 36, "From the lowest row to the highest. Orange is a loss.", "start"),
    ]
    for tick in ticks:
        parts.append(upright(across(tick), TOP - 6, bottom - TOP + 6, INK if tick == 1 else GRID))
        parts.append(text(across(tick), bottom + 14, f"{tick:g}"))
    for index, line in enumerate(lines):
        parts += bar(line, TOP + index * PITCH)
    return picture(LEFT + WIDTH + RIGHT, bottom + BOTTOM, parts)
