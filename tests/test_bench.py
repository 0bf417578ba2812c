import bz2
import gzip
import json
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import problem, thirds

from lssvm_fast import SVC, bench
from lssvm_fast.bench import __main__ as command
from lssvm_fast.bench import _checks, _contestants, _timing
from lssvm_fast.bench._cases import make_case
from lssvm_fast.bench._files import read_data

CLEAN = b"1 1:0.5 3:2\n-1 2:1.5\n1 1:1 2:1 3:1\n"


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(_timing.best_time, "__defaults__", (1e-9,))
    monkeypatch.setattr(_timing.time, "sleep", lambda seconds: None)


def test_the_whole_command(tmp_path, capsys):
    assert command.main(["--rows", "150", "--json", str(tmp_path / "r.json"), "--plot", str(tmp_path / "p.png")]) == 0
    results, printed = json.loads((tmp_path / "r.json").read_text()), capsys.readouterr().out
    assert [row["accuracy"] for row in results["two_spirals"]] == [1, 1, 1]
    assert "50% less time" in printed and "KernelRidge" in printed
    ours = [row for row in results["comparisons"] if not row["is_peer"]]
    assert len(ours) == 24 and all(row["error"] <= (1e-3 if row["model"] == "SVM" else 1e-8) for row in ours)
    smo = next(row for row in ours if row["contestant"] == "lssvm_fast smo")
    assert f"{smo['steps']:,}" in printed and smo["steps"] > 10 * smo["products"] > 100
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_compare_skips_with_a_reason(monkeypatch):
    monkeypatch.setattr(_contestants, "LAPACK_ROWS", 10)
    rows = {row.contestant: row for row in bench.compare(*problem(60)[:2])}
    assert rows["KernelRidge"].seconds is None and "can crash" in rows["KernelRidge"].note
    assert rows["lssvm_fast auto"].error < 1e-8


def test_the_checks_notice_wrong_answers():
    X, y, _ = problem()
    case = make_case("", X, thirds(y))
    assert _checks.lssvm_residuals(case, [(np.zeros((150, 3)), np.zeros(3))])[0] >= 1
    assert _checks.kkt_gap(case, SVC(gamma=2 * case.gamma).fit(X, case.y)) > 0.05


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("crlf", CLEAN.replace(b"\n", b"\r\n")),
        ("cr", CLEAN.replace(b"\n", b"\r")),
        ("bom", b"\xef\xbb\xbf" + CLEAN),
        ("comments", b"# caf\xe9\n\n+1 1:0.5 3:2 # note\n\n-1.0\t2:1.5  \n+1 1:1 2:1 3:1e0"),
        ("zero-based", b"1 0:0.5 2:2\n-1 1:1.5\n1 0:1 1:1 2:1\n"),
        ("a.gz", gzip.compress(CLEAN, mtime=0)),
        ("a.bz2", bz2.compress(CLEAN)),
        ("a.XZ", lzma.compress(CLEAN)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_reads_libsvm_text_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    X, y = read_data(tmp_path / name)
    assert_array_equal(X.toarray(), [[0.5, 0, 2], [0, 1.5, 0], [1, 1, 1]])
    assert_array_equal(y, [1, -1, 1])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("missing", None),
        ("empty", b""),
        ("a.csv", b"x,y\n1,2\n"),
        ("columns", b"1 2 3\n"),
        ("unsorted", b"1 2:1 1:1\n"),
        ("utf16", CLEAN.decode().encode("utf-16")),
        ("cut.gz", gzip.compress(CLEAN)[:20]),
        ("text.npz", CLEAN),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_get_one_line(tmp_path, capsys, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert command.main(["--data", str(tmp_path / name)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line and "LIBSVM text" in line and ".npz" in line


def test_npz_data_is_read_and_never_overwritten(tmp_path, capsys):
    X, _, y = problem(50)
    np.savez(path := str(tmp_path / "d.npz"), X=X, y=y)
    assert command.main(["--data", path, "--json", path]) == 1
    assert command.main(["--data", path]) == 0
    assert "50 rows, 4 features, 2 classes" in capsys.readouterr().out


def test_a_multi_label_file_is_named(tmp_path):
    (tmp_path / "data.txt").write_text("1 1:0.5\n1,3 1:0.25 2:1\n")
    with pytest.raises(ValueError, match="multi-label"):
        read_data(tmp_path / "data.txt")
