"""The solvers beside their peers, on one data set."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from lssvm_fast.bench._cases import Case, make_case
from lssvm_fast.bench._checks import kkt_gap, lssvm_residuals
from lssvm_fast.bench._contestants import LSSVM, contestants
from lssvm_fast.bench._timing import best_time, duration, print_table


@dataclass
class Measurement:
    """One row of the table.

    Attributes
    ----------
    data : str
    model : {"LS-SVM", "SVM"}
    contestant : str
    is_peer : bool
    seconds : float or None
        The shortest fit; None if it was skipped or failed.
    speedup : float or None
        The fastest peer's time for the same model, over this one's.
    error : float or None
        An LS-SVM's relative residual or an SVM's KKT gap, from an independent check.
    note : str
        Why it was skipped, or what it warned of.
    steps : int or None
        The solver's own, over all of an SVM's problems. None if it does not tell.
    products : int or None
        An LS-SVM's `n_products_`.
    """

    data: str
    model: str
    contestant: str
    is_peer: bool
    seconds: float | None = None
    speedup: float | None = None
    error: float | None = None
    note: str = ""
    steps: int | None = None
    products: int | None = None

    def cells(self) -> list[str]:
        check = "residual" if self.model == LSSVM else "KKT gap "
        return [
            self.model,
            self.contestant,
            "-" if self.seconds is None else duration(self.seconds),
            "-" if self.speedup is None else f"{self.speedup:.2f}x",
            *("-" if count is None else f"{count:,}" for count in (self.steps, self.products)),
            "-" if self.error is None else f"{check} {self.error:.2e}",
            self.note,
        ]


def run_case(case: Case) -> list[Measurement]:
    rows, systems = [], []
    for contestant in (bar := tqdm(contestants(), desc=case.name, leave=False, disable=None)):
        bar.set_postfix_str(contestant.name)
        rows.append(row := Measurement(case.name, contestant.family, contestant.name, contestant.is_peer))
        if objection := contestant.objection(case):
            row.note = f"skipped: {objection}"
            continue
        with warnings.catch_warnings(record=True) as caught:
            try:
                row.seconds, answer = best_time(partial(contestant.fit, case))
            except (ValueError, MemoryError, ImportError, RuntimeError) as error:
                row.note = f"failed: {str(error).partition(chr(10))[0]}"
                continue
        row.note = f"warned: {str(caught[0].message).partition(chr(10))[0]}" if caught else ""
        steps = getattr(answer, "n_iter_", None)
        row.steps = None if steps is None else int(np.sum(steps))
        row.products = getattr(answer, "n_products_", None)
        if contestant.family == LSSVM:
            systems.append((row, (answer.dual_coef_, answer.intercept_)))
        else:
            row.error = kkt_gap(case, answer)
    for (row, _), residual in zip(systems, lssvm_residuals(case, [answer for _, answer in systems]), strict=True):
        row.error = residual
    for row in rows:
        peers = [other.seconds for other in rows if other.is_peer and other.model == row.model and other.seconds]
        row.speedup = min(peers) / row.seconds if peers and row.seconds else None
    heading = ["model", "contestant", "time", "vs best peer", "steps", "products", "checked in float64", ""]
    print_table(str(case), [heading, *(row.cells() for row in rows)], "<<>>>><<")
    return rows


def compare(
    X: Any,
    y: Any,
    *,
    C: float = 1.0,
    gamma: float | str = "scale",
    task: str = "auto",
    rows: int | None = None,
    name: str = "data",
) -> list[Measurement]:
    """Fit RBF models with this package and its peers, check each answer, and print the table.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        Used as it is, without scaling.
    y : array-like of shape (n_rows,)
    C : float, default=1.0
    gamma : float or "scale", default="scale"
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" is regression if y has fractions, or more than 50 distinct numbers.
    rows : int, default=None
        Use a random sample of this many rows.
    name : str, default="data"
        For the table's title.

    Returns
    -------
    list of Measurement
    """
    return run_case(make_case(name, X, y, C, gamma, task, rows))
