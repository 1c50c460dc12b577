"""Passes over the frames, a batch at a time on every core, so memory does not grow with them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mbpot import ranks
from mbpot.arrays import Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.engine.design import BATCH_ATOMS, Design
from mbpot.engine.threads import in_parallel, serial_blas, thread_count
from mbpot.fit.problem.problem import Problem, Rows

Advance = Callable[[float], None]  # hears which share of a pass is done
BATCHES_PER_THREAD = 6  # under way at a time: enough to even out their sizes


def _batches(problem: Problem) -> list[Ints]:
    """Frame indices in batches of about BATCH_ATOMS atoms, each within one fold."""
    batches = []
    for fold in range(problem.fold_count):
        members = np.flatnonzero(problem.folds == fold)
        sizes = np.array([len(problem.frames[k]) for k in members.tolist()], int)
        batch = (np.cumsum(sizes) - sizes) // BATCH_ATOMS
        batches += np.split(members, 1 + np.flatnonzero(np.diff(batch))) if len(members) else []
    return batches


def stream[Result](
    problem: Problem, basis: Basis, work: Callable[[Rows], Result], advance: Advance | None
) -> Iterator[list[tuple[int, Result]]]:
    """(fold, work(rows)) for this rank's batches, a few at a time."""
    design = Design(basis)
    batches = ranks.my_share(_batches(problem))
    step = BATCHES_PER_THREAD * thread_count()
    for first in range(0, len(batches), step):
        group = batches[first : first + step]
        yield in_parallel(lambda b: (problem.folds[b[0]], work(problem.rows(design, b))), group)
        if advance:
            advance((first + len(group)) / len(batches))


def _weighted(problem: Problem, rows: Rows) -> Floats:
    scale = np.sqrt(problem.weights[rows.frame, rows.kind])
    if np.count_nonzero(scale) < 0.8 * len(scale):  # then a copy without the rest pays
        return rows.matrix[:, scale > 0] * scale[scale > 0]
    return np.multiply(rows.matrix, scale, out=rows.matrix)


def weighted_rows(problem: Problem, basis: Basis) -> tuple[Floats, Ints]:
    """The whole matrix (elements + functions + 1, labels), and each label's fold, on every rank."""
    design, batches = Design(basis), _batches(problem)
    parts = in_parallel(lambda batch: _weighted(problem, problem.rows(design, batch)), batches)
    folds = np.repeat([problem.folds[batch[0]] for batch in batches], [p.shape[1] for p in parts])
    return np.hstack(parts), folds


@serial_blas()
def normal_equations(problem: Problem, basis: Basis, advance: Advance | None = None) -> Floats:
    """(folds, n, n) Gram matrices of the weighted rows, n = elements + functions + 1."""

    size = len(basis.numbers) + len(basis) + 1
    grams = np.zeros((problem.fold_count, size, size))
    # Threads share the lower triangle by strips, tall enough for BLAS to run at full speed.
    # Each entry is summed in one fixed order.
    height = int(np.clip(size // 6, 48, 400))
    strips = [slice(max(stop - height, 0), stop) for stop in range(size, 0, -height)]

    def add(strip: slice) -> None:
        for fold, matrix in group:
            rows = matrix[strip]
            grams[fold, strip, strip] += rows @ rows.T
            grams[fold, strip, : strip.start] += rows @ matrix[: strip.start].T

    def mirror(strip: slice) -> None:
        grams[:, : strip.start, strip] = grams[:, strip, : strip.start].transpose(0, 2, 1)

    for group in stream(problem, basis, partial(_weighted, problem), advance):
        in_parallel(add, strips)
        group.clear()
    for gram in grams:
        ranks.add_up(gram)
    in_parallel(mirror, strips)
    return grams
