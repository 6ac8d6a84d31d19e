"""What the README and the architecture page say of the tree."""

import re
import subprocess

from support import COMMAND, ROOT, native_environment, run_python


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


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


def test_the_readme_links_every_page_and_no_link_is_broken():
    pages = list((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme] == []


def test_the_readme_examples_give_rows():
    script = examples("sh")[0].replace("make demo", "").replace("build/release/pennon", '"$0"')
    printed = subprocess.check_output(
        ["sh", "-ec", script, COMMAND], cwd=ROOT, env=native_environment(), text=True
    )
    assert len(printed.splitlines()) == 2 * 11

    code = f"import os\nos.chdir({str(ROOT)!r})\n{examples('python')[0]}print(table.num_rows)"
    assert int(run_python(code)) > 0
