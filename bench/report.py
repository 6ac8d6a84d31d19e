"""Figures and tables as Markdown, padded so that a terminal shows them as tables too."""

from __future__ import annotations

from bench.suite import Block, Line

MET, MISSED = "met", "MISSED"


def figure(value: float | None, factor: float = 1) -> str:
    if value is None:
        return ""
    value *= factor
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}".rstrip(".")


def number(cell: str) -> float:
    """The value of a figure."""
    return float(cell.replace(",", ""))


def milliseconds(seconds: float | None) -> str:
    return figure(seconds, 1e3)


def verdict(is_met: bool) -> str:
    return MET if is_met else MISSED


def table(lines: list[Line], text_columns: int) -> str:
    """The first `text_columns` are aligned left, and the figures after them right."""
    columns = []
    for i, heading in enumerate(lines[0]):
        cells = [heading, *(line.get(heading, "") for line in lines)]
        width = max(3, *map(len, cells))
        is_text = i < text_columns
        cells = [cell.ljust(width) if is_text else cell.rjust(width) for cell in cells]
        columns.append([cells[0], "-" * (width - 1) + ("-" if is_text else ":"), *cells[1:]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def markdown(block: Block) -> str:
    parts = [table(block.lines, block.text_columns) if block.lines else "", block.note]
    return "\n\n".join(filter(None, parts))


def lines_in(text: str) -> list[Line]:
    """Those of the table that markdown() wrote."""
    rows = [row[1:-1].split("|") for row in text.splitlines() if row.startswith("|")]
    cells = [[cell.strip() for cell in row] for row in rows]
    return [dict(zip(cells[0], row, strict=True)) for row in cells[2:]]
