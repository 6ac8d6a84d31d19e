"""A Markdown page whose figures the benchmark keeps up to date. It owns what stands between

    <!-- NAME: from the benchmark -->   and   <!-- end -->

and leaves the rest alone. The page is the only record, so a run of some rows reads the others here.
"""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bench.chart import ratio_chart
from bench.overview import overview
from bench.report import MISSED, lines_in, markdown, number
from bench.suite import Block, Line, Suite

BLOCK = re.compile(r"(<!-- ([\w-]+): from the benchmark -->\n)(.*?)(<!-- end -->)", re.DOTALL)
MACHINE, SUMMARY = "machine", "summary"


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)


def finished(suite: Suite, block: Block) -> str:
    """With what the suite concludes from its lines."""
    note = " ".join(filter(None, [block.note, suite.conclude and suite.conclude(block.lines)]))
    return markdown(replace(block, note=wrapped(note)))


def listed(title: str, lines: Iterable[Line]) -> str:
    names = ", ".join(dict.fromkeys(f"`{line['Row']}`" for line in lines))
    return names and f"{title}: {names}."


def summary(lines: list[Line]) -> str:
    judged = [line for line in lines if line.get("Verdict")]
    missed = [line for line in judged if line["Verdict"] == MISSED]
    lost = [line for line in lines if line.get("Ratio") and number(line["Ratio"]) < 1]
    sentences = [
        f"{len(judged) - len(missed)} of the {len(judged)} figures with a target meet it.",
        listed("Missed", missed),
        listed("Slower than the peer", lost),
    ]
    return markdown(Block(overview(lines), wrapped(" ".join(filter(None, sentences)))))


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.blocks = {found[2]: found[3].strip() for found in BLOCK.finditer(path.read_text())}

    def begin(self, machine: str, suites: list[Suite], *, is_whole_run: bool) -> None:
        """Makes sure that all of the page's figures will be from this machine."""
        for name in [MACHINE, SUMMARY, *(suite.name for suite in suites)]:
            if name not in self.blocks:
                sys.exit(f"{self.path} has no block named '{name}'")
        if self.blocks[MACHINE] not in ("", wrapped(machine)):
            if not is_whole_run:
                sys.exit(
                    f"{self.path} is from another setup, so every row has to be run.\n"
                    f"There: {self.blocks[MACHINE]}\nHere: {machine}"
                )
            self.blocks = dict.fromkeys(self.blocks, "")
        self.blocks[MACHINE] = wrapped(machine)

    def update(self, suite: Suite, block: Block) -> None:
        measured = {line["Row"] for line in block.lines}
        lines = block.lines + [
            line
            for line in lines_in(self.blocks[suite.name])
            if line["Row"] in suite.rows.keys() - measured
        ]
        if any(line.keys() != lines[0].keys() for line in lines):
            sys.exit(f"the columns of '{suite.name}' have changed, so all its rows have to be run")
        lines.sort(key=lambda line: list(suite.rows).index(line["Row"]))
        self.blocks[suite.name] = finished(suite, replace(block, lines=lines))
        if suite.draw:
            self.path.with_name(f"{suite.name}.svg").write_text(suite.draw(lines))
        self.save()

    def save(self) -> None:
        reports = [text for name, text in self.blocks.items() if name != SUMMARY]
        lines = [line for text in reports for line in lines_in(text)]
        self.blocks[SUMMARY] = summary(lines)
        self.path.with_suffix(".svg").write_text(ratio_chart(overview(lines)))

        def filled(found: re.Match[str]) -> str:
            text = self.blocks.get(found[2], found[3].strip())
            return found[1] + (f"\n{text}\n\n" if text else "") + found[4]

        self.path.write_text(BLOCK.sub(filled, self.path.read_text()))
