"""A model as one uncompressed zip file of JSON and arrays."""

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators import FORMAT_VERSION, SVC, AutoLSSVMClassifier, upgraded
from lssvm_fast._io.atomic import replacing
from lssvm_fast._io.schema import ATTRIBUTES, MEMBER_CLASSES, attributes_of, check_model
from lssvm_fast._io.values import ARRAY_KINDS, decode, encode

FORMAT = "lssvm_fast"
HEADER = "model.json"
DIGEST_LENGTH = 64
END_RECORD_LENGTH = 22  # of a zip file, before its comment
OTHER_FORMATS = {
    b"svm_type ": "a model in LIBSVM's format, which lssvm_fast can write but not read",
    b"\x80": "a pickle: open it with pickle or joblib, if you trust it",
}


class _NewerFormatError(ValueError):
    pass


def require_fitted_model(model: Any) -> None:
    if type(model) not in ATTRIBUTES:
        kind = f"{type(model).__name__} from {type(model).__module__.partition('.')[0]}"
        raise ValueError(f"model must be one of lssvm_fast's own estimators, not a {kind}. Use pickle.")
    check_is_fitted(model)


def _digest(file: BinaryIO) -> bytes:
    """Of all but the digest's own place at the end."""
    digest, remaining = hashlib.sha256(), file.seek(0, os.SEEK_END) - DIGEST_LENGTH
    file.seek(0)
    while remaining > 0 and (chunk := file.read(min(remaining, 2**20))):
        digest.update(chunk)
        remaining -= len(chunk)
    return digest.hexdigest().encode()


def _encoded(values: dict[str, Any], arrays: list[Any]) -> dict[str, Any]:
    encoded = {}
    for name, value in values.items():
        try:
            encoded[name.lstrip("_")] = encode(value, arrays)
        except TypeError as kind:
            raise ValueError(
                f"A model file cannot hold {name}, which is or has {kind}. Set it to a plain value, or use pickle."
            ) from None
    return encoded


def _described(model: Any, arrays: list[Any]) -> dict[str, Any]:
    state = model.__getstate__()
    description: dict[str, Any] = {
        "class": type(model).__name__,
        "parameters": _encoded(model.get_params(deep=False), arrays),
        "attributes": _encoded({name: state[name] for name in attributes_of(type(model), state)}, arrays),
    }
    if type(model) in MEMBER_CLASSES:
        description["members"] = [_described(member, arrays) for member in model.estimators_]
    if getattr(model, "svc_", None) is not None:
        description["svc"] = _described(model.svc_, arrays)
    return description


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which every later release can open. A failed save keeps the old file.

    Parameters
    ----------
    model : a fitted estimator of this package
    path : str or path-like

    Raises
    ------
    ValueError
        If the model holds what the format cannot, such as a callable kernel. The message names it.
    """
    require_fitted_model(model)
    arrays: list[Any] = []
    header: dict[str, Any] = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": version("lssvm_fast")}
    header |= _described(model, arrays)
    check_model(model)  # so that a file that could not be loaded never replaces one that could
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = b"0" * DIGEST_LENGTH
            archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(
                        member, np.ascontiguousarray(array).reshape(array.shape), (1, 0), allow_pickle=False
                    )
        digest = _digest(file)
        file.seek(-DIGEST_LENGTH, os.SEEK_END)
        file.write(digest)


def _read_array(archive: zipfile.ZipFile, number: int) -> Any:
    with archive.open(name := f"{number}.npy") as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not an array of .npy version 1")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in ARRAY_KINDS or not dtype.itemsize:
            raise ValueError(f"{name} is not a plain array")
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} claims a shape that its size does not match")
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _read_header(file: BinaryIO, archive: zipfile.ZipFile) -> dict[str, Any]:
    members = archive.infolist()
    claimed_size = sum(member.file_size for member in members)
    if any(member.compress_type for member in members) or claimed_size > file.seek(0, os.SEEK_END):
        raise ValueError("its members are compressed, or claim more bytes than it has")
    header = json.loads(archive.read(HEADER))
    if header["format"] != FORMAT or type(header["version"]) is not int or header["version"] < 1:
        raise ValueError("its header names another format")
    if header["version"] > FORMAT_VERSION:
        raise _NewerFormatError(
            f"{file.name} has format version {header['version']}, which is newer than the {FORMAT_VERSION} that this "
            "release reads. Upgrade lssvm_fast."
        )
    file.seek(-END_RECORD_LENGTH, os.SEEK_END)
    end = file.read()
    was_repacked = end.startswith(b"PK\5\6") and end.endswith(b"\0\0")  # by another tool, which left no comment
    if not was_repacked and archive.comment != _digest(file):
        raise ValueError("its checksum does not match, so it was altered")
    return header


def _model_of(description: dict[str, Any], kinds: Any, format_version: int, array_at: Callable[[int], Any]) -> Any:
    """Its class is one of the `kinds`."""
    state = {name: decode(value, array_at) for name, value in description["parameters"].items()}
    for name, value in description["attributes"].items():
        state[name if name.endswith("_") else f"_{name}"] = decode(value, array_at)
    state = upgraded(state, format_version, description["class"])
    kind = {kind.__name__: kind for kind in kinds}[description["class"]]
    model = kind(**{name: value for name, value in state.items() if name == name.strip("_")})
    model._restore({name: state[name] for name in attributes_of(kind, state)})
    if kind in MEMBER_CLASSES:
        members = description["members"]
        model.estimators_ = [_model_of(own, [MEMBER_CLASSES[kind]], format_version, array_at) for own in members]
    if kind is AutoLSSVMClassifier:
        model.svc_ = _model_of(description["svc"], [SVC], format_version, array_at) if "svc" in description else None
    return model


def _read(file: BinaryIO) -> Any:
    with zipfile.ZipFile(file) as archive:
        header = _read_header(file, archive)
        model = _model_of(header, ATTRIBUTES, header["version"], cache(partial(_read_array, archive)))
    check_model(model)
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    The fitted estimator.

    Raises
    ------
    ValueError
        If the file is cut, altered, inconsistent, or of a newer format.
    """
    with open(path, "rb") as file:
        start = file.read(max(map(len, OTHER_FORMATS)))
        for mark, kind in OTHER_FORMATS.items():
            if start.startswith(mark):
                raise ValueError(f"{path} is not an lssvm_fast model file, but {kind}.")
        try:
            return _read(file)
        except (_NewerFormatError, MemoryError):
            raise
        except Exception as error:  # zipfile, json and NumPy each have many ways to refuse damaged bytes
            cause = f"it lacks, or does not know, {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise ValueError(f"{path} is damaged, or is not an lssvm_fast model file: {cause:.200}.") from None
