"""Each change to a table meets a failure, the death of its process and a power cut at every step.
Afterwards the table is whole, at the old or the new version, for us and for pylance.

By default some of the steps are tried. With $PENNON_TEST_ROUNDS set, all are.
"""

import io
import itertools
import os

import lance
import pyarrow as pa
import pytest

import pennon
from support.power_cut import Disk, read_tree, write_tree
from support.remote.writable_store import WritableStore
from support.remote.writer import Writer

IS_THOROUGH = bool(os.environ.get("PENNON_TEST_ROUNDS"))
CHANGES = {
    "create": {},
    "append": {},
    "overwrite": {},
    "restore": {"version": 1},
    "create_tag": {"name": "new"},
    "delete_tag": {"name": "old"},
    "create_branch": {"name": "new"},
    "delete_branch": {"name": "old"},
    "delete": {"filter": "id in (1, 3)"},
    "update": {"name": "id", "value": "id + 10", "filter": "id > 1"},
    "upsert": {"name": "id"},
    "add_columns": {"name": "next", "value": "id + 1"},
    "merge_columns": {"name": "id"},
    "drop_columns": {"name": "next"},
    "create_index": {"name": "id", "type": "BTREE"},
    "update_indexes": {},
    "drop_index": {"name": "words_idx"},
    "create_vector_index": {"change": "create_index", "name": "vector", "type": "IVF_HNSW_PQ"},
    "update_vector_index": {"change": "update_indexes"},
    "create_text_index": {"change": "create_index", "name": "words", "type": "INVERTED"},
    "spill_a_sort": {"change": "create_index", "name": "id", "type": "BTREE", "memory_bytes": 1},
    "spill_an_upsert": {"change": "upsert", "name": "id", "memory_bytes": 1},
    "spill_vectors": {
        "change": "create_index",
        "name": "vector",
        "type": "IVF_FLAT",
        "memory_bytes": 1,
    },
    "compact": {},
    "cleanup": {},
    "purge_indexes": {"change": "compact"},
}
SPILLING = [name for name in CHANGES if "spill" in name]
NOT_SPILLING = [name for name in CHANGES if name not in SPILLING]
CAUSES = {"allocation": "memory", "write": "Input/output", "read": "Input/output"}


def rows(first, count):
    ids = range(first, first + count)
    return pa.table({"id": ids, "words": [[f"w{i}"] * (i % 3) or None for i in ids]})


def as_stream(table):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


NEW_ROWS = as_stream(rows(100, 6))
NEW_COLUMN = as_stream(rows(2, 6).rename_columns(["id", "more"]))


def as_we_see_it(uri, options, is_half_made):
    try:
        table = pennon.open(uri, storage_options=options)
    except pennon.NotFoundError:
        return None
    heads = {None: table}
    for name in itertools.filterfalse(is_half_made, table.branches()):
        heads[name] = pennon.open(uri, branch=name, storage_options=options)
    assert not any(head.verify() for head in heads.values())
    found = {name: (t.version, t.scan().to_arrow().to_pydict()) for name, t in heads.items()}
    return found, {name: tag["version"] for name, tag in table.tags().items()}


def as_pylance_sees_it(uri, options, is_half_made):
    try:
        table = lance.dataset(uri, storage_options=options)
    except ValueError as error:
        if "not found" in str(error):
            return None
        raise
    names = itertools.filterfalse(is_half_made, table.branches.list())
    heads = {name: table.checkout_version((name, None)) for name in names}
    heads[None] = table
    for head in heads.values():
        head.validate()
    found = {name: (t.version, t.to_table().to_pydict()) for name, t in heads.items()}
    return found, {name: tag["version"] for name, tag in table.tags.list().items()}


def lasting_files(tree):
    return {name: data for name, data in tree.items() if data is not None and ".tmp" not in name}


