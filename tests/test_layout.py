"""The imports keep to docs/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

import lssvm_fast
from lssvm_fast._kernels import KERNEL_NAMES

ROOT = Path(lssvm_fast.__file__).parent
LOOPS = Path(__file__).parent.parent / "lssvm_fast" / "_loops"  # their source is not installed
MODULES = sorted(path for path in ROOT.rglob("*.py") if "_loops" not in path.parts)
# Each may import only those after it.
ORDER = [
    *["bench", "__init__", "plot", "datasets", "_config", "solvers", "_io"],
    *["_estimators", "_tables", "_tuning", "_exact", "_sparse", "_svm", "_kernels", "_linalg"],
    *["_machine", "_progress", "_validation", "_lazy", "_warn", "_core"],
]
MAY_CALL_COMPILED_CODE = {"_svm", "_kernels", "_linalg", "_machine", "_validation"}
each_module = pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(ROOT)))


def part_of(path):
    return path.relative_to(ROOT).parts[0].removesuffix(".py")


def nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imports(path):
    """Of our own modules, each as the names on its path below the package."""
    for node in nodes(path):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            modules = [node.module]
            if node.module == "lssvm_fast":
                modules = [f"lssvm_fast.{alias.name}" if alias.name in ORDER else "lssvm_fast" for alias in node.names]
        else:
            continue
        for package, *below in (module.split(".") for module in modules):
            if package == "lssvm_fast":
                yield below or ["__init__"]


@each_module
def test_imports_point_down_and_go_through_each_packages_door(path):
    own = part_of(path)
    for part, *inner in imports(path):
        if part != own:
            assert ORDER.index(part) > ORDER.index(own), f"{part} is above {own}"
            assert not inner, f"{part} is imported only through its __init__"
            assert part != "_core" or own in MAY_CALL_COMPILED_CODE


@each_module
def test_no_kernel_is_told_apart_by_its_name(path):
    comparisons = [node for node in nodes(path) if isinstance(node, ast.Compare)]
    compared = {item.value for node in comparisons for item in ast.walk(node) if isinstance(item, ast.Constant)}
    assert not compared & {*KERNEL_NAMES, "callable"}


@each_module
def test_only_one_module_holds_state_beside_the_models(path):
    assert "weakref" not in path.read_text(encoding="utf-8") or path.name == "derived.py"


def test_compiled_imports_point_down():
    order = ["_loops", "tiles", "runtime"]
    sources = [path for path in LOOPS.rglob("*") if path.suffix in (".pyx", ".pxd", ".pxi")]
    assert sources
    for path in sources:
        for module in re.findall(r"^(?:from|c?import) (lssvm_fast\S*)", path.read_text(encoding="utf-8"), re.MULTILINE):
            folder = module.split(".")[-2]
            assert order.index(folder) >= order.index(path.parent.name), f"{path.name} imports {module}"
