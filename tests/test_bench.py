"""The benchmark runs on tiny data, and judges and compares as it says."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import lance
import numpy as np
import pyarrow as pa
import pytest

from support import ROOT

sys.path.insert(0, str(ROOT))

from bench.answers import difference
from bench.data import DIMENSION, Data, clustered_vectors
from bench.footprint import FOOTPRINTS
from bench.measure import Result
from bench.needs import needed_extents
from bench.recall import SENTENCES, SWEEPS
from bench.remote import REMOTE_ROWS
from bench.rows import ROWS, Nearest, Tpch

SCALE = 0.002


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return Data(tmp_path_factory.mktemp("bench"), SCALE)


def bench(data, *arguments):
    command = [sys.executable, "-m", "bench", f"--data={data.root}", f"--scale={SCALE}", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_row_is_reported(data, tmp_path):
    output = bench(data, "--repeats=1", f"--markdown={tmp_path / 'report.md'}")
    assert (tmp_path / "report.md").read_text() == output
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()]
    judged = {cells[0] for cells in lines if cells and cells[-1] in ("met", "MISSED")}
    assert judged == {row.name for row in [*ROWS, *FOOTPRINTS, *REMOTE_ROWS]}
    direct = [row for row in ROWS if not isinstance(row.request, Tpch)]
    assert f"pylance {lance.__version__}" in output and f"Geometric mean of {len(direct)}" in output


def test_pennon_runs_alone_for_a_profiler(data):
    output = bench(data, "take-*", "--loop=0.01", "--threads=1")
    assert [line.split(":")[0] for line in output.splitlines()] == ["take-1", "take-1000"]


def test_recall_is_plotted(data, tmp_path):
    """With made-up embeddings in the place of the cached ones, so that no model is needed."""
    np.save(
        data.root / f"sentences-{SENTENCES}.npy", clustered_vectors(np.random.default_rng(1), 700)
    )
    output = bench(data, f"--recall={tmp_path / 'recall.svg'}", "--repeats=1")
    labels = {element.text for element in ElementTree.parse(tmp_path / "recall.svg").iter()}
    assert {*SWEEPS, "Pennon", "pylance", "FAISS"} <= labels
    assert output.count("| none ") == len(SWEEPS)


def test_the_limit_reads_just_the_vectors_that_pass(data):
    path = data.table("vectors")
    extents = needed_extents(path, Nearest(prefilter="id % 100 = 7"))
    vectors = [extent for extent in extents if extent.size == DIMENSION * 4]
    stored = [Path(file).read_bytes()[offset : offset + size] for file, offset, size in vectors]
    passing = lance.dataset(path).to_table(filter="id % 100 = 7")["embedding"].to_pylist()
    assert stored == [np.array(vector, "float32").tobytes() for vector in passing]


def test_other_answers_are_noticed():
    answer = pa.table({"id": [1, 2], "_distance": [1.0, 2.0]})
    assert difference(answer, pa.table({"id": [1, 2], "_distance": [1.0, 2.000001]})) is None
    assert "_distance" in difference(answer, pa.table({"id": [1, 2], "_distance": [1.0, 2.1]}))
    assert "column id" in difference(answer, pa.table({"id": [2, 1], "_distance": [1.0, 2.0]}))
    assert "rows" in difference(answer, answer.slice(1))
    assert "columns" in difference(answer, answer.select(["id"]))


@pytest.mark.parametrize(
    ("name", "pylance", "limit", "is_met"),
    [
        ("scan-2.2", 2.0, 0.1, True),
        ("scan-2.2", 1.9, 0.1, False),
        ("scan-2.2", 1.1, 0.8, True),
        ("scan-2.2", 0.9, 0.8, False),
        ("nearest", 5.0, 0.7, True),
        ("nearest", 9.0, 0.6, False),
    ],
)
def test_verdicts(name, pylance, limit, is_met):
    row = next(row for row in ROWS if row.name == name)
    assert Result(row, {"Pennon": 1.0, "pylance": pylance, "limit": limit}).is_met == is_met
