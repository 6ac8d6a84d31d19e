"""Runs the chosen rows."""

from __future__ import annotations

import sys
from argparse import Namespace
from fnmatch import fnmatchcase

import pennon
from bench.data import Data
from bench.footprint import FOOTPRINTS, Footprint, Setup
from bench.machine import cores
from bench.measure import OURS, WrongAnswerError, loop, measure
from bench.recall import run_recall
from bench.remote import REMOTE_ROWS, RemoteRow, remote_report
from bench.report import figure, milliseconds, report
from bench.rows import ROWS, Row


def choose(patterns: list[str]) -> tuple[list[Row], list[Footprint], list[RemoteRow]]:
    names = [row.name for row in ROWS] + [footprint.name for footprint in FOOTPRINTS]
    names += [row.name for row in REMOTE_ROWS]
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        matches = {name for name in names if fnmatchcase(name, pattern)}
        if not matches:
            sys.exit(f"no row matches '{pattern}'; the rows are {', '.join(names)}")
        chosen |= matches
    return (
        [row for row in ROWS if row.name in chosen],
        [footprint for footprint in FOOTPRINTS if footprint.name in chosen],
        [row for row in REMOTE_ROWS if row.name in chosen],
    )


def compare(setup: Setup, rows: list[Row], footprints: list[Footprint]) -> str:
    results = []
    for row in rows:
        try:
            result = measure(row, setup.data.table(row.table), setup.repeats)
        except WrongAnswerError as error:
            sys.exit(str(error))
        time = milliseconds(result.warm[OURS])
        print(f"{row.name}: {time} ms, ratio {figure(result.ratio)}", file=sys.stderr)
        results.append(result)
    return report(setup, results, {footprint: footprint.measure(setup) for footprint in footprints})


def run(options: Namespace) -> None:
    rows, footprints, remote_rows = choose(options.rows)
    if options.list:
        for listed in (rows, footprints, remote_rows):
            for row in listed:
                print(f"{row.name:16}{row.title}")
        return
    setup = Setup(options.build, Data(options.data, options.scale), options.repeats)
    if options.recall:
        rows = []
    paths = [setup.data.table(row.table) for row in rows]  # all are written before any timing
    pennon.configure(threads=options.threads or cores())
    if options.loop is not None:
        for row, path in zip(rows, paths, strict=True):
            print(f"{row.name}: {milliseconds(loop(row, path, options.loop))} ms", flush=True)
        return
    if options.recall:
        text = run_recall(setup.data, setup.repeats, options.recall)
    else:
        text = compare(setup, rows, footprints)
        text += remote_report(remote_rows, setup.data, setup.repeats)
    print(text, end="")
    if options.markdown:
        options.markdown.write_text(text)
