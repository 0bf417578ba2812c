"""Reading a user's data file."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

FORMATS = "The formats are LIBSVM text (plain, .gz, .bz2 or .xz) and .npz with arrays X and y."
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def _read_npz(path: Path) -> tuple[Any, Any]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        if not {"X", "y"} <= set(arrays):
            raise ValueError(f"it holds {', '.join(arrays) or 'nothing'}, not X and y")
        return arrays["X"], arrays["y"]


def _read_libsvm(path: Path) -> tuple[Any, Any]:
    with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        text = file.read()
    if "\0" in text:
        raise ValueError("it is binary, or UTF-16")
    if re.search(r"^\s*[-+\d.]+(,[-+\d.]+)+[ \t]+\d+:", text, re.MULTILINE):
        raise ValueError("it is a multi-label file, with several labels in a row, and the benchmark takes one")
    X, y = load_svmlight_file(io.BytesIO(text.encode()))
    if not X.nnz:
        raise ValueError("it has no index:value pairs")
    return X, y


def read_data(path: Path) -> tuple[Any, Any]:
    try:
        return _read_npz(path) if path.suffix.lower() == ".npz" else _read_libsvm(path)
    except (OSError, ValueError, EOFError, OverflowError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        if "need more than 1 value" in cause or "not enough values" in cause:
            cause = "a feature is not written as index:value"
        if "Object arrays" in cause:
            cause = "an array holds Python objects; save X.astype(float), and text labels as y.astype(str)"
        raise ValueError(f"cannot read {path}: {cause:.120}. {FORMATS}") from None
