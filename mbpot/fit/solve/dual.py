"""Ridge regression in its dual form, for fits with fewer labels than functions.

The work grows with the square of the labels, and only linearly with the functions.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_solve

from mbpot.arrays import Bools, Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.engine.threads import in_parallel
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.normal_equations import weighted_rows
from mbpot.fit.solve.ridge import JITTER, Ridge, Solution, ridge_of, tuned


class DualRidge:
    """Fits any subset of a pool, as `Ridge.fit` does."""

    def __init__(self, problem: Problem, basis: Basis) -> None:
        self.basis, self._norm, self._count = basis, problem.norm, len(basis.numbers)
        rows, self._folds = weighted_rows(problem, basis)
        self._fold_count, lengths = problem.fold_count, np.linalg.norm(rows[:-1], axis=1)
        self._scale = 1 / np.where(lengths > 0, lengths, 1)
        # In these units every function has the same penalty.
        self._scale[self._count :] /= np.sqrt(
            self._norm.stiffness(basis, self._scale)[self._count :]
        )
        self._rows, self._target = rows[:-1] * self._scale[:, None], rows[-1]

    def fit(self, chosen: Sequence[int] | Ints, penalty: float, tune: bool = True) -> Solution:
        columns = np.append(np.arange(self._count), self._count + np.array(chosen, int))
        counts, functions = np.split(self._rows[columns], [self._count])
        # What the free one-body energies absorb would only drown the rest in rounding errors.
        absorbed = np.linalg.lstsq(counts.T, functions.T)[0]
        functions -= absorbed.T @ counts
        kernel = functions.T @ functions

        def solve(seen: Bools, penalty: float) -> Floats:
            root = np.linalg.cholesky(kernel[seen][:, seen] / penalty + np.eye(seen.sum()))
            known = np.vstack([counts[:, seen], self._target[seen]])
            solved, duals = cho_solve((root, True), known.T, check_finite=False), 0.0 * seen
            normal = known[:-1] @ solved
            free = np.linalg.solve(normal[:, :-1] + JITTER * np.eye(len(counts)), normal[:, -1])
            duals[seen] = (solved[:, -1] - solved[:, :-1] @ free) / penalty
            return np.append(free, duals @ functions.T)

        def validate(penalty: float) -> tuple[float, Floats]:
            folds = range(self._fold_count)
            held_out = np.array(in_parallel(lambda k: solve(self._folds != k, penalty), folds))
            predicted = held_out[:, : self._count] @ counts + held_out[:, self._count :] @ functions
            errors = predicted[self._folds, np.arange(len(self._folds))] - self._target
            return float(errors @ errors), held_out

        penalty, loss, held_out = tuned(validate, penalty, self._norm, tune)
        solutions = np.vstack([solve(self._folds >= 0, penalty), held_out])
        solutions[:, : self._count] -= solutions[:, self._count :] @ absorbed.T
        solutions *= self._scale[columns]
        return Solution(penalty, loss, solutions[0], solutions[1:])


def quicker_ridge(problem: Problem, basis: Basis) -> Ridge | DualRidge:
    """The form with the smaller matrices. Only the primal one has a penalty for contrasts."""
    is_dual = problem.label_count < len(basis) and not problem.contrast_penalty
    return DualRidge(problem, basis) if is_dual else ridge_of(problem, basis)
