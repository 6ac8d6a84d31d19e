"""Every ratio of the report as a bar, on a logarithmic scale. A loss points to the left."""

from __future__ import annotations

import math
import re

from bench.report import MISSED, number
from bench.suite import Line
from bench.svg import BLUE, BOLD, GRID, INK, ORANGE, picture, text, upright

LEFT, TOP, WIDTH, RIGHT, BOTTOM = 170, 56, 620, 60, 30
PITCH, BAR, GAP = 17, 11, 10  # of the lines, their bars, and the space between tables
TICKS = [step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5)]


def ticks_around(ratios: list[float]) -> list[float]:
    low = max((tick for tick in TICKS if tick <= min([1, *ratios])), default=TICKS[0])
    high = min((tick for tick in TICKS if tick >= max([10, *ratios])), default=TICKS[-1])
    return [tick for tick in TICKS if low <= tick <= high]


def ratio_chart(tables: list[list[Line]]) -> str:
    groups = [group for lines in tables if (group := [line for line in lines if line.get("Ratio")])]
    ticks = ticks_around([number(line["Ratio"]) for group in groups for line in group])

    def across(ratio: float) -> float:
        return LEFT + WIDTH * math.log(ratio / ticks[0]) / math.log(ticks[-1] / ticks[0])

    def bar(line: Line, y: int) -> list[str]:
        ratio = number(line["Ratio"])
        start, end = sorted([across(1), across(ratio)])
        colour = ORANGE if line.get("Verdict") == MISSED or ratio < 1 else BLUE
        shape = f'x="{start:.0f}" y="{y}" width="{end - start:.0f}" height="{BAR}" fill="{colour}"'
        label = ", ".join(filter(None, [line["Row"], line.get("Run")]))
        parts = [text(LEFT - 8, y + 10, label, "end"), f"<rect {shape}/>"]
        if target := re.match(r"[\d.]+", line.get("Target", "")):
            x = across(float(target[0]))
            parts.append(upright(x, y - 2, BAR + 4, INK))
            end = max(end, x)
        return [*parts, text(end + 5, y + 10, line["Ratio"], "start")]

    bars, y = [], TOP
    for group in groups:
        for line in group:
            bars += bar(line, y)
            y += PITCH
        y += GAP
    frame = [
        text(LEFT, 18, "Pennon's speed, as a multiple of its peer's", "start", BOLD),
        text(LEFT, 36, "A black line is the row's target. Orange is a miss or a loss.", "start"),
    ]
    for tick in ticks:
        frame.append(upright(across(tick), TOP - 6, y - TOP, GRID))
        frame.append(text(across(tick), y + 10, f"{tick:g}"))
    return picture(LEFT + WIDTH + RIGHT, y + BOTTOM, frame + bars)
