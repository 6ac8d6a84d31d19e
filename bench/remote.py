"""The rows that read from an object store whose every reply takes 20 ms longer."""

from __future__ import annotations

import http.client
import itertools
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lance
import pyarrow as pa

import pennon
from bench.answers import difference
from bench.engines import BASELINE, listed
from bench.measure import OURS, WrongAnswerError
from bench.report import figure, milliseconds, verdict
from bench.rows import Q6, Nearest, Take
from bench.suite import Block, Line, Setup, Suite
from bench.timing import seconds

TUNING: dict[str, Any] = {"nprobes": 20, "refine_factor": 5}
TAKE, NEAREST = Take(100), Nearest()

# Of a table that either reader has opened.
Ask = Callable[[Any], pa.Table]


@dataclass(frozen=True)
class RemoteRow:
    name: str
    title: str
    table: str
    asks: dict[str, Ask] | None = None  # by side; without them, opening is what is measured


def take(table: Any) -> pa.Table:
    return pa.table(table.take(TAKE.positions(table.count_rows())))


def some_keys(table: Any) -> str:
    return f"key IN ({', '.join(map(str, Take(20).positions(table.count_rows())))})"


REMOTE_ROWS = [
    RemoteRow("remote-open", "Open", "lineitem"),
    RemoteRow(
        "remote-filter",
        "TPC-H Q6's predicate",
        "lineitem",
        {
            OURS: lambda table: pa.table(table.scan(listed(Q6.columns), filter=Q6.filter)),
            BASELINE: lambda table: table.to_table(listed(Q6.columns), Q6.filter, batch_size=32768),
        },
    ),
    RemoteRow("remote-take", "Take 100 scattered rows", "lineitem", {OURS: take, BASELINE: take}),
    RemoteRow(
        "remote-lookup",
        "20 scattered keys through a btree",
        "keyed",
        {
            OURS: lambda table: pa.table(table.scan(filter=some_keys(table))),
            BASELINE: lambda table: table.to_table(filter=some_keys(table)),
        },
    ),
    RemoteRow(
        "remote-nearest",
        "IVF_PQ nearest, nprobes 20, refine 5",
        "vectors-pq",
        {
            OURS: lambda table: pa.table(
                table.nearest("embedding", NEAREST.query(), 10, columns=["id"], **TUNING)
            ),
            BASELINE: lambda table: table.to_table(
                ["id", "_distance"],
                nearest={"column": "embedding", "q": NEAREST.query(), "k": 10, **TUNING},
            ),
        },
    ),
]


class Cost(NamedTuple):
    seconds: float
    requests: float
    size: float  # of the replies' bodies


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


@dataclass(frozen=True)
class RemoteResult:
    row: RemoteRow
    run: str  # "first" finds nothing cached, and "again" repeats it on the same open table
    costs: dict[str, Cost]

    @property
    def is_met(self) -> bool:
        ours, theirs = self.costs[OURS], self.costs[BASELINE]
        return ours.requests <= theirs.requests and ours.seconds < theirs.seconds


class SlowStore:
    def __init__(self, bucket: Path, url: str) -> None:
        self.bucket, self.url = bucket, url
        self.options = {"endpoint": url, "region": "us-east-1", "allow_http": "true"}
        self.options |= {"access_key_id": "any", "secret_access_key": "any"}
        self.names = itertools.count()
        self.session = lance.Session()  # type: ignore[attr-defined]  # keeps its connections

    def uri_of(self, path: Path) -> str:
        """A new name for the table, which no cache knows."""
        link = self.bucket / f"{next(self.names)}.lance"
        link.symlink_to(path)
        return f"s3://{self.bucket.name}/{link.name}"

    def opener(self, side: str, path: Path) -> Callable[[], Any]:
        uri, options = self.uri_of(path), self.options
        if side == OURS:
            return lambda: pennon.open(uri, storage_options=options)
        return lambda: lance.dataset(uri, storage_options=options, session=self.session)

    def new_traffic(self) -> list[int]:
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            connection.request("GET", "/traffic")
            return [int(word) for word in connection.getresponse().read().split()]

    def cost(self, work: Callable[[], object]) -> Cost:
        self.new_traffic()
        return Cost(seconds(work, at_least=0), *self.new_traffic())


@contextmanager
def slow_store() -> Iterator[SlowStore]:
    with tempfile.TemporaryDirectory() as folder:
        bucket = Path(folder, "bench")
        bucket.mkdir()
        command = [sys.executable, str(Path(__file__).with_name("slow_store.py")), folder]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
            assert server.stdout
            yield SlowStore(bucket, server.stdout.readline().strip())


def disagreement(ours: pa.Table, theirs: pa.Table) -> str | None:
    if "_distance" not in ours.column_names:
        return difference(ours, theirs)
    shared = {*ours["id"].to_pylist()} & {*theirs["id"].to_pylist()}  # both are approximate
    return None if 2 * len(shared) >= len(theirs) else f"only {len(shared)} neighbours are shared"


def measure_row(store: SlowStore, row: RemoteRow, path: Path, repeats: int) -> list[RemoteResult]:
    sides = (OURS, BASELINE)
    warm = {side: store.opener(side, path)() for side in sides}  # which hold connections open
    if row.asks and (problem := disagreement(*(row.asks[side](warm[side]) for side in sides))):
        raise WrongAnswerError(f"{row.name}: Pennon and {BASELINE} disagree: {problem}")
    runs = ("first", "again") if row.asks else ("first",)
    samples: dict[tuple[str, str], list[Cost]] = {(run, side): [] for run in runs for side in sides}
    for _, side in itertools.product(range(repeats), sides):
        opener = store.opener(side, path)
        work = partial(row.asks[side], opener()) if row.asks else opener
        for run in runs:
            samples[run, side].append(store.cost(work))

    return [
        RemoteResult(row, run, {side: median_cost(samples[run, side]) for side in sides})
        for run in runs
    ]


def line_of(result: RemoteResult) -> Line:
    cells = {"Row": result.row.name, "Workload": result.row.title, "Run": result.run}
    for side, cost in result.costs.items():
        cells[f"{side} ms"] = milliseconds(cost.seconds)
        cells[f"{side} requests"] = f"{cost.requests:g}"
        cells[f"{side} kB"] = figure(cost.size / 1e3)
    ratio = result.costs[BASELINE].seconds / result.costs[OURS].seconds
    return cells | {"Ratio": figure(ratio), "Verdict": verdict(result.is_met)}


def measure(setup: Setup, names: list[str]) -> Block:
    rows = [row for row in REMOTE_ROWS if row.name in names]
    paths = [setup.data.table(row.table) for row in rows]
    results = []
    with slow_store() as store:
        for row, path in zip(rows, paths, strict=True):
            results += measure_row(store, row, path, setup.repeats)
    return Block([line_of(result) for result in results], text_columns=3)


SUITE = Suite("remote", {row.name: row.title for row in REMOTE_ROWS}, measure)
