"""Model files. docs/model-files.md describes the format."""

from lssvm_fast._io.atomic import replacing
from lssvm_fast._io.libsvm import export_libsvm
from lssvm_fast._io.model_file import load, save

__all__ = ["export_libsvm", "load", "replacing", "save"]
