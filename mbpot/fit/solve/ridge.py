"""Tikhonov least squares, cross-validated from one Gram matrix for each fold.

Columns are scaled to unit length. `penalties.py` has the penalty, which spares the one-body energies.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.sparse.linalg import LinearOperator, eigsh

from mbpot.arrays import Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.engine.threads import in_parallel
from mbpot.errors import InputError
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.normal_equations import Advance, normal_equations
from mbpot.fit.solve.penalties import ROUGHNESS, Norm

FIRST_PENALTY = ROUGHNESS.penalties[1]
PENALTY_STEP = 10**0.5
JITTER = 1e-11  # keeps the one-body energies defined when all frames have one composition


class Solution(NamedTuple):
    """`whole` and each row of `held_out` list the one-body corrections, then the coefficients."""

    penalty: float
    loss: float  # cross-validated
    whole: Floats  # (elements + functions,) from all frames
    held_out: Floats  # (folds, elements + functions), each from the other folds


class Ridge:
    """The normal equations of a pool of functions, from which any subset can be fitted."""

    def __init__(
        self, basis: Basis, grams: Floats, contrast_penalty: float = 0.0, norm: Norm = ROUGHNESS
    ) -> None:
        """Takes `grams` over, and scales them in place."""
        self.basis, self.grams, self.contrast_penalty = basis, grams, contrast_penalty
        self.elements = len(basis.numbers)
        norms = np.sqrt(np.einsum("fii->i", grams))
        self.scale = 1 / np.where(norms > 0, norms, 1)
        self.scale[-1] = 1
        grams *= self.scale
        grams *= self.scale[:, None]
        self.total = grams.sum(axis=0)
        self.norm, self.stiffness = norm, norm.stiffness(basis, self.scale[:-1])
        contrasts = [f.element_degree > 0 for f in basis.functions]
        self._is_contrast = np.array([False] * self.elements + contrasts)

    def gram_of(self, problem: Problem) -> Floats:
        """The Gram matrix of further frames, scaled so that it can be added to `total`."""
        return normal_equations(problem, self.basis).sum(axis=0) * np.outer(self.scale, self.scale)

    def columns(self, chosen: Sequence[int] | Ints) -> Ints:
        return np.concatenate([np.arange(self.elements), self.elements + np.array(chosen, int)])

    def diagonal(self, penalty: float) -> Floats:
        penalties = np.maximum(penalty, self.contrast_penalty * self._is_contrast)
        return penalties * self.stiffness + JITTER * (self.stiffness == 0)

    def fit(self, chosen: Sequence[int] | Ints, penalty: float, tune: bool = True) -> Solution:
        """Fit the `chosen` functions. With `tune`, walk downhill from `penalty` to the best."""
        columns = self.columns(chosen)
        folds = in_parallel(lambda gram: _block(gram, np.append(columns, -1)), self.grams)
        total = _block(self.total, np.append(columns, -1))

        def solve(gram: Floats, penalty: float) -> Floats:
            matrix = gram[:-1, :-1].copy()
            matrix.flat[:: len(matrix) + 1] += self.diagonal(penalty)[columns]
            root = np.linalg.cholesky(matrix.T)  # NumPy's, which lets other threads run
            return cho_solve((root.T, False), gram[-1, :-1], check_finite=False)

        def validate(penalty: float) -> tuple[float, Floats]:
            held_out = np.array(in_parallel(lambda gram: solve(total - gram, penalty), folds))
            errors = np.column_stack([held_out, -np.ones(len(folds))])
            loss = sum(e @ gram @ e for e, gram in zip(errors, folds, strict=True))
            return max(float(loss), 1e-14 * total[-1, -1], 1e-300), held_out

        penalty, loss, held_out = tuned(validate, penalty, self.norm, tune)
        scale = self.scale[columns]
        return Solution(penalty, loss, scale * solve(total, penalty), scale * held_out)

    def root(self, penalty: float) -> Floats:
        """The lower Cholesky factor of the whole pool's penalised normal matrix."""
        return np.linalg.cholesky(self.total[:-1, :-1] + np.diag(self.diagonal(penalty)))

    def condition(self, penalty: float) -> float:
        """λmax / λmin of the penalised normal matrix (thesis 2.3), to two digits.

        It is that of the functions, once the one-body energies are solved for.
        """
        root = self.root(penalty)[self.elements :, self.elements :].T.copy("F")
        if len(root) < 2:
            return 1.0
        ends = [
            eigsh(LinearOperator(root.shape, own), 1, v0=np.ones(len(root)), tol=1e-3)[0][0]
            for own in (
                lambda x: root.T @ (root @ x),
                lambda x: cho_solve((root, False), x, False, False),
            )
        ]
        return float(f"{ends[0] * ends[1]:.1e}")


def tuned(
    validate: Callable[[float], tuple[float, Floats]], penalty: float, norm: Norm, tune: bool
) -> tuple[float, float, Floats]:
    """A penalty with what `validate` gives for it. With `tune`, walk downhill to the best."""
    lowest, _, highest = norm.penalties

    def attempt(penalty: float) -> tuple[float, float, Floats]:
        try:
            return penalty, *validate(penalty)
        except np.linalg.LinAlgError:  # too small a penalty for the rounding errors
            if penalty > highest:
                raise InputError(
                    "the fit overflows: the labels or weights are absurd, or the degree is too "
                    "high for these polynomials"
                ) from None
            return attempt(penalty * PENALTY_STEP**2)

    best = attempt(penalty)
    # A smaller penalty must earn its place: a larger one is the safer away from the data,
    # and functions that were selected on these folds make the small ones look too good.
    for factor, gain in ((PENALTY_STEP, 1.006), (1 / PENALTY_STEP, 0.99)) if tune else ():
        while lowest <= best[0] * factor <= highest:
            trial = attempt(best[0] * factor)
            if trial[1] > gain * best[1] or (factor < 1 and trial[0] >= best[0]):
                break
            best = trial
        if best[0] != penalty:
            break
    return best


def ridge_of(problem: Problem, basis: Basis, advance: Advance | None = None) -> Ridge:
    return Ridge(
        basis, normal_equations(problem, basis, advance), problem.contrast_penalty, problem.norm
    )


def _block(matrix: Floats, indices: Ints) -> Floats:
    return matrix.take(indices, axis=0).take(indices, axis=1)
