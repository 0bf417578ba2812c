"""One gamma for each feature, by the evidence: see `_exact/evidence.py`.

Many gammas that are fitted to the held-out error fit its noise (Cawley and Talbot, JMLR 8, 2007). The evidence is far
less noisy, and a prior does the rest:

    log gamma[f] = its start + shift + own[f],    own[f] ~ Normal(0, width²)

The width is learned too, by MacKay's rule: width² = Σ own² / the number of them that the data determines. Where the
features matter alike, it shrinks, and the model stays near that of one shared gamma.

The evidence trusts the Gaussian process, and labels or uneven noise can mislead it. So it counts for less where the
errors have long tails, and its path is followed only while the leave-one-out error falls too.

Features may come in groups, such as a column's levels. Then `own` is the group's, and each feature has a detail too:
detail[f] ~ Normal(0, DETAIL_WIDTH²).

A point is (log C · mean weight, shift, own..., detail...).
It moves by Newton's steps, damped as Levenberg and Marquardt's are.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lssvm_fast._exact import Evidence, Slopes
from lssvm_fast._kernels import DistanceKernel
from lssvm_fast._linalg import Matrix, SymmetricMatrix, shifted_cholesky
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tuning.axes import LOW, far_limits
from lssvm_fast._tuning.closed_form import suits_single
from lssvm_fast._tuning.ladder import budget_for_matrices, rows_that_fit
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats, Indices, dense

MOST_ROWS = 2500  # a step takes a fifth of a second there
BYTES_PER_ENTRY = 28  # of K: two factors, the root of an inverse, W and the kernel's slopes
BYTES_PER_VALUE = 72  # of X: made dense and scaled, and the curvature's root in several forms

MOST_TRIALS = 40
LONGEST_STEP = 2.0  # in any one logarithm; the curvature says little about what lies further off
LEAST_GAIN = 0.1  # in the log likelihood of one target, which is far less than its sampling error
FIRST_DAMPING, LEAST_DAMPING, DAMPING_STEP = 1.0, 0.01, 4
LEAST_TRUST = 0.1
SHRINKAGE_FOR_LABELS = 0.8  # of own[f]; it lowered the test error by 1% on average over 13 data sets
FIRST_WIDTH = 1.0
DETAIL_WIDTH = 0.7
CLEAR_RISE = 1.5  # standard errors, of the leave-one-out error over its least so far
PATIENCE = 2  # steps that it may stay above that
NARROWEST, WIDEST = 0.5, 8.0  # from where the first steps cannot get stuck, to features that are as good as ignored
WIDTH_ROUNDS = 3  # of MacKay's rule in each step, which cost no new factor of Z
HELD_STILL = 1e12  # a precision that keeps C at its limit
SHIFTS = (0, 1e-12, 1e-8)  # of the curvature's diagonal
LOG_10 = math.log(10)


class Relevance(NamedTuple):
    kernel: DistanceKernel
    log_C: float  # as in a position
    determined: float  # how many of the gammas the data determined
    errors: Any  # each row's leave-one-out error, squared and weighted
    loss: float


class _Step(NamedTuple):
    move: Floats
    determined: Floats  # how far the data determines each variable, from 0 to 1


class _Groups:
    """The parts of a point. `groups` numbers the features' groups from 0, in rising order."""

    def __init__(self, groups: Indices) -> None:
        self._groups = groups
        self._firsts = np.unique(groups, return_index=True)[1]
        self._has_detail = np.bincount(groups)[groups] > 1
        self.own = slice(2, 2 + len(self._firsts))
        self.details = slice(self.own.stop, self.own.stop + int(self._has_detail.sum()))

    def log_factors(self, point: Floats) -> Floats:
        """Of each feature's gamma."""
        logs = point[1] + point[self.own][self._groups]
        logs[self._has_detail] += point[self.details]
        return logs

    def by_point(self, slopes: Floats) -> Floats:
        """From slopes by log C and each log gamma, on the first axis."""
        by_C, by_gamma = slopes[:1], slopes[1:]
        by_own = np.add.reduceat(by_gamma, self._firsts, axis=0)
        return np.concatenate([by_C, by_own.sum(axis=0)[None], by_own, by_gamma[self._has_detail]])


