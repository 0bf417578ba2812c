import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **common)
settings.register_profile("long", max_examples=20_000, **common)
settings.load_profile("quick")


@pytest.fixture
def python(tmp_path):
    """Run a new interpreter in an empty folder, and return what it printed."""

    def run(*arguments, **environment):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | environment
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def svmutil():
    """LIBSVM's own Python interface. Apple's compiler cannot build it."""
    return pytest.importorskip("libsvm.svmutil") if sys.platform == "darwin" else import_module("libsvm.svmutil")
