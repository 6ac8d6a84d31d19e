"""The benchmark runs on tiny data, and judges and compares as it says."""

import os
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
from bench.measure import Result
from bench.needs import needed_extents
from bench.overview import AREAS, area_of
from bench.page import BLOCK, Page
from bench.recall import SENTENCES, SWEEPS
from bench.report import lines_in
from bench.rows import ROWS, Nearest, Tpch
from bench.run import SUITES, TITLES
from bench.scaling import least_gain, most_growth
from bench.sentences import PACKAGES
from bench.suite import Block, Suite

SCALE = 0.002


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return Data(tmp_path_factory.mktemp("bench"), SCALE)


def bench(data, *arguments, status=0):
    """The hosts that need other environments are left out; their own suites run their rows."""
    command = [sys.executable, "-m", "bench", f"--data={data.root}", f"--scale={SCALE}", *arguments]
    environment = {name: value for name, value in os.environ.items() if "PENNON_BENCH" not in name}
    environment[PACKAGES] = str(data.root)
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def labels_in(picture):
    return {element.text for element in ElementTree.parse(picture).iter()}


def test_every_row_goes_into_the_page(data, tmp_path):
    made_up = clustered_vectors(np.random.default_rng(1), 700)  # so that no model is needed
    np.save(data.root / f"sentences-{SENTENCES}.npy", made_up)
    page, published = tmp_path / "page.md", (ROOT / "docs/performance.md").read_text()
    page.write_text(published)
    # The cells of the grid differ only in their tables, and this one has all that they have.
    others = {
        name
        for name in TITLES
        if name.startswith("shape-") and not name.endswith("-1000-many-updated")
    }
    output = bench(data, "--repeats=1", f"--page={page}", *(f"--without={name}" for name in others))

    blocks = Page(page).blocks
    for suite in SUITES:
        rows = suite.rows.keys() - others if suite.needs in (None, PACKAGES) else set()
        assert {line["Row"] for line in lines_in(blocks[suite.name])} == rows
        assert blocks[suite.name] in output
    assert BLOCK.sub("", page.read_text()) == BLOCK.sub("", published)
    assert f"pylance {lance.__version__}" in " ".join(blocks["machine"].split())
    counted = [row for row in ROWS if row.is_in_mean and not isinstance(row.request, Tpch)]
    assert f"geometric mean of {len(counted)} " in blocks["local"]
    assert "Full scans, beside pylance" in labels_in(tmp_path / "page.svg")
    assert {*SWEEPS, "Pennon", "pylance", "FAISS"} <= labels_in(tmp_path / "recall.svg")
    assert blocks["recall"].count("| none ") == len(SWEEPS)

    before = page.read_text()
    assert "another setup" in bench(data, "take-1", "--repeats=2", f"--page={page}", status=1)
    assert page.read_text() == before


def test_a_rerun_replaces_only_its_rows(tmp_path):
    def run(*results):
        page = Page(path)
        page.begin("A machine.", [suite], is_whole_run=False)
        lines = [dict(zip(["Row", "Ratio", "Verdict"], cells, strict=True)) for cells in results]
        page.update(suite, Block(lines))
        return Page(path).blocks

    path, names = tmp_path / "page.md", ["machine", "summary", "some"]
    path.write_text(
        "".join(f"<!-- {name}: from the benchmark -->\n<!-- end -->\n" for name in names)
    )
    suite = Suite("some", dict.fromkeys(["scan-a", "scan-b", "scan-c"], ""), measure=None)
    first = run(("scan-a", "1.5", "MISSED"), ("scan-b", "0.3", "MISSED"))
    assert "Missed: `scan-a`, `scan-b`." in first["summary"]
    blocks = run(("scan-c", "1,200", "met"), ("scan-a", "2.5", "met"))
    assert [line["Ratio"] for line in lines_in(blocks["some"])] == ["2.5", "0.3", "1,200"]
    assert lines_in(blocks["summary"]) == [
        {"Workload": "Full scans", "Beside": "pylance", "Lowest": "0.3", "Highest": "1,200"}
    ]
    assert " ".join(blocks["summary"].split()).endswith(
        "2 of the 3 figures with a target meet it. Missed: `scan-b`. "
        "Slower than the peer: `scan-b`."
    )


def test_every_area_of_the_overview_has_rows():
    assert {*AREAS} <= {*map(area_of, TITLES)}


def test_pennon_runs_alone_for_a_profiler(data):
    output = bench(data, "take-*", "--loop=0.01", "--threads=1")
    assert [line.split(":")[0] for line in output.splitlines()] == ["take-1", "take-1000"]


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
        ("scan-2.0", 2.0, 0.1, True),
        ("scan-2.0", 1.9, 0.1, False),
        ("scan-2.0", 1.1, 0.8, True),
        ("scan-2.0", 0.9, 0.8, False),
        ("scan-2.2", 6.0, 0.1, True),
        ("scan-2.2", 5.9, 0.39, False),
        ("scan-2.2", 3.0, 0.4, True),
        ("filter-like", 9.0, 0.25, True),
        ("filter-like", 9.0, 0.24, False),
        ("nearest", 5.0, 0.7, True),
        ("nearest", 9.0, 0.6, False),
    ],
)
def test_verdicts(name, pylance, limit, is_met):
    row = next(row for row in ROWS if row.name == name)
    assert Result(row, {"Pennon": 1.0, "pylance": pylance, "limit": limit}).is_met == is_met


def test_scaling_is_judged_beside_the_limit_up_to_what_is_ideal():
    assert [least_gain(gain) for gain in (1.6, 2, 2.3)] == pytest.approx([1.36, 1.7, 1.7])
    assert [most_growth(factor) for factor in (None, 9, 12)] == pytest.approx([11, 11, 13.2])
