"""Which layouts and encodings the pages of a table use, as pylance describes them."""

import re
from collections import Counter

from lance.file import LanceFileReader

_LAYOUTS = {
    "MiniBlockLayout": "mini-block",
    "FullZipLayout": "full-zip",
    "ConstantLayout": "constant",
    "BlobLayout": "blob",
}
_USES = {
    "rep_compression": "levels",
    "def_compression": "levels",
    "value_compression": "values",
    "dictionary": "dictionary",
}
_CODECS = {"CompressionAlgorithmZstd": "zstd", "CompressionAlgorithmLz4": "lz4"}
_WRAPPERS = {"Some", "Nullable", "NoNulls", "BitsPerValue", "BitsPerLength", "BitsPerOffset"}


def page_census(path):
    """Counts the pages that use each feature, such as "2.2 mini-block dictionary General"."""
    census = Counter()
    for file in sorted((path / "data").glob("*.lance")):
        metadata = LanceFileReader(str(file)).metadata()
        version = (metadata.major_version, metadata.minor_version)
        prefix = "2.0" if version in ((0, 3), (2, 0)) else "{}.{}".format(*version)
        for column in metadata.columns:
            census[f"{prefix} several pages"] += len(column.pages) > 1
            for page in column.pages:
                census.update(f"{prefix} {feature}" for feature in _features(page.encoding))
    return +census


def _features(description):
    """The description is a Rust value printed for debugging, with a line for each member."""
    found, place = set(), []
    for line in description.splitlines():
        member, value = re.match(r"\s*(?:(\w+): )?(.*?),?$", line).groups()
        value = value.removesuffix("(").strip('"')
        if value in _LAYOUTS and line.endswith("("):
            place = [_LAYOUTS[value]]
            found.add(place[0])
        elif member in _USES and value == "Some":
            place = [place[0], _USES[member]]
        elif member == "scheme":
            found.add(" ".join([*place, _CODECS.get(value, value)]))
        elif member == "has_validity" and value == "true":
            found.add(" ".join([*place, "null items"]))
        elif member == "inline_value" and value == "Some":
            found.add("constant inline value")
        elif line.endswith("(") and value not in _WRAPPERS:
            found.add(" ".join([*place, value]))
    return found
