"""Real embeddings: all-MiniLM-L6-v2's, of sentences from the documentation strings of Python."""

from __future__ import annotations

import ast
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

PACKAGES = "PENNON_BENCH_RECALL"  # names the folder with those of requirements-recall.txt
MODEL = "Xenova/all-MiniLM-L6-v2"
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)
PROSE = re.compile(r"[A-Z][\w ,'()`-]{20,160}\.")
DIMENSION = 384
BATCH = 64


def sources(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*.py")
        if not {"test", "tests", "site-packages"} & {*path.relative_to(folder).parts}
    )


def documentation() -> Iterator[str]:
    """That of the standard library, then that of the packages which the benchmark needs anyway."""
    packages = Path(sysconfig.get_path("purelib"))
    folders = [Path(sysconfig.get_path("stdlib"))]
    folders += [packages / name for name in ("numpy", "pyarrow", "pandas", "polars", "lance")]
    for path in (path for folder in folders for path in sources(folder)):
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            continue
        yield from (
            ast.get_docstring(node) or "" for node in ast.walk(tree) if isinstance(node, DOCUMENTED)
        )


def sentences(most: int) -> list[str]:
    found: dict[str, None] = {}
    for text in documentation():
        parts = re.split(r"(?<=\.) ", " ".join(text.split()))
        found.update(dict.fromkeys(filter(PROSE.fullmatch, parts)))
        if len(found) >= most:
            break
    return list(found)[:most]


def embed(texts: list[str]) -> NDArray[np.float32]:
    """Vectors of length 1. The model is downloaded from Hugging Face on first use."""
    sys.path.append(os.environ[PACKAGES])
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokens = [tokenizer.encode(text, padding=None).ids for text in texts]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.zeros((len(texts), DIMENSION))
    for length in np.unique(lengths):  # a batch of one length needs no padding
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, len(alike) // BATCH + 1):
            ids = np.array([tokens[i] for i in batch])
            inputs = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[batch] = model.run(None, {"input_ids": ids, **inputs})[0].mean(axis=1)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dtype=np.float32)
