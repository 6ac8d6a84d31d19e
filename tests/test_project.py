"""What the architecture page says of the tree."""

import re

from support import ROOT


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
    for front in ("cli", "python"):
        for source, included in included_folders(front):
            assert included not in layers or (ROOT / front / included).is_dir(), source
