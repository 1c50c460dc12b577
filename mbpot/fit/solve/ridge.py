"""Tikhonov least squares, cross-validated from one Gram matrix for each fold."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from mbpot.arrays import Bools, Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.engine.threads import in_parallel
from mbpot.errors import InputError
from mbpot.fit.problem.problem import Problem
from mbpot.fit.settings import Settings
from mbpot.fit.solve.normal_equations import Advance, normal_equations
from mbpot.fit.solve.penalties import penalty_range, stiffness

PENALTY_STEP = 10**0.5  # the loss is flat over a smaller one
# What a step may multiply the loss by. A larger penalty is the safer away from the data, and
# functions that were selected on these folds make the small ones look too good.
UP, DOWN = 1.006, 0.99
ALLOWANCE = 0.04  # the share by which synthetic frames may raise the data's loss: 2% in errors
STRIDES = [1, 2, 4, 8] + [16] * 10  # in the search for their weight, which may be many decades off
JITTER = 1e-11  # keeps the one-body energies defined when all frames have one composition


class Solution(NamedTuple):
    """`whole` and each row of `held_out` list the one-body corrections, then the coefficients."""

    penalty: float
    loss: float  # cross-validated
    whole: Floats  # (elements + functions,) from all frames
    held_out: Floats  # (folds, elements + functions), each from the other folds
    factors: Sequence[Floats] = ()  # from `Ridge.solve`, for `whole` and then for each fold


@dataclass(frozen=True, eq=False)
class Ridge:
    """The normal equations of a basis, with n = elements + functions + 1 for the target."""

    settings: Settings
    basis: Basis
    grams: Floats  # (folds, n, n) of columns scaled to unit length
    total: Floats  # (n, n) their sum, and whatever else no fold leaves out
    scale: Floats  # (n,)
    stiffness: Floats  # (n - 1,)
    contrast_penalty: float
    centre: Floats  # (n - 1,) the scaled solution that the penalty draws towards

    def columns(self, chosen: Sequence[int] | Ints) -> Ints:
        """Those of the one-body energies, and of the `chosen` functions."""
        elements = len(self.basis.numbers)
        return np.concatenate([np.arange(elements), elements + np.array(chosen, int)])

    def subset(self, chosen: Sequence[int] | Ints) -> Ridge:
        kept = np.append(self.columns(chosen), -1)
        grams = np.empty((len(self.grams), len(kept), len(kept)))
        in_parallel(
            lambda k: self.grams[k][kept].take(kept, 1, grams[k], "wrap"), range(len(grams))
        )
        return replace(
            self,
            basis=self.basis.with_functions(self.basis.functions[k] for k in chosen),
            grams=grams,
            total=self.total[kept].take(kept, 1),
            scale=self.scale[kept],
            stiffness=self.stiffness[kept[:-1]],
            centre=self.centre[kept[:-1]],
        )

    def gram_of(self, problem: Problem) -> Floats:
        """The Gram matrix of further frames, scaled so that it can be added to `total`."""
        return normal_equations(problem, self.basis).sum(axis=0) * np.outer(self.scale, self.scale)

    @cached_property
    def _is_contrast(self) -> Bools:
        return (
            np.array(
                [0] * len(self.basis.numbers) + [f.element_degree for f in self.basis.functions]
            )
            > 0
        )

    def diagonal(self, penalty: float) -> Floats:
        """What the penalty adds to the normal matrix. It spares the one-body energies."""
        penalties = np.maximum(penalty, self.contrast_penalty * self._is_contrast)
        return penalties * self.stiffness + JITTER * (self.stiffness == 0)

    def solve(self, gram: Floats, penalty: float) -> tuple[Floats, Floats]:
        """The scaled solution for `gram`, and the upper Cholesky factor of its normal matrix."""
        matrix, diagonal = gram[:-1, :-1].copy(), self.diagonal(penalty)
        matrix.flat[:: len(matrix) + 1] += diagonal
        factor = np.linalg.cholesky(matrix.T).T  # NumPy's, which lets other threads run
        target = gram[-1, :-1] + diagonal * self.centre
        return cho_solve((factor, False), target, check_finite=False), factor

    def loss(self, scaled: Floats, penalty: float) -> float:
        """With the penalty, and no less than its rounding errors."""
        loss = misfit(self.total, scaled) + float(
            (scaled - self.centre) ** 2 @ self.diagonal(penalty)
        )
        return max(loss, 1e-12 * self.total[-1, -1], 1e-300)

    def admit(
        self, gram: Floats, penalty: float, allowance: float, guess: float = 0.0
    ) -> tuple[float, Floats]:
        """The largest weight at which `gram` raises the penalised loss by at most the share
        `allowance`, and the scaled solution with it.

        Weights are 10^(level / 4), so that rounding errors do not change the outcome.
        """
        best, factor = self.solve(self.total, penalty)
        free, allowed = best, allowance * self.loss(best, penalty)
        level, low, high = np.rint(4 * np.log10(guess or allowed / 1e4)), -np.inf, np.inf
        for stride in STRIDES:
            ratio = np.inf
            with suppress(np.linalg.LinAlgError):
                trial = self.solve(self.total + 10 ** (level / 4) * gram, penalty)[0]
                ratio = np.sum((factor @ (trial - free)) ** 2) / allowed
            low, high, best = (level, high, trial) if ratio <= 1 else (low, level, best)
            if high - low <= 1:
                break
            level = (
                (low + high) // 2 if high - low < np.inf else level + stride * np.sign(1 - ratio)
            )
        return float(10 ** (low / 4)), best

    def fit(self, penalty: float, tune: bool = False) -> Solution:
        def validate(penalty: float) -> tuple[float, list[tuple[Floats, Floats]]]:
            solved = in_parallel(lambda gram: self.solve(self.total - gram, penalty), self.grams)
            loss = sum(misfit(gram, x) for gram, (x, _) in zip(self.grams, solved, strict=True))
            return max(loss, 1e-14 * self.total[-1, -1], 1e-300), solved  # above rounding errors

        penalty, loss, solved = tuned(validate, penalty, self.settings, tune)
        scaled, factors = zip(self.solve(self.total, penalty), *solved, strict=True)
        solutions = self.scale[:-1] * scaled
        return Solution(penalty, loss, solutions[0], solutions[1:], factors)


def misfit(gram: Floats, scaled: Floats) -> float:
    """The weighted sum of squared errors of a scaled solution, on the rows behind `gram`."""
    residual = np.append(scaled, -1)
    return float(residual @ gram @ residual)


def ridge_of(problem: Problem, basis: Basis, advance: Advance | None = None) -> Ridge:
    if not problem.earlier:
        return ridge_from(problem, basis, normal_equations(problem, basis, advance))
    replay = normal_equations(problem.replay_frames(), basis, advance).sum(axis=0)
    return ridge_from(problem, basis, normal_equations(problem.new_frames(), basis), replay)


def ridge_from(
    problem: Problem, basis: Basis, grams: Floats, replay: Floats | None = None
) -> Ridge:
    """It scales `grams` in place. No fold leaves out the Gram matrix of the `replay` frames.

    The penalty on an earlier model is on its change, so what no frame fixes stays as it was.
    """
    settings = problem.settings
    lengths = np.sqrt(np.einsum("fii->i", grams) + (0 if replay is None else replay.diagonal()))
    scale = np.append(1 / np.where(lengths > 0, lengths, 1)[:-1], 1)
    grams *= scale
    grams *= scale[:, None]
    penalties = stiffness(settings, basis, scale[:-1]), problem.contrast_penalty
    total, centre = grams.sum(axis=0), np.zeros(len(scale) - 1)
    if (old := problem.earlier) and replay is not None:
        total += replay * np.outer(scale, scale)
        corrections = (old.model.one_body - problem.one_body) * ~problem.is_fixed
        centre = np.append(corrections, old.model.coefficients) / scale[:-1]
    return Ridge(settings, basis, grams, total, scale, *penalties, centre)


def factor_of(ridge: Ridge, penalty: float) -> Floats:
    """The upper Cholesky factor of the normal matrix, at a larger penalty if rounding needs it."""
    return tuned(lambda p: (0, ridge.solve(ridge.total, p)[1]), penalty, ridge.settings, False)[2]


def tuned[Fit](
    validate: Callable[[float], tuple[float, Fit]], penalty: float, settings: Settings, tune: bool
) -> tuple[float, float, Fit]:
    """A penalty, with the loss and the fit that `validate` gives for it.

    With `tune`, walk downhill to the best penalty, unless the settings name one.
    """
    lowest, _, highest = penalty_range(settings)

    def attempt(penalty: float) -> tuple[float, float, Fit]:
        try:
            return penalty, *validate(penalty)
        except np.linalg.LinAlgError:  # too small a penalty for the rounding errors
            if penalty > highest:
                raise InputError(
                    "the fit overflows: the labels or weights are absurd, or the degree is too "
                    "high for these polynomials"
                ) from None
            return attempt(penalty * PENALTY_STEP**2)

    best, steps = attempt(penalty), ((PENALTY_STEP, UP), (1 / PENALTY_STEP, DOWN))
    for factor, gain in steps if tune and settings.penalty is None else ():
        while lowest <= best[0] * factor <= highest:
            trial = attempt(best[0] * factor)
            if trial[1] > gain * best[1] or (factor < 1 and trial[0] >= best[0]):
                break
            best = trial
        if best[0] != penalty:
            break
    return best
