"""Runs the chosen rows."""

from __future__ import annotations

import os
import platform
import sys
from argparse import Namespace
from fnmatch import fnmatchcase

import lance
import pyarrow as pa

import pennon
from bench import (
    any_shape,
    appending,
    beside_parquet,
    building,
    building_vectors,
    changing,
    compacting,
    feast_on_spark,
    footprint,
    loading,
    local,
    other_peers,
    recall,
    remote,
    scaling,
    spark,
    star_join,
    text_search,
    training_sets,
    writing,
)
from bench.data import Data
from bench.machine import cores, hardware
from bench.measure import WrongAnswerError, loop
from bench.page import Page, finished, wrapped
from bench.report import milliseconds
from bench.rows import ROWS
from bench.suite import Setup, Suite

SUITES: list[Suite] = [
    *local.SUITES,
    beside_parquet.SUITE,
    other_peers.SUITE,
    *scaling.SUITES,
    *writing.SUITES,
    appending.SUITE,
    changing.SUITE,
    building.SUITE,
    building_vectors.SUITE,
    compacting.SUITE,
    *footprint.SUITES,
    spark.SUITE,
    star_join.SUITE,
    training_sets.SUITE,
    feast_on_spark.SUITE,
    remote.SUITE,
    loading.SUITE,
    text_search.SUITE,
    *any_shape.SUITES,
    recall.SUITE,
]
TITLES = {name: title for suite in SUITES for name, title in suite.rows.items()}


def choose(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in TITLES):
            sys.exit(f"no row matches '{pattern}'; the rows are {', '.join(TITLES)}")
    return [name for name in TITLES if any(fnmatchcase(name, p) for p in patterns or ["*"])]


def runnable(names: list[str], *, were_asked_for: bool) -> list[Suite]:
    suites = []
    for suite in SUITES:
        if not suite.rows.keys() & names:
            continue
        if not suite.needs or os.environ.get(suite.needs):
            suites.append(suite)
            continue
        reason = f"the {suite.name} rows need ${suite.needs}, which `make performance` sets up"
        if were_asked_for:
            sys.exit(reason)
        print(f"left out: {reason}", file=sys.stderr)
    return suites


def described(setup: Setup) -> str:
    return (
        f"Measured on {hardware()}, with Pennon {pennon.__version__}, pylance {lance.__version__}, "
        f"pyarrow {pa.__version__} and Python {platform.python_version()}. The data is at scale "
        f"{setup.data.scale:g}, and a time is the median of {setup.repeats} alternating runs."
    )


def profile(setup: Setup, names: list[str], duration: float) -> None:
    rows = [row for row in ROWS if row.name in names]
    if not rows:
        sys.exit("--loop runs only the rows that are timed on local tables")
    for row in rows:
        time = loop(row, setup.data.table(row.table), duration)
        print(f"{row.name}: {milliseconds(time)} ms", flush=True)


def report(setup: Setup, names: list[str], options: Namespace) -> None:
    suites = runnable(names, were_asked_for=bool(options.rows))
    page = options.page and Page(options.page)
    if page:
        page.begin(described(setup), suites, is_whole_run=not options.rows)
    print(wrapped(described(setup)))
    for suite in suites:
        try:
            block = suite.measure(setup, [name for name in suite.rows if name in names])
        except WrongAnswerError as error:
            sys.exit(str(error))
        print(f"\n## {suite.name}\n\n{finished(suite, block)}", flush=True)
        if page:
            page.update(suite, block)


def run(options: Namespace) -> None:
    left_out = choose(options.without) if options.without else []
    names = [name for name in choose(options.rows) if name not in left_out]
    setup = Setup(options.build, Data(options.data, options.scale), options.repeats)
    pennon.configure(threads=options.threads or cores())
    if options.list:
        for name in names:
            print(f"{name:33}{TITLES[name]}")
    elif options.loop is not None:
        profile(setup, names, options.loop)
    else:
        report(setup, names, options)
