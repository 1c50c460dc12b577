"""A small first fit, which weighs the labels and checks the stresses against the forces."""

from dataclasses import replace

import numpy as np

from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.errors import InputError
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.weights import FIRST_BALANCE, given_balance, reweighed
from mbpot.fit.progress import Progress
from mbpot.fit.settings import Settings
from mbpot.fit.solve.cross_validation import held_out_residuals
from mbpot.fit.solve.ridge import FIRST_PENALTY, ridge_of
from mbpot.scoring.counts import FORCES, STRESS
from mbpot.scoring.residuals import Residuals


def cross_validate(problem: Problem, basis: Basis, penalty: float | None = None) -> Residuals:
    ridge = ridge_of(problem, basis)
    solution = ridge.fit(range(len(basis)), penalty or FIRST_PENALTY, tune=penalty is None)
    return held_out_residuals(problem, basis, solution.held_out)


def weigh(
    plain: Problem, trust: Floats, basis: Basis, settings: Settings, progress: Progress
) -> tuple[Problem, Floats]:
    """The weighted problem and its balance (3,), from two fits of `basis` unless all is given."""
    weights = plain.weights * trust[:, None] * given_balance(settings, FIRST_BALANCE)
    given = given_balance(settings, np.full(3, np.nan))
    is_checked = weights[:, FORCES].any() and weights[:, STRESS].any()
    if not (is_checked or settings.robust or np.isnan(given[weights.any(axis=0)]).any()):
        return replace(plain, weights=weights), np.nan_to_num(given)
    if is_checked:
        weights[:, STRESS] = 0
    errors = cross_validate(replace(plain, weights=weights), basis)
    if is_checked and (complaint := _complaint_about_stresses(plain, trust, errors)):
        if settings.data.checks:
            raise InputError(f"{complaint}. If the data is right, give --no-checks")
        progress.say(f"warning: {complaint}")
    problem, _ = reweighed(plain, errors, settings)
    return reweighed(plain, cross_validate(problem, basis), settings)


def _complaint_about_stresses(plain: Problem, trust: Floats, errors: Residuals) -> str:
    """Compare the stresses with those that a fit to the other labels predicts."""
    sizes = np.array(
        [
            0 if f.stress is None else (f.stress @ f.stress) * (f.volume / len(f)) ** 2
            for f in plain.frames
        ]
    )
    sizes *= (trust > 0.5) * (plain.weights[:, STRESS] > 0)
    telling = np.flatnonzero(sizes > np.quantile(np.append(sizes[sizes > 0], 0), 0.75))
    if len(telling) < 8:
        return ""
    # |error| / |label| is near 0 if they agree, and near 2 if the label has the other sign.
    ratio = np.sqrt(errors.squared[telling, STRESS] / sizes[telling])
    if np.mean(abs(ratio - 2) < 0.4) > 0.6:
        return (
            "the stresses have the opposite sign to what the energies and forces imply: say "
            "what positive values mean with --stress-sign tension or compression"
        )
    if np.mean(abs(ratio - 1) < 0.03) > 0.8:
        return (
            "the stresses are far larger than the energies and forces imply: "
            "give their unit with --stress-unit"
        )
    return ""
