"""Frames with the guide's labels, and what they weigh beside the real ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mbpot import ranks
from mbpot.data.frame import Frame
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.ridge import Ridge, Solution
from mbpot.scoring.counts import ENERGY, composition, label_counts

WEIGHTS = 10.0 ** np.arange(-11, -2.9, 0.25)  # of a stand-in frame, as a share of the loss


def admit(
    problem: Problem, ridge: Ridge, frames: Sequence[Frame], solution: Solution, most: float
) -> Solution:
    """Add `frames` to `ridge.total`, at the largest weight that keeps the loss below `most`."""
    gram = solution.loss * ridge.gram_of(stand_in_problem(problem, frames))
    before, weight = ridge.total.copy(), 0.0
    low, high = -1, len(WEIGHTS)
    while high - low > 1:
        middle = (low + high) // 2
        ridge.total[:] = before + WEIGHTS[middle] * gram
        trial = ranks.agreed(ridge.fit(solution.penalty))
        if trial.loss <= most and trial.penalty == solution.penalty:
            low, weight, solution = middle, WEIGHTS[middle], trial
        else:
            high = middle
    ridge.total[:] = before + weight * gram
    return solution


def stand_in_problem(problem: Problem, frames: Sequence[Frame]) -> Problem:
    """Each label weighs by its relative error, so the harshest frames do not drown the rest."""
    sizes = np.array([len(frame) for frame in frames])
    counts = label_counts(frames)
    energies = (
        np.array([f.energy or 0.0 for f in frames])
        - composition(frames, problem.numbers) @ problem.one_body
    )
    energies = abs(energies / sizes) * (counts[:, ENERGY] > 0)
    forces = np.array(
        [np.sqrt(np.mean(np.square(0 if f.forces is None else f.forces))) for f in frames]
    )
    scales = np.column_stack(
        [0.3 + 0.3 * energies, 1 + 0.3 * energies + 0.5 * forces, 1 + 2 * energies]
    )
    weights = (counts > 0) / scales**2 / np.maximum(counts, 1)
    return replace(
        problem, frames=frames, folds=np.zeros(len(frames), int), fold_count=1, weights=weights
    )