class _Quadratic:
    """The loss near a point, times the trust in it, without the prior."""

    def __init__(self, slopes: Slopes, trust: float, groups: _Groups) -> None:
        self.gradient = trust * groups.by_point(slopes.gradient)
        self.root = math.sqrt(trust) * groups.by_point(slopes.root)

    def rise(self, move: Floats) -> float:
        return float((self.gradient * move).sum() + (np.einsum("p,pr->r", move, self.root) ** 2).sum() / 2)

    def step(self, pull: Floats, precisions: Floats) -> _Step:
        """To the least of the loss + pull · move + Σ precision · move² / 2.

        In units of each precision's root, the curvature is I + A Aᵀ. With more gammas than rows, Woodbury's identity
        takes its inverse from that of I + Aᵀ A. A gamma is determined by as much as its variance there is below 1.
        """
        units = precisions**-0.5
        A = Matrix.from_array(self.root * units[:, None])
        downhill = (-(self.gradient + pull) * units)[None]
        is_wide = A.shape[0] > A.shape[1]
        curvature = SymmetricMatrix.zeros(min(A.shape))
        if is_wide:
            curvature.add_gram(A, np.ones(len(units)))
        else:
            curvature.add_outer(A)
        curvature.add_diagonal(np.ones(curvature.size))
        factor = shifted_cholesky(curvature.copy, curvature.diagonal(), SHIFTS)
        if factor is None:
            raise np.linalg.LinAlgError("The evidence's curvature overflows.")
        if is_wide:
            factor.divide(A)
            move, shares = downhill - A.product(A.product(downhill, transposed=True)), A.squared_norms()
        else:
            move, shares = factor.solve(downhill), 1 - factor.inverse_diagonal()
        return _Step(np.clip(move[0] * units, -LONGEST_STEP, LONGEST_STEP), shares)


