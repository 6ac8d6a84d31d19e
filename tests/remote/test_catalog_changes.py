"""Declaring, committing to and dropping tables, and creating namespaces. The tables' files are
pylance's, copied into place, and pylance's own catalogs judge the result."""

import re
from pathlib import Path

import lance
import lance.namespace
import pyarrow as pa
import pytest
from lance_namespace import DeregisterTableRequest, DropTableRequest, ListTablesRequest

import pennon
from support import assert_tables_equal, write_table
from support.remote.catalogs import MockPolaris, MockRest, open_table, rows_of, write_catalog
from support.remote.loopback import Reply
from support.remote.writable_store import WRONG_ANSWERS, WritableStore, spoil
from support.remote.writer import Writer

NEW = ("shop", "new")
ROWS = rows_of(["written"])
MANIFEST = f"_versions/{2**64 - 2}.manifest"
MANAGED = {"table_version_tracking_enabled": "true"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Those of a table with one version."""
    folder = tmp_path_factory.mktemp("model") / "table"
    write_table(folder, ROWS)
    paths = [*folder.glob("data/*"), folder / MANIFEST]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def edit_manifest(edit):
    """What a table's writer does for a directory catalog."""
    uri, row = edit["edit"], {key: edit[key] for key in ("object_id", "object_type", "location")}
    if not edit["base"]:
        text = dict.fromkeys([*row, "metadata"], pa.string())
        schema = pa.schema(text | {"base_objects": pa.list_(pa.field("object_id", pa.string()))})
        for i in 0, 1:
            schema = schema.set(i, schema.field(i).with_nullable(False))
        lance.write_dataset(pa.Table.from_pylist([row], schema), uri)
        return True
    table = lance.dataset(uri)
    if table.version != edit["base"]:
        return False
    if row["object_id"]:
        table.insert(pa.Table.from_pylist([row], table.schema))
    else:
        table.delete(f"_rowaddr = {edit['address']}")
    return True


@pytest.fixture
def writer(tmp_path):
    with Writer(tmp_path) as running:
        yield running


class Changes:
    def __init__(self, writer, kind, **options):
        self.writer = writer
        self.catalog = pennon.Catalog(kind, **options)
        texts = {key: str(value) for key, value in options.items()}
        self.spec = {"kind": kind, "options": texts}

    def attempt(self, action, name, content=None, **request):
        return self.writer.attempt(action, content, catalog=self.spec, id=name, **request)

    def do(self, action, name, content=None, **request):
        return self.writer.do(action, content, catalog=self.spec, id=name, **request)

    def fails(self, status, words, action, name, **request):
        self.writer.fails(status, words, action, catalog=self.spec, id=name, **request)

    def commit(self, name, manifest):
        return self.attempt("write_in_table", name, manifest, path=MANIFEST, version=1)

    def create(self, name, files):
        location = self.do("locate", name, declare=1).report
        for path in files.keys() - {MANIFEST}:
            self.do("write_in_table", name, files[path], path=path)
        assert self.commit(name, files[MANIFEST]).outcome == "created"
        assert_tables_equal(open_table(self.catalog, name).scan(), ROWS)
        return location


@pytest.fixture(params=["dir", "rest", "rest with managed versions", "mock", "polaris"])
def changes(request, writer, tmp_path):
    root = tmp_path / "root"
    if request.param == "dir":
        writer.editor = edit_manifest
        yield Changes(writer, "dir", root=root)
    elif request.param in ("mock", "polaris"):
        with (MockRest if request.param == "mock" else MockPolaris)({}) as server:
            server.root = str(root)
            yield Changes(writer, server.kind, **server.options)
    else:
        properties = {"root": str(root)} | (MANAGED if "managed" in request.param else {})
        with lance.namespace.RestAdapter("dir", properties, host="127.0.0.1", port=0) as server:
            yield Changes(writer, "rest", uri=f"http://127.0.0.1:{server.port}", allow_http=True)


def test_the_life_of_a_table(changes, files):
    changes.do("create_namespace", ["shop"])
    changes.do("create_namespace", ["shop", "eu west.é"])
    changes.do("create_namespace", ["shop"], lenient=1)
    changes.fails("invalid_argument", "exists already", "create_namespace", ["shop"])
    changes.fails("not_found", "no namespace 'shops'", "create_namespace", ["shops", "eu"])
    changes.fails("not_found", "no namespace 'shops'", "locate", ["shops", "t"], declare=1)
    changes.fails("not_found", "no table 'shop.new'", "locate", NEW)
    assert changes.catalog.namespaces("shop") == ["eu west.é"]

    declared = changes.do("locate", NEW, declare=1).report
    with pytest.raises(pennon.NotFoundError, match="declared, but has no data"):
        open_table(changes.catalog, NEW)
    assert changes.create(NEW, files) == declared
    assert changes.commit(NEW, files[MANIFEST] + b"another").outcome == "exists"
    assert [path.name for path in Path(declared, "_versions").iterdir()] == [Path(MANIFEST).name]
    changes.create(("shop", "eu west.é", "5%41 ?#"), files)

    changes.do("drop_table", NEW)
    assert changes.catalog.tables("shop") == []
    changes.fails("not_found", "no table 'shop.new'", "drop_table", NEW)
    changes.do("drop_table", NEW, lenient=1)
    changes.create(NEW, files)


def test_pylance_takes_a_directory_catalogs_tables_as_its_own(writer, files, tmp_path):
    root = tmp_path / "root"
    client = write_catalog(root)
    writer.editor = edit_manifest
    changes = Changes(writer, "dir", root=root)
    for name in ("flat",), ("shop", "a$b%/c"):
        location = changes.create(name, files)
        assert lance.dataset(namespace_client=client, table_id=list(name)).to_table() == ROWS
        client.drop_table(DropTableRequest(id=list(name)))
        assert not Path(location).exists()
    for name in ("top",), ("shop", "items"):
        location = changes.do("locate", name).report
        changes.do("drop_table", name)
        assert name[-1] not in client.list_tables(ListTablesRequest(id=list(name[:-1]))).tables
        assert not Path(location).exists()
    changes.fails("invalid_argument", "a namespace has that name", "locate", ["shop"], declare=1)
    changes.fails("invalid_argument", "a table has that name", "create_namespace", ["shop", "soon"])


def test_a_change_to_the_manifest_is_made_again_after_another(writer, tmp_path):
    write_catalog(tmp_path / "root")
    rivals = ["rival", "other"]

    def edit_after_a_rival(edit):
        if rivals:
            assert edit_manifest(edit | {"object_id": rivals.pop()})
        return edit_manifest(edit)

    writer.editor = edit_after_a_rival
    changes = Changes(writer, "dir", root=tmp_path / "root")
    changes.fails("invalid_argument", "exists already", "create_namespace", ["rival"])
    assert changes.catalog.namespaces() == ["other", "rival", "shop", "unused"]
    writer.editor = lambda _: False
    impatient = Changes(writer, "dir", root=tmp_path / "root", commit_retries=1)
    impatient.fails("storage", "others keep changing", "create_namespace", ["late"])


def test_a_directory_catalog_refuses_what_it_cannot_do_safely(writer, tmp_path):
    root = tmp_path / "root"
    writer.editor = edit_manifest
    changes = Changes(writer, "dir", root=root)
    changes.fails("invalid_argument", "cannot be in one", "create_namespace", ["a$b"])
    changes.do("create_namespace", ["a"])
    for location in ".", "./__manifest", "../beside":
        row = {"object_id": location, "object_type": "table", "location": location}
        edit_manifest(
            row | {"edit": root / "__manifest", "base": lance.dataset(root / "__manifest").version}
        )
    changes.fails("corrupt", "no directory of its own", "drop_table", ["./__manifest"])
    changes.fails("corrupt", "does not stay below", "drop_table", ["../beside"])
    flags = {"lance.namespace.manifest.writer_feature_flags": "2"}
    lance.dataset(root / "__manifest").update_metadata(flags)
    changes.fails("unsupported", "writer feature flags", "create_namespace", ["b"])


def test_tables_in_the_root_need_no_manifest(writer, files, tmp_path):
    with WritableStore(tmp_path / "store") as store:
        root = store.bucket / "root"
        options = {f"storage.{key}": value for key, value in store.s3_options.items()}
        changes = Changes(writer, "dir", root="s3://tables/root", **options)
        assert changes.create(["flat"], files) == "s3://tables/root/flat.lance"
        changes.create(["gone"], files)

        client = lance.namespace.DirectoryNamespace(root=str(root), manifest_enabled="false")
        client.deregister_table(DeregisterTableRequest(id=["gone"]))
        changes.fails("invalid_argument", "deregistered table", "locate", ["gone"], declare=1)
        changes.fails("not_found", "no table 'gone'", "drop_table", ["gone"])
        changes.do("drop_table", ["flat"])
    assert [path.name for path in root.iterdir()] == ["gone.lance"]


@pytest.mark.parametrize("finish", ["drop_table", "locate"])
def test_an_interrupted_drop_leaves_a_whole_table_or_none(writer, tmp_path, finish):
    changes = Changes(writer, "dir", root=tmp_path / "root")
    table = tmp_path / "root/t.lance"
    for mode in "create", "append":
        write_table(tmp_path / "model", ROWS, mode=mode)
    model = {
        p.relative_to(tmp_path / "model"): p.read_bytes() for p in (tmp_path / "model").rglob("*.*")
    }

    def restore():
        for path, content in model.items():
            (table / path).parent.mkdir(parents=True, exist_ok=True)
            (table / path).write_bytes(content)

    restore()
    for _ in writer.sweep("write", "drop_table", catalog=changes.spec, id=["t"]):
        if changes.catalog.tables():
            assert open_table(changes.catalog, ["t"]).count_rows("id >= 0") == 2 * len(ROWS)
        else:
            changes.do(finish, ["t"], lenient=1, declare=1)
            assert not list(table.glob("*/*"))
            restore()


@pytest.fixture
def managed(writer, tmp_path):
    with MockRest({}) as server:
        server.root, server.manages_versions = str(tmp_path / "root"), True
        server.changes = Changes(writer, "rest", client_max_retries=1, **server.options)
        server.changes.do("create_namespace", ["shop"])
        server.folder = Path(server.changes.do("locate", NEW, declare=1).report, "_versions")
        yield server


def is_commit(request):
    return request.path.endswith("version/create")


@pytest.mark.parametrize("name", WRONG_ANSWERS)
def test_a_wrong_answer_to_a_managed_commit_is_settled_by_reading_back(managed, name):
    for manifest, outcome in (b"ours", "created"), (b"later", "exists"):
        managed.respond = spoil(managed.route, is_commit, WRONG_ANSWERS[name], takes_effect=True)
        assert managed.changes.commit(NEW, manifest).outcome == outcome
    (staged,) = managed.folder.iterdir()
    assert re.fullmatch(r"\d{20}\.manifest-[-0-9a-f]{36}", staged.name)
    assert managed.versions == {1: str(staged)[1:]} and staged.read_bytes() == b"ours"


def test_a_staged_manifest_stays_while_the_outcome_is_unknown(managed):
    managed.respond = lambda r: managed.failure(403, "no") if is_commit(r) else managed.route(r)
    assert managed.changes.commit(NEW, b"ours").outcome == "not created"
    assert not list(managed.folder.iterdir())
    managed.respond = lambda r: Reply(504) if is_commit(r) else managed.route(r)
    result = managed.changes.commit(NEW, b"ours")
    assert result.outcome == "unknown" and "unknown whether it was committed" in result.message
    assert len(list(managed.folder.iterdir())) == 1


def test_a_managed_commit_under_every_failure_of_memory(managed, writer):
    request = {"catalog": managed.changes.spec, "id": NEW, "path": MANIFEST, "version": 1}
    for result in writer.sweep("allocation", "write_in_table", b"ours", **request):
        assert result.status in ("ok", "out_of_memory")
        assert result.outcome in ("unknown", "created" if managed.versions else "not created")
        managed.versions.clear()


@pytest.mark.parametrize("mock", [MockRest, MockPolaris])
@pytest.mark.parametrize("name", ["lost", "500"])
def test_a_retry_that_meets_its_own_change_succeeds(writer, tmp_path, mock, name):
    def is_change(request):
        return request.method != "GET" and not re.search("describe|oauth", request.path)

    with mock({}) as server:
        server.root = str(tmp_path)
        changes = Changes(writer, server.kind, **server.options)
        for action, table_id in (
            ("create_namespace", ["shop"]),
            ("locate", NEW),
            ("drop_table", NEW),
        ):
            server.respond = spoil(server.route, is_change, WRONG_ANSWERS[name], takes_effect=True)
            changes.do(action, table_id, declare=1)
            assert list(server.tables) == [NEW] * (action == "locate")


def test_polaris_keeps_its_other_tables_and_a_dropped_ones_files(writer, files, tmp_path):
    with MockPolaris({("shop", "events"): {"table": {"format": "delta"}}}) as server:
        server.root = str(tmp_path)
        changes = Changes(writer, "polaris", **server.options)
        for name in "events", "ice":
            for action in "drop_table", "locate":
                changes.fails("unsupported", "not a Lance table", action, ["shop", name], declare=1)
        changes.fails("invalid_argument", "needs a namespace", "locate", ["top"], declare=1)
        location = changes.create(NEW, files)
        changes.do("drop_table", NEW)
    assert Path(location).parent == tmp_path / "shop" and lance.dataset(location).to_table() == ROWS


def test_a_writer_gets_the_catalogs_credentials(writer, minio, files, tmp_path):
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    with MockRest({}) as server:
        server.root = f"s3://tables/declared/{tmp_path.name}"
        server.vended = minio.place | dict(zip(names, minio.temporary_key(), strict=True))
        server.manages_versions = True
        changes = Changes(writer, "rest", **server.options)
        changes.create(["my table"], files)
    assert server.versions[1].startswith(f"declared/{tmp_path.name}/my table/{MANIFEST}-")