class Trial:
    """One change to one table, which lies in `root` and may be reached through `store`."""

    def __init__(self, writer, change, root, store=None):
        self.writer, self.change, self.root, self.store = writer, change, root, store
        self.uri = "s3://tables/t.lance" if store else str(root / "t.lance")
        self.options = store.s3_options | {"aws_region": "us-east-1"} if store else {}
        if change != "create":
            pennon.write(rows(0, 3), self.uri, tag="old", storage_options=self.options)
            if change in ("update_indexes", "drop_index"):
                first = pennon.open(self.uri, storage_options=self.options)
                first.create_index("words", "LABEL_LIST").create_index("id", "ZONEMAP")
            table = pennon.write(rows(3, 2), self.uri, mode="append", storage_options=self.options)
            table.create_branch("old").append(rows(50, 1))
            if "vector" in change:
                self.add_vectors(table)
        if change in ("upsert", "drop_columns"):
            table.update({"id": "100"}, "id = 1").add_columns({"next": "id + 1"})
        if change in ("compact", "cleanup"):
            table.append(rows(5, 5)).delete("id in (1, 7)").create_index("id", "BTREE")
        if change == "purge_indexes":
            table.create_index("id", "BTREE").create_index("words", "LABEL_LIST").delete("id < 3")
        if change == "merge_columns":  # which then has to read the history for its field ids
            lance.dataset(self.uri, storage_options=self.options).delete("id = 0")
        if change == "compact":
            table.refresh().create_index("words", "INVERTED").delete("id = 5")
        if change == "cleanup":
            table.compact().delete("id = 0")
        self.before, self.old = read_tree(root), self.state()
        assert self.attempt().status == "ok"
        self.new = self.state()
        assert self.new != self.old or change == "cleanup"
        self.reset(self.before)

    def add_vectors(self, table):
        pairs = 1100 if self.change in SPILLING else 1  # enough for the sample to be mapped
        vector = pa.list_(pa.float32(), 2 * pairs)
        table = table.add_columns(pa.schema({"vector": vector}))
        some = rows(10, 4).append_column(
            "vector", pa.array([[i, i % 2] * pairs for i in range(4)], vector)
        )
        table = table.append(some)
        if self.change in SPILLING:
            table.append(some)
        if self.change == "update_vector_index":
            table.create_index("vector", "IVF_HNSW_SQ").append(some)

    def reset(self, tree):
        if self.store:
            self.store.metadata.clear()
        write_tree(self.root, tree)

    def attempt(self, **request):
        request |= {"change": self.change, "max_rows_per_file": 4} | CHANGES[self.change]
        options = self.options | {"client_max_retries": "0"}
        data = NEW_COLUMN if self.change == "merge_columns" else NEW_ROWS
        return self.writer.attempt(
            "change_table", data, location=self.uri, options=options, **request
        )

    def state(self):
        ours = as_we_see_it(self.uri, self.options, self.is_half_made)
        assert as_pylance_sees_it(self.uri, self.options, self.is_half_made) == ours
        return ours

    def is_half_made(self, branch):
        """A branch is two files. With the first alone it is listed, but has no version to open."""
        versions = self.root.glob(f"t.lance/tree/{branch}/_versions/*.manifest")
        return self.change == "create_branch" and not any(versions)

    def check_whole_and_usable(self):
        """What was cut off can be done again, and pylance's next commit is not lost."""
        state = self.state()
        assert state in (self.old, self.new)
        if state == self.old:
            result = self.attempt()
            assert result.status == "ok", result
            assert self.state() == self.new
        appended = lance.write_dataset(
            rows(200, 1), self.uri, mode="append", storage_options=self.options
        )
        assert appended.version == self.new[0][None][0] + 1
        return state

    def check_result(self, result, kind, lasts):
        tree = read_tree(self.root)
        is_untouched = lasting_files(tree) == lasting_files(self.before)
        state = self.old if is_untouched else self.state()
        if result.status == "ok":
            assert state == self.new
        elif result.status == "outcome_unknown":
            assert state in (self.old, self.new)
        else:
            assert state == self.old, result
            left = lasting_files(tree).keys() - self.before.keys()
            assert is_untouched or (lasts and not any("_refs" in name for name in left)), result
        causes = CAUSES.get(kind, "injected"), "temporary file"
        assert result.status == "ok" or any(cause in result.message for cause in causes), result
        if tree != self.before:
            self.reset(self.before)

    def steps(self, stride):
        stride = 1 if IS_THOROUGH else stride
        return itertools.count(list(CHANGES).index(self.change) % stride, stride)

    def sweep_failures(self, kind, stride):
        for lasts in False, True:
            for spared in self.steps(stride):
                result = self.attempt(fault=[kind, spared, lasts])
                self.check_result(result, kind, lasts)
                if not result.reached:
                    assert result.status == "ok"
                    break

    def sweep_kills(self, kind, stride):
        for spared in self.steps(stride):
            result = self.attempt(fault=[kind, spared, False], fatal=1)
            if result.status != "killed":
                assert self.state() == self.new
                break
            if lasting_files(read_tree(self.root)) != lasting_files(self.before):
                self.check_whole_and_usable()
            self.reset(self.before)
        self.reset(self.before)


