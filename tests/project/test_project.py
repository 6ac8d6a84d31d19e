"""What the architecture page and CONTRIBUTING.md say of the tree."""

import os
import re
from pathlib import Path

import pytest

from support import ROOT

OPENING_COMMENT = {
    ".c": r"/\* ",
    ".h": r"/\* ",
    ".py": r'(#!.*\n)?r?"""',
    ".java": r"(?:(?:package |import ).*\n|\n)*/\*\*",
}


def source_files():
    for folder, below, names in os.walk(ROOT):
        below[:] = [name for name in below if name not in ("build", "dist") and name[0] != "."]
        paths = (Path(folder, name) for name in names)
        yield from (path for path in paths if path.suffix in OPENING_COMMENT)


def states_its_job(path):
    header = path.with_suffix(".h")
    if path.suffix == ".c" and header.exists() and states_its_job(header):
        return True
    return re.match(OPENING_COMMENT[path.suffix], path.read_text())


def test_each_file_states_its_job():
    paths = list(source_files())
    assert len(paths) > 300
    assert [str(path) for path in paths if not states_its_job(path)] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_names_and_paths_on_a_page_exist(page):
    text = (ROOT / page).read_text()
    sources = [path for folder in ("include", "src") for path in (ROOT / folder).rglob("*.[ch]")]
    code = re.sub(r"/\*.*?\*/", "", "".join(map(Path.read_text, sources)), flags=re.DOTALL)
    names = set(re.findall(r"`((?:pn|pennon)_\w+)", text))
    assert names and names - set(re.findall(r"\w+", code)) == set()

    paths = re.findall(r"`((?:src|include|python|tests|docs)/[\w./]+)`", text)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def included_folders(folder):
    for source in (ROOT / folder).rglob("*.[ch]"):
        for included in re.findall(r'^#include "(\w+)/', source.read_text(), re.MULTILINE):
            yield source.relative_to(ROOT), included


def test_a_layer_includes_only_those_above_it():
    page = (ROOT / "docs/architecture.md").read_text()
    layers = re.findall(r"^\| `src/(\w+)` \|", page, re.MULTILINE)
    assert sorted(layers) == sorted(path.name for path in (ROOT / "src").iterdir())
    for position, layer in enumerate(layers):
        for source, included in included_folders(f"src/{layer}"):
            assert included in ["pennon", *layers[: position + 1]], source
    for front in ("cli", "python", "spark", "examples"):
        for source, included in included_folders(front):
            assert included not in layers or (ROOT / front / included).is_dir(), source
