"""The code in the README, the manual and the examples runs."""

import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
matplotlib.use("agg")


def run(page):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)), names)
    pyplot.close("all")
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page)
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert all((page.parent / link).exists() for link in links)


def test_the_recipe_for_lssvmlabs_preprocessing():
    """Of 16 rows: two values, three, four (which is not fewer than √16), and a constant."""
    X = np.column_stack([np.where(np.arange(16) < 3, 7, 2), np.arange(16) % 3 * 10, np.arange(16) % 4, np.full(16, 5)])
    scaler = run(ROOT / "docs/moving.md")["LSSVMlabScaler"]().fit(X)
    spread = np.sqrt(20 / 15)
    assert_allclose(
        scaler.transform([[7, 20, 3, 5], [2, 0, 0, 5]]), [[1, 20, 1.5 / spread, 5], [-1, 0, -1.5 / spread, 5]]
    )


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_example(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    pyplot.close("all")
    assert (tmp_path / f"{script.stem}.png").stat().st_size > 5000
