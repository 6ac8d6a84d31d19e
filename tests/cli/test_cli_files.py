"""-o FILE, and `ls` of a folder."""

import json
import os

import pyarrow as pa

import pennon
from support.command import ITEMS, message_of


def test_the_ending_chooses_the_format(cli, tmp_path):
    for name in "a.arrows", "a.json", "a.txt":
        assert cli("scan", ITEMS, "--columns", "id", "-o", tmp_path / name).stdout == ""
    expected = pennon.open(ITEMS).scan(["id"]).to_arrow()
    assert pa.ipc.open_stream(tmp_path / "a.arrows").read_all() == expected
    assert json.loads((tmp_path / "a.json").read_text()) == expected.to_pylist()
    assert (tmp_path / "a.txt").read_text() == cli(
        "scan", ITEMS, "--columns", "id", "-o", "-"
    ).stdout
    assert "parquet" in message_of(cli("scan", ITEMS, "-o", tmp_path / "a.parquet", status=2))
    assert len(os.listdir(tmp_path)) == 3


def test_a_failure_leaves_the_old_file(cli, tmp_path):
    ds = pennon.write(pa.table({"id": range(200_000)}), tmp_path / "t.lance")
    file, link = tmp_path / "out" / "rows.csv", tmp_path / "link"
    file.parent.mkdir()
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)
    assert "128" in message_of(
        cli("scan", ds.uri, "--compute", "q=CAST(id / 1500 AS tinyint)", "-o", link, status=2)
    )
    assert (os.listdir(file.parent), file.read_text()) == (["rows.csv"], "old")
    cli("count", ds.uri, "-o", link)
    assert (os.listdir(file.parent), file.read_text()) == (["rows.csv"], "200000\n")
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)
    assert "cannot write" in message_of(cli("count", ds.uri, "-o", tmp_path / "no" / "f", status=1))


def test_ls_lists_a_folder(cli, tmp_path):
    for name in "b", "a":
        pennon.write([{"id": 1}], tmp_path / f"{name}.lance")
    assert cli("ls", tmp_path).stdout == "name,kind\na,table\nb,table\n"
    assert "no folder" in message_of(cli("ls", tmp_path / "missing", status=1))
