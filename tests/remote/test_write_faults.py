"""Fails the Nth allocation, system call, request or reply of each kind of write, for every N. What
was reported as done is done, nothing is left half-written, and no memory or file is held."""

import shutil

import pytest

from support.remote.writable_store import WritableStore
from support.remote.writer import Writer

CONTENT = bytes(range(256)) * 300
CAUSES = {"allocation": "memory", "write": "Input/output", "read": "Input/output"}
CASES = [
    *(("local", kind) for kind in ("allocation", "write")),
    *((store, kind) for store in ("s3", "gs") for kind in ("allocation", "request", "reply")),
]


class Trial:
    def __init__(self, writer, mock, store, kind):
        self.writer, self.mock, self.kind = writer, mock, kind
        self.folder = mock.bucket / "table"
        self.root = str(self.folder) if store == "local" else f"{store}://tables/table"
        self.options = mock.s3_options | mock.gcs_options
        self.options |= {"client_max_retries": "0", "upload_part_size": "30000"}

    def files(self):
        """All but those that a lasting fault has kept us from removing."""
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        found = {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}
        return {name: content for name, content in found.items() if ".tmp" not in name}

    def reset(self, files):
        with self.mock.lock:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.mock.metadata.clear()
            for name, content in files.items():
                self.mock.store(self.folder / name, content)

    def sweep(self, before, action, content=None, **request):
        """Yields each result, with the files that there are then."""
        self.reset(before)
        for result in self.writer.sweep(
            self.kind, action, content, options=self.options, **request
        ):
            assert result.status == "ok" or CAUSES.get(self.kind, "injected") in result.message
            yield result, self.files()
            self.reset(before)


@pytest.fixture(params=CASES, ids="-".join)
def trial(request, tmp_path):
    with WritableStore(tmp_path / "store") as mock, Writer(tmp_path) as writer:
        yield Trial(writer, mock, *request.param)


def test_an_upload_is_absent_or_whole(trial):
    for result, files in trial.sweep(
        {}, "upload", CONTENT, piece=9000, location=f"{trial.root}/a/b"
    ):
        assert files == {"a/b": CONTENT} or (files == {} and result.status != "ok")


def test_a_replaced_file_is_old_or_new(trial):
    for result, files in trial.sweep({"a": b"old"}, "put", b"new", location=f"{trial.root}/a"):
        assert files == {"a": b"new"} or (files == {"a": b"old"} and result.status != "ok")


@pytest.mark.parametrize("before", [{}, {"a/1": b"theirs"}])
def test_the_outcome_of_a_commit_is_true(trial, before):
    ours = {"a/1": b"ours"}
    for result, files in trial.sweep(
        before, "put_if_absent", b"ours", location=f"{trial.root}/a/1"
    ):
        assert (result.status == "ok") == (result.outcome in ("created", "exists"))
        if before:
            assert files == before and result.outcome != "created"
        else:
            assert (
                files
                in {"created": [ours], "not created": [{}], "unknown": [{}, ours]}[result.outcome]
            )


def test_a_deletion_that_succeeds_leaves_nothing(trial):
    before = dict.fromkeys(["kept", "in/a", "in/deep/b", "in/deep/c"], b"")
    for result, files in trial.sweep(before, "delete_tree", location=f"{trial.root}/in"):
        assert "kept" in files and (len(files) == 1 or result.status != "ok")


def test_a_listing_is_whole_or_fails(tmp_path):
    for name in "a", "in/b", "in/deep/c":
        (tmp_path / "t" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "t" / name).touch()
    with Writer(tmp_path) as writer:
        for result in writer.sweep("read", "walk", location=tmp_path / "t"):
            assert result.report.count("\n") == 3 or "Input/output" in result.message


def test_a_sync_that_fails_while_a_file_grows_fails_the_upload(tmp_path):
    content = CONTENT * 220
    with WritableStore(tmp_path / "store") as mock, Writer(tmp_path) as writer:
        trial = Trial(writer, mock, "local", "write")
        for result, files in trial.sweep(
            {}, "upload", content, piece=8 << 20, location=f"{trial.root}/a"
        ):
            assert (result.status == "ok") != result.reached
            assert files == {"a": content} or (files == {} and result.reached)
