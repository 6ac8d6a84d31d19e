"""A path in a table's files cannot climb out of the table, here or in a store. Each test puts a
readable file where the path would lead. Catalogs' paths are tested with the catalogs."""

import json
import shutil

import pytest

import pennon
from support import write_table
from support.remote.folder_store import buckets_in
from support.remote.loopback import Server
from support.tables.manifests import manifest_path


@pytest.fixture
def table(tmp_path):
    write_table(tmp_path / "bucket/outside", {"n": [666]})
    write_table(tmp_path / "bucket/table", {"n": [1]})
    return tmp_path / "bucket/table"


@pytest.fixture(params=["local", "remote"])
def read(request, table):
    def rows(uri, options=None, **pin):
        return pennon.open(uri, storage_options=options, **pin).scan().to_arrow().to_pylist()

    if request.param == "local":
        yield lambda **pin: rows(table, **pin)
        return
    with Server(buckets_in(table.parents[1])) as server:
        options = {"aws_endpoint": server.url, "allow_http": "true", "aws_skip_signature": "true"}
        yield lambda **pin: rows("s3://bucket/table", options, **pin)
    for asked in server.requests:
        key = asked.query.get("prefix") or asked.path.removeprefix("/bucket/")
        assert key.startswith("table/") and ".." not in key.replace("\\", "/").split("/")


def rename_data_file(table, start):
    """Gives it a name of the same length that starts so."""
    (file,) = table.glob("data/*")
    manifest = manifest_path(table, 1)
    rest = file.name[len(start) :]
    manifest.write_bytes(manifest.read_bytes().replace(file.name.encode(), (start + rest).encode()))
    shutil.copy(next(table.parent.glob("outside/data/*")), table.parent / rest)


@pytest.mark.parametrize("start", ["../../", "./../../", "x/../../../", "..\\..\\", "/"])
def test_a_data_file_that_climbs(table, read, start):
    rename_data_file(table, start)
    (table / "data/x").mkdir()
    with pytest.raises(pennon.CorruptError, match="does not stay below"):
        read()


@pytest.mark.parametrize("start", ["%2e%2e/%2E%2E/", "..%2f..%2f"])
def test_escapes_in_a_data_files_name_are_only_letters(table, read, start):
    rename_data_file(table, start)
    with pytest.raises(pennon.NotFoundError):
        read()


@pytest.mark.parametrize("branch", ["../../outside", "..\\..\\outside", "%2e%2e/%2e%2e/outside"])
def test_a_tag_whose_branch_climbs(table, read, branch):
    (table / "tree").mkdir()
    (table / "_refs/tags").mkdir(parents=True)
    (table / "_refs/tags/bad.json").write_text(json.dumps({"version": 1, "branch": branch}))
    with pytest.raises((pennon.CorruptError, pennon.NotFoundError)):
        read(tag="bad")


@pytest.mark.parametrize("kind", ["tag", "branch"])
@pytest.mark.parametrize("step", ["../", "..\\", "..%2F", "%2e%2e/"])
def test_a_pin_whose_name_climbs(table, read, kind, step):
    for folder in "tags", "branches":
        (table / "_refs" / folder).mkdir(parents=True)
    (table.parent / "outside.json").write_text('{"version": 1, "parentVersion": 1}')
    with pytest.raises(pennon.NotFoundError, match=f"has no {kind}"):
        read(**{kind: step * 3 + "outside"})