class CleanupTrial(Trial):
    """It makes no version, and may fail after removing some. Those that are left are whole."""

    def state(self):
        reach = {"storage_options": self.options}
        for version in pennon.open(self.uri, **reach).versions():
            assert not pennon.open(self.uri, version=version["version"], **reach).verify()
        return super().state()

    def check_result(self, result, kind, lasts):
        assert result.status == "ok" or CAUSES.get(kind, "injected") in result.message
        if read_tree(self.root) != self.before:
            assert self.state() == self.old
            self.reset(self.before)


def trial(writer, change, *place):
    return (CleanupTrial if change == "cleanup" else Trial)(writer, change, *place)


@pytest.fixture
def writer(tmp_path):
    with Writer(tmp_path) as started:
        yield started


@pytest.fixture(params=CHANGES)
def local(request, writer, tmp_path):
    (root := tmp_path.resolve() / "disk").mkdir()
    return trial(writer, request.param, root)


@pytest.fixture(params=NOT_SPILLING)
def remote(request, writer, tmp_path):
    with WritableStore(tmp_path / "store") as store:
        yield trial(writer, request.param, store.bucket, store)


def test_a_failed_call_on_a_disk(local):
    local.sweep_failures("write", 2)
    local.sweep_failures("read", 5)
    local.sweep_failures("allocation", 37)


@pytest.mark.parametrize("local", SPILLING, indirect=True)
def test_the_sweeps_reach_temporary_files(local):
    results = (local.attempt(fault=["write", spared, True]) for spared in range(20))
    assert any("temporary file" in result.message for result in results)


@pytest.mark.parametrize("local", NOT_SPILLING, indirect=True)
def test_a_process_that_is_killed_on_a_disk(local):
    local.sweep_kills("write", 3)
    local.sweep_kills("allocation", 197)


def test_a_failed_request_or_a_killed_process_in_a_store(remote):
    remote.sweep_failures("request", 7)
    remote.sweep_failures("reply", 5)
    remote.sweep_kills("reply", 7)
    if IS_THOROUGH:
        remote.sweep_kills("request", 1)
        remote.sweep_failures("allocation", 1)


@pytest.mark.parametrize("local", NOT_SPILLING, indirect=True)
def test_a_power_cut(local, tmp_path):
    assert local.attempt(journal=tmp_path / "journal").status == "ok"
    disk, states = Disk(local.root, local.before), {}

    def states_after_a_cut():
        for tree in disk.trees_after_a_cut():
            key = frozenset(lasting_files(tree).items())
            if key not in states:
                local.reset(tree)
                states[key] = local.check_whole_and_usable()
            yield states[key]

    assert list(states_after_a_cut()) == [local.old]
    for line in (tmp_path / "journal").read_text().splitlines():
        disk.apply(line)
        possible = list(states_after_a_cut())
    assert all(state == local.new for state in possible)
