"""Ridge regression in its dual form, for fits with fewer labels than functions.

The work grows with the square of the labels, and only linearly with the functions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve

from mbpot.arrays import Bools, Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.engine.threads import in_parallel
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.normal_equations import weighted_rows
from mbpot.fit.solve.penalties import stiffness
from mbpot.fit.solve.ridge import JITTER, Ridge, Solution, ridge_of, tuned


@dataclass(frozen=True, eq=False)
class DualRidge:
    """`subset` and `fit` are those of a `Ridge`."""

    problem: Problem
    rows: Floats  # (elements + functions, labels), scaled so that all functions have one penalty
    scale: Floats  # (elements + functions,)
    target: Floats  # (labels,)
    folds: Ints  # (labels,)

    def subset(self, chosen: Sequence[int] | Ints) -> DualRidge:
        elements = len(self.problem.numbers)
        kept = np.append(np.arange(elements), elements + np.array(chosen, int))
        return replace(self, rows=self.rows[kept], scale=self.scale[kept])

    def fit(self, penalty: float, tune: bool = False) -> Solution:
        elements, folds = len(self.problem.numbers), range(self.problem.fold_count)
        counts, functions = np.split(self.rows, [elements])
        # What the free one-body energies absorb would only drown the rest in rounding errors.
        absorbed = np.linalg.lstsq(counts.T, functions.T)[0]
        functions = functions - absorbed.T @ counts
        kernel = functions.T @ functions

        def solve(seen: Bools, penalty: float) -> Floats:
            root = np.linalg.cholesky(kernel[seen][:, seen] / penalty + np.eye(seen.sum()))
            known = np.vstack([counts[:, seen], self.target[seen]])
            solved, duals = cho_solve((root, True), known.T, check_finite=False), 0.0 * seen
            normal = known[:-1] @ solved
            free = np.linalg.solve(normal[:, :-1] + JITTER * np.eye(elements), normal[:, -1])
            duals[seen] = (solved[:, -1] - solved[:, :-1] @ free) / penalty
            return np.append(free, duals @ functions.T)

        def validate(penalty: float) -> tuple[float, Floats]:
            held_out = np.array(in_parallel(lambda k: solve(self.folds != k, penalty), folds))
            predicted = held_out[:, :elements] @ counts + held_out[:, elements:] @ functions
            errors = predicted[self.folds, np.arange(len(self.folds))] - self.target
            return float(errors @ errors), held_out

        penalty, loss, held_out = tuned(validate, penalty, self.problem.settings, tune)
        solutions = np.vstack([solve(self.folds >= 0, penalty), held_out])
        solutions[:, :elements] -= solutions[:, elements:] @ absorbed.T
        solutions *= self.scale
        return Solution(penalty, loss, solutions[0], solutions[1:])


def dual_ridge_of(problem: Problem, basis: Basis) -> DualRidge:
    rows, folds = weighted_rows(problem, basis)
    lengths, functions = np.linalg.norm(rows[:-1], axis=1), slice(len(basis.numbers), None)
    scale = 1 / np.where(lengths > 0, lengths, 1)
    scale[functions] /= np.sqrt(stiffness(problem.settings, basis, scale)[functions])
    return DualRidge(problem, rows[:-1] * scale[:, None], scale, rows[-1], folds)


def quicker_ridge(problem: Problem, basis: Basis) -> Ridge | DualRidge:
    """The form with the smaller matrices. Only the primal one has a penalty for contrasts."""
    is_dual = problem.label_count < len(basis) and not problem.contrast_penalty
    return dual_ridge_of(problem, basis) if is_dual else ridge_of(problem, basis)