class _Learner:
    def __init__(self, sample: Sample, targets: Floats, bias: str, start: Relevance, groups: _Groups) -> None:
        self.groups = groups
        self.sample, self.targets, self.bias, self.start = sample, targets, bias, start
        self.C_limits = LOG_10 * LOW[0], LOG_10 * (far_limits(sample)[0] - 1)  # the last decade is too noisy
        self.width = FIRST_WIDTH
        self.damping = FIRST_DAMPING
        self.determined = 0.0

    def kernel_at(self, point: Floats) -> DistanceKernel:
        kernel = self.start.kernel
        return kernel.with_gamma(kernel.gamma * np.exp(self.groups.log_factors(point)))

    def evidence_at(self, point: Floats) -> Evidence:
        sample = self.sample
        operator, C = self.kernel_at(point).operator(sample.X), math.exp(point[0]) / sample.mean_vote
        return Evidence(
            operator,
            1 / (C * sample.weights),
            sample.copies,
            self.bias,
            self.targets,
            suits_single(sample, operator, C),
        )

    def relevance_at(self, point: Floats, evidence: Evidence) -> Relevance:
        errors = (evidence.one_out_errors() ** 2).sum(axis=0) * self.sample.votes
        if self.sample.has_labels:
            point = np.append(point[:2], SHRINKAGE_FOR_LABELS * point[2:])
        return Relevance(
            self.kernel_at(point), point[0] / LOG_10, self.determined, errors, evidence.loss + self.penalty(point)
        )

    def prior(self) -> Floats:
        """Each variable's precision."""
        precisions = np.zeros(self.groups.details.stop)
        precisions[self.groups.own] = self.width**-2
        precisions[self.groups.details] = DETAIL_WIDTH**-2
        return precisions

    def penalty(self, point: Floats) -> float:
        return float((self.prior() * point * point).sum()) / 2

    def next_point(self, point: Floats, quadratic: _Quadratic) -> Floats:
        """It also brings the width up to date."""
        lowest, highest = self.C_limits
        is_at_limit = point[0] >= highest if quadratic.gradient[0] < 0 else point[0] <= lowest
        for _ in range(WIDTH_ROUNDS):
            prior = self.prior()
            precisions = prior + self.damping
            precisions[0] += HELD_STILL * is_at_limit
            move, determined = quadratic.step(prior * point, precisions)
            own = self.groups.own
            variance = ((point + move)[own] ** 2).sum() / max(determined[own].sum(), 1)
            self.width = float(np.clip(np.sqrt(variance), NARROWEST, WIDEST))
        self.determined = float(determined[2:].sum())
        moved = point + move
        moved[0] = np.clip(moved[0], lowest, highest)
        return moved

    def path(self, progress: Progress) -> Iterator[Relevance]:
        """The start, and the point after each step that gained."""
        point = np.zeros(self.groups.details.stop)
        point[0] = np.clip(LOG_10 * self.start.log_C, *self.C_limits)
        evidence: Evidence | None = self.evidence_at(point)
        for trial in range(MOST_TRIALS):
            progress.show(trial / MOST_TRIALS, f"one gamma a feature, {trial} trials")
            if evidence is not None:
                yield self.relevance_at(point, evidence)
                trust = max(evidence.reliability(), LEAST_TRUST)
                loss, quadratic = evidence.loss, _Quadratic(evidence.slopes(self.kernel_at(point)), trust, self.groups)
                evidence = None  # before the next one takes memory

            moved = self.next_point(point, quadratic)
            penalty_rise = self.penalty(moved) - self.penalty(point)
            promised = -(quadratic.rise(moved - point) + penalty_rise)
            if 0 <= promised < LEAST_GAIN * len(self.targets):
                return
            with suppress(np.linalg.LinAlgError):
                evidence = self.evidence_at(moved)
            gained = -math.inf if evidence is None else trust * (loss - evidence.loss) - penalty_rise
            if gained > 0:
                point = moved
            else:
                evidence = None
            kept_promise = gained > max(promised, 0) / 4
            self.damping = (
                max(self.damping / DAMPING_STEP, LEAST_DAMPING) if kept_promise else self.damping * DAMPING_STEP
            )

    def learn(self, progress: Progress) -> Relevance:
        """The last point on the path whose leave-one-out error is not clearly above the least."""
        chosen, least, misses = self.start, np.inf * self.sample.votes, 0
        with suppress(np.linalg.LinAlgError):
            for found in self.path(progress):
                least = min(least, found.errors, key=np.sum)
                rises = found.errors - least
                misses += 1
                if rises.sum() <= CLEAR_RISE * np.sqrt((rises * rises).sum()):
                    chosen, misses = found, 0
                if misses == PATIENCE:
                    break
        return chosen


def learn_gammas(
    sample: Sample,
    starts: list[tuple[DistanceKernel, float]],
    bias: str,
    progress: Progress,
    groups: Indices | None = None,
) -> Relevance:
    """The likeliest that any of the `starts` leads to. They are kernels, each with its C as in a position."""
    targets = sample.normalized_targets(centred=bias == "free").values
    targets = targets[targets.any(axis=1)]  # a constant one is infinitely likely, whatever the kernel
    sample = replace(sample, X=dense(sample.X))
    parts = _Groups(np.arange(sample.X.shape[1]) if groups is None else groups)
    learners = [_Learner(sample, targets, bias, Relevance(*start, 0, None, math.inf), parts) for start in starts]
    if not len(targets):
        return learners[0].start
    return min((learner.learn(progress) for learner in learners), key=lambda found: found.loss)


def rows_to_learn_on(sample: Sample, features: int, most: int, budget: Budget, job: str) -> Sample:
    """For a gamma for each of so many features."""
    dense_bytes = BYTES_PER_VALUE * min(sample.size, most) * features
    budget = budget_for_matrices(sample, budget).less(dense_bytes, job, "Use fewer features, or raise max_memory.")
    return rows_that_fit(sample, budget, BYTES_PER_ENTRY, most)
