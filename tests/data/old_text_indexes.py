"""A small table with INVERTED indexes, from each pylance release that laid them out in its own way.

To write a release's table again, run this with that release, as old_tables.py describes.
"""

import shutil
from datetime import timedelta
from importlib import metadata
from pathlib import Path

import pyarrow as pa

HERE = Path(__file__).resolve().parent / "text"
RELEASES = ["0.25.2", "0.32.1", "0.38.0", "7.0.0", "10.0.0"]
TEXTS = [f"w{i % 2} " * (1 + i % 3) + f"w0 the wx{i % 7}" for i in range(140)]
TEXTS += ["w1 w0 " * 130, "university added"]
ROWS = [
    {"id": i, "text": text, "items": ["red fox", "blue fox"] if i == 3 else ["dog"]}
    for i, text in enumerate(TEXTS)
]
# These releases drop or fold a word that later ones keep, and nothing in their indexes says so.
UNRECORDED = {"4.0.0": "\u0192oo", "13.0.0": "not"}
# Release 10 keeps a Russian letter in stems that later ones replace.
RUSSIAN = "10.0.0-russian"
# Release 10 drops the French "pas", and later ones keep it.
FRENCH = "10.0.0-french"
# Release 13 drops all of its words, and writes no partition.
BLANK = "13.0.0-blank"


def location(release):
    return HERE / f"{release}.lance"


def drop_history(path):
    import lance

    lance.dataset(str(path)).cleanup_old_versions(timedelta(0), delete_unverified=True)
    shutil.rmtree(path / "_transactions")


def write_russian():
    import lance

    path, texts = location(RUSSIAN), ["кот", "ёлка и кот"]
    shutil.rmtree(path, ignore_errors=True)
    table = lance.write_dataset(pa.table({"id": [0, 1], "text": texts, "stopped": texts}), path)
    table.create_scalar_index("text", "INVERTED", language="Russian", remove_stop_words=False)
    table.create_scalar_index("stopped", "INVERTED", language="Russian")
    drop_history(path)


def write_french():
    import lance

    path = location(FRENCH)
    shutil.rmtree(path, ignore_errors=True)
    table = lance.write_dataset(pa.table({"id": [0], "text": ["il a un chat, pas à Paris"]}), path)
    table.create_scalar_index("text", "INVERTED", language="French", stem=False)
    drop_history(path)


def write_blank():
    import lance

    path = location(BLANK)
    shutil.rmtree(path, ignore_errors=True)
    table = lance.write_dataset(pa.table({"id": [0, 1], "text": ["no", "not"]}), path)
    table.create_scalar_index("text", "INVERTED")
    drop_history(path)


def main():
    import lance

    release = metadata.version("pylance")
    path = location(release)
    shutil.rmtree(path, ignore_errors=True)
    word = UNRECORDED.get(release)
    rows = [{"id": 0, "text": "fox"}, {"id": 1, "text": f"{word} fox"}] if word else ROWS
    table = lance.write_dataset(pa.Table.from_pylist(rows), str(path))
    table.create_scalar_index("text", "INVERTED", with_position=True)
    if release == "7.0.0":
        table.create_scalar_index("items", "INVERTED")
    drop_history(path)
    if RUSSIAN.startswith(release):
        write_russian()
        write_french()
    if BLANK.startswith(release):
        write_blank()


if __name__ == "__main__":
    main()
