"""An SVM's probabilities: Platt's sigmoid for each pair of classes, and the coupling that joins the pairs.

Platt, "Probabilistic outputs for support vector machines" (1999). Wu, Lin and Weng, "Probability estimates for
multi-class classification by pairwise coupling", JMLR 5 (2004), whose second method this is.

The LS-SVMs' softmax in `_tuning/probabilities.py` is a weighted fit of all classes at once, on matrix products. This
fit has two unknowns, and runs for each of thousands of pairs inside SMO's threads, which cannot call Python.
"""
import numpy as np

from libc.math cimport exp, fabs, log, log1p, sqrt

from lssvm_fast._loops.runtime.arrays cimport doubles
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check

cdef enum:
    MOST_STEPS = 50  # Newton's method needs under ten
    MOST_HALVINGS = 30
    LEAST_SWEEPS = 100  # that the coupling may take
    ROWS_PER_TASK = 16

cdef double LEAST_GAIN = 1e-4  # in the summed log loss, whose sampling error is about 1
cdef double LEAST_SLOPE = 1e-6  # held-out outputs of a useless model lean the wrong way, and must not turn it round
cdef double DAMPING = 1e-12  # of the curvature, which is singular if all outputs are equal
# These two are LIBSVM's, so that an exported model gives the same probabilities there.
cdef double LEAST_CHANCE = 1e-7  # of a class within a pair
cdef double COUPLING_TOL = 0.005  # divided by the number of classes
cdef double PAIR_COST = 400  # multiply-adds of a matrix product that take as long as coupling one pair


cdef struct Tested:
    const double* outputs
    const double* signs
    Py_ssize_t count
    double mean, spread  # of the outputs
    double[2] targets  # for a negative row, and for a positive one


cdef struct Loss:  # with its gradient and its curvature, by the slope and the offset
    double value
    double by_slope, by_offset
    double slope_slope, slope_offset, offset_offset


cdef Loss loss_at(const Tested* rows, double slope, double offset) noexcept nogil:
    """Σ log(1 + exp z) − target · z, where z = slope · u + offset, and u is the standardised output."""
    cdef Loss loss = Loss(0, 0, 0, DAMPING, 0, DAMPING)
    cdef double u, z, small, chance, target, curvature
    cdef Py_ssize_t i
    for i in range(rows.count):
        u = (rows.outputs[i] - rows.mean) / rows.spread
        z = slope * u + offset
        small = exp(-fabs(z))
        chance = (1 if z > 0 else small) / (1 + small)
        target = rows.targets[rows.signs[i] > 0]
        curvature = chance * (1 - chance)
        loss.value += max(z, 0) + log1p(small) - target * z
        loss.by_slope += (chance - target) * u
        loss.by_offset += chance - target
        loss.slope_slope += curvature * u * u
        loss.slope_offset += curvature * u
        loss.offset_offset += curvature
    return loss


cdef Sigmoid fit_sigmoid(const double* outputs, const double* signs, Py_ssize_t count) noexcept nogil:
    """The least log loss, by Newton's method. A row is positive if its sign is."""
    cdef Tested rows
    cdef double positives = 0, total = 0, squares = 0
    cdef Py_ssize_t i
    for i in range(count):
        positives += signs[i] > 0
        total += outputs[i]
    rows.outputs = outputs
    rows.signs = signs
    rows.count = count
    rows.mean = total / count
    for i in range(count):
        squares += (outputs[i] - rows.mean) ** 2
    rows.spread = sqrt(squares / count) or 1
    # Platt's softened targets keep the slope finite where the classes do not overlap.
    rows.targets[0] = 1 / (count - positives + 2)
    rows.targets[1] = 1 - 1 / (positives + 2)

    cdef double prior_log_odds = log((positives + 1) / (count - positives + 1))
    cdef double slope = 0, offset = prior_log_odds, determinant, slope_step, offset_step
    cdef Loss loss = loss_at(&rows, slope, offset), moved
    for _ in range(MOST_STEPS):
        determinant = loss.slope_slope * loss.offset_offset - loss.slope_offset ** 2
        slope_step = (loss.slope_offset * loss.by_offset - loss.offset_offset * loss.by_slope) / determinant
        offset_step = (loss.slope_offset * loss.by_slope - loss.slope_slope * loss.by_offset) / determinant
        if not -(slope_step * loss.by_slope + offset_step * loss.by_offset) > LEAST_GAIN:
            break
        for _ in range(MOST_HALVINGS):
            moved = loss_at(&rows, slope + slope_step, offset + offset_step)
            if moved.value <= loss.value:
                slope += slope_step
                offset += offset_step
                loss = moved
                break
            slope_step /= 2
            offset_step /= 2
    if slope < LEAST_SLOPE:
        slope = LEAST_SLOPE
        offset = prior_log_odds
    return Sigmoid(A=-slope / rows.spread, B=slope * rows.mean / rows.spread - offset)


