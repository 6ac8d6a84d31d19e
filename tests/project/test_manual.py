"""Every example of the manual runs, and every link leads somewhere."""

import json
import re
import subprocess

import jsonschema
import lance
import pyarrow as pa
import pytest

import pennon
from support import BUILD, ROOT
from support.build import cmake_setting
from support.manual import TOOLING, examples, run_examples
from support.remote.catalogs import CREDENTIAL, MockPolaris, MockRest, generic_table

ITEMS = ROOT / "examples/items.lance"
PAGES = [f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md"))]
# The tests below run these pages' examples, or the suites of their hosts do.
NEED_MORE = [
    f"docs/{name}.md" for name in ("blobs", "catalogs", "comet", "feast", "feast-writing", "spark")
]
NEED_MORE += ["docs/spark-writing.md", "docs/storage.md"]


def has_examples(page):
    return any(not text.startswith(TOOLING) for _, text in examples(page, "python", "sh"))


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(path):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    for page in [*ROOT.glob("*.md"), *(ROOT / name for name in PAGES)]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if f"({page})" not in readme] == []


def test_the_readme(tmp_path, capfd):
    assert len(run_examples("README.md", tmp_path)["ds"]) == 3
    assert len(capfd.readouterr().out.splitlines()) == 2 * 11


@pytest.mark.parametrize("page", [p for p in PAGES if has_examples(p) and p not in NEED_MORE])
def test_pages_about_the_example_table(tmp_path, page):
    run_examples(page, tmp_path)  # raises if an example does


def test_the_page_on_blobs(tmp_path):
    field = pa.field("video", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    videos = pa.table([[b""] * 7 + [bytes(1_000_000) + b"frame"]], pa.schema([field]))
    lance.write_dataset(videos, tmp_path / "videos.lance", data_storage_version="2.1")
    names = run_examples("docs/blobs.md", tmp_path)
    assert (names["frame"], names["large"].num_rows) == (b"frame", 1)


@pytest.fixture
def bucket(minio, monkeypatch):
    """The URI of a folder that holds the example table, which the environment lets us read."""
    for file in filter(lambda path: path.is_file(), ITEMS.rglob("*")):
        key = f"/{minio.bucket}/manual/{file.relative_to(ITEMS.parent)}"
        minio.send("PUT", key, file.read_bytes())
    for name, value in minio.options.items():
        monkeypatch.setenv(f"AWS_{name.removeprefix('aws_').upper()}", value)
    return f"s3://{minio.bucket}/manual"


def test_the_page_on_storage(tmp_path, bucket):
    names = run_examples("docs/storage.md", tmp_path, replacing={"s3://bucket": bucket})
    assert names["table"].count_rows() == pennon.open(ITEMS).count_rows()


def test_the_page_on_catalogs(tmp_path, bucket, monkeypatch):
    client_id, secret = CREDENTIAL.split(":")
    for name, value in {"CLIENT_ID": client_id, "CLIENT_SECRET": secret, "TOKEN": "t"}.items():
        monkeypatch.setenv(name, value)
    plain = "--catalog-option allow_http=true"
    with (
        MockRest({("shop", "items"): {"location": str(ITEMS)}}) as rest,
        MockPolaris({("shop", "items"): generic_table(ITEMS.as_uri())}) as polaris,
    ):
        replacing = {
            '"https://catalog.example.com"': f'"{rest.url}", allow_http=True',
            "rest:https://catalog.example.com": f"rest:{rest.url} {plain}",
            "https://polaris.example.com/api/catalog": f"{polaris.url}/api/catalog {plain}",
            "warehouse=lake": "warehouse='my lake'",
            "s3://bucket": bucket,
        }
        assert run_examples("docs/catalogs.md", tmp_path, replacing=replacing)["part"].num_rows


def test_the_filters_in_sql_and_json():
    ((_, sql),) = examples("docs/filters.md", "sql")
    ((_, tree),) = examples("docs/filters.md", "json")
    table = pennon.open(ITEMS)
    assert 0 < table.count_rows(sql) < table.count_rows()
    plan = json.loads(table.scan(filter="added >= date '2025-02-01'").plan().to_json())
    assert plan["filter"]["tree"] == json.loads(tree)


def run_c(folder, text):
    (folder / "example.c").write_text(f"#include <pennon/pennon.h>\n{text}")
    flags = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lpennon"]
    compiler = cmake_setting("CMAKE_C_COMPILER")
    subprocess.run([compiler, "-Wall", "-Werror", "example.c", *flags], cwd=folder, check=True)
    return subprocess.run([folder / "a.out"], cwd=ROOT, check=False).returncode


def test_the_scan_in_c(tmp_path, capfd):
    (_, text), _ = examples("docs/embedding.md", "c")
    assert run_c(tmp_path, text) == 0
    lengths = [int(line.split()[0]) for line in capfd.readouterr().out.splitlines()]
    assert sum(lengths) == pennon.open(ITEMS).count_rows("price > 5")


def test_the_write_in_c(tmp_path):
    _, (_, text) = examples("docs/embedding.md", "c")
    main = """int main(void) {
        pennon_dataset *items;
        pennon_plan *all;
        return pennon_dataset_open("examples/items.lance", NULL, &items, NULL) ||
               pennon_plan_scan(items, NULL, &all, NULL) || save(all, COPY, NULL);
    }"""
    assert run_c(tmp_path, text + main.replace("COPY", json.dumps(str(tmp_path / "copy")))) == 0
    assert lance.dataset(tmp_path / "copy").to_table() == lance.dataset(ITEMS).to_table()


def test_the_filter_in_c(tmp_path):
    ((_, text),) = examples("docs/filters.md", "c")
    main = f"pennon_error error;\n{text}pennon_expr_close(filter);\nreturn status != PENNON_OK;"
    assert run_c(tmp_path, f"int main(void) {{\n{main}\n}}\n") == 0


def test_the_join_in_c(tmp_path):
    ((_, text),) = examples("docs/joins.md", "c")
    main = """int main(void) {
        pennon_dataset *items;
        pennon_plan *all;
        pennon_stream *rows, *prices;
        struct ArrowArrayStream visits;
        struct ArrowArray batch;
        if (pennon_dataset_open("examples/items.lance", NULL, &items, NULL) ||
            pennon_plan_scan(items, NULL, &all, NULL) ||
            pennon_plan_execute(all, NULL, &rows, NULL)) return 1;
        pennon_stream_export(rows, &visits);
        if (join_prices(items, &visits, &prices, NULL) ||
            pennon_stream_next(prices, &batch, NULL)) return 2;
        return ((const double *)batch.children[0]->buffers[1])[1] == 39.25 ? 0 : 3;
    }"""
    assert run_c(tmp_path, text + main) == 0


def test_the_parts_of_a_plan():
    blocks = examples("docs/descriptor.md", "json") + examples("docs/schemas.md", "json")
    split, schema = (json.loads(text) for _, text in blocks)
    plan = json.loads(pennon.open(ITEMS).scan().plan().to_json())
    published = json.loads((ROOT / "docs/plan.schema.json").read_text())
    jsonschema.validate(plan | {"splits": [split], "table_schema": schema}, published)
