"""Writing a file all at once or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def _overwriting(target: Path) -> Iterator[BinaryIO]:
    """For a file in a folder that allows no new ones. The bytes are at least all made before the old ones go."""
    with TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        with target.open("wb") as file:
            shutil.copyfileobj(draft, file)


@contextmanager
def _renaming_onto(target: Path, path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    draft = target.with_name(f".lssvm_fast-{uuid4().hex}.tmp")
    try:
        file = draft.open("xb+")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def replacing(path: str | os.PathLike[str]) -> AbstractContextManager[BinaryIO]:
    """It may write where `open` may. Until the block ends without an error, the old file is untouched."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if target.exists():
        if not target.is_file():
            raise OSError(f"Cannot write {path}: it is not a regular file.")
        open(path, "ab").close()  # a rename would replace even a read-only file
        if not os.access(target.parent, os.W_OK):
            return _overwriting(target)
    return _renaming_onto(target, path)