cdef struct Coupling:
    const double* chances  # of each pair's first class, with a line for each row of X
    double* probabilities
    double* scratch  # each worker's Q, and its Q p
    Py_ssize_t classes, rows


cdef inline double never_sure(double chance) noexcept nogil:
    return min(max(chance, LEAST_CHANCE), 1 - LEAST_CHANCE)


cdef void fill_quadratic(const double* chances, Py_ssize_t k, double* Q) noexcept nogil:
    """pᵀ Q p = Σ (r[j, i] p[i] − r[i, j] p[j])² over the pairs, where r[i, j] is the chance of i against j."""
    cdef Py_ssize_t i, j, pair = 0
    cdef double first, second
    for i in range(k):
        Q[i * k + i] = 0
    for i in range(k):
        for j in range(i + 1, k):
            first = never_sure(chances[pair])
            second = 1 - first
            Q[i * k + i] += second * second
            Q[j * k + j] += first * first
            Q[i * k + j] = Q[j * k + i] = -first * second
            pair += 1


cdef void minimize_quadratic(const double* Q, Py_ssize_t k, double* p, double* Qp) noexcept nogil:
    """Among p that sum to 1. At the least, each (Q p)[i] is pᵀ Q p. A step makes that so for one i, and rescales p."""
    cdef Py_ssize_t i, j
    cdef double pQp, worst, step, scale
    for i in range(k):
        p[i] = 1.0 / k
    for _ in range(max(k, <Py_ssize_t>LEAST_SWEEPS)):
        pQp = worst = 0
        for i in range(k):
            Qp[i] = 0
        for i in range(k):
            for j in range(k):
                Qp[j] += p[i] * Q[i * k + j]
        for i in range(k):
            pQp += p[i] * Qp[i]
        for i in range(k):
            worst = max(worst, fabs(Qp[i] - pQp))
        if worst < COUPLING_TOL / k:
            return
        for i in range(k):
            step = (pQp - Qp[i]) / Q[i * k + i]
            scale = 1 / (1 + step)
            p[i] += step
            pQp = (pQp + step * (step * Q[i * k + i] + 2 * Qp[i])) * scale * scale
            for j in range(k):
                Qp[j] = (Qp[j] + step * Q[i * k + j]) * scale
                p[j] *= scale


cdef int couple_rows(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Coupling* job = <Coupling*>data
    cdef Py_ssize_t row, k = job.classes, pairs = k * (k - 1) // 2
    cdef double* Q = job.scratch + worker * (k + 1) * k
    cdef double* p
    for row in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, job.rows)):
        p = job.probabilities + row * k
        if k == 2:
            p[0] = never_sure(job.chances[row])
            p[1] = 1 - p[0]
        else:
            fill_quadratic(job.chances + row * pairs, k, Q)
            minimize_quadratic(Q, k, p, Q + k * k)
    return OK


def couple_pairs(chances, Py_ssize_t classes):
    """Each row's probability of each class, from its probability of the first class in each pair."""
    cdef Py_ssize_t rows = len(chances), tasks = (rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK
    cdef int workers = min(workers_for(PAIR_COST * chances.size), max(tasks, 1))
    probabilities, scratch = np.empty((rows, classes)), np.empty((workers, classes + 1, classes))
    cdef Coupling job = Coupling(doubles(chances, rows * (classes * (classes - 1) // 2)),
                                 doubles(probabilities, probabilities.size), doubles(scratch, scratch.size),
                                 classes, rows)
    with nogil:
        check(run_tasks(couple_rows, &job, tasks, workers))
    return probabilities
