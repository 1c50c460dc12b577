"""What each label weighs: the balance of energies, forces and stresses, and extreme frames."""

from dataclasses import replace

import numpy as np

from mbpot.arrays import Floats
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.survey import typical
from mbpot.fit.settings import Settings
from mbpot.scoring.counts import ENERGY, FORCES, KINDS, STRESS, label_counts
from mbpot.scoring.residuals import Residuals

# The balance minimises the product of the cross-validated losses raised to these powers.
SHARES = np.array([0.16, 1.0, 0.05])
NEGLIGIBLE = np.array([2e-4, 4e-3, 2e-3])  # eV/atom and eV/Å: about how far DFT is converged
FIRST_BALANCE = np.array([3e3, 1.0, 3.0])  # about what the mlearn sets end with
# A first fit that cannot follow the energies would all but drop them, though they cost little.
LOWEST_BALANCE = np.array([2e3, 1e-4, 3e-4])
HIGHEST_BALANCE = 1e4 * FIRST_BALANCE  # for labels that the first fit meets exactly
# Where a frame's weight starts to fall, in typical errors. An energy or a stress is a mean over
# few numbers, so it scatters more by chance.
SOFT = np.array([6.0, 1.5, 6.0])
HARD = 10 / 3  # times as far out, the weight falls faster


def overall_error(errors: Residuals, weights: Floats) -> float:
    """The weighted mean absolute errors of the three kinds, as one geometric mean."""
    counted = np.sqrt(weights)
    labels, totals = (counted * errors.counts).sum(axis=0), (counted * errors.absolute).sum(axis=0)
    has = labels > 0
    means = np.hypot(totals[has] / labels[has], NEGLIGIBLE[has])
    return float(np.exp(np.average(np.log(means), weights=SHARES[has])))


def negligible_loss(problem: Problem) -> float:
    return float(np.sum(problem.weights * label_counts(problem.frames) * NEGLIGIBLE**2))


def given_balance(settings: Settings, otherwise: Floats = FIRST_BALANCE) -> Floats:
    return np.where(np.isnan(settings.balance), otherwise, settings.balance)


def balanced(plain: Problem, balance: Floats) -> Problem:
    balance = balance * plain.weights.any(axis=0)
    return replace(plain, weights=plain.weights * balance, balance=tuple(balance.tolist()))


def reweighed(plain: Problem, errors: Residuals) -> Problem:
    """The problem with weights that suit a model's cross-validated errors.

    A frame's weight is flat for ordinary errors, falls as 1/error beyond them, which aims at the
    mean absolute error, and as 1/error² for extreme ones, which bounds their share of the loss.
    """
    settings, weights, squared = plain.settings, plain.weights.copy(), errors.squared
    for kind in KINDS if settings.robust else ():
        error = np.sqrt(squared[:, kind] / np.maximum(errors.counts[:, kind], 1))
        error /= typical(error, errors.counts[:, kind] * (weights[:, kind] > 0))
        weights[:, kind] /= np.hypot(1, error / SOFT[kind]) * np.hypot(1, error / SOFT[kind] / HARD)
    # The user's heavier frames count as ordinary ones, or the balance would cancel their weight.
    given = np.array([np.multiply(frame.weight, frame.label_weights) for frame in plain.frames])
    usual = np.maximum(np.median(given, axis=0), 1)
    losses = np.maximum((usual / np.maximum(given, usual) * weights * squared).sum(axis=0), 1e-30)
    # Each kind gets its share of the loss, measured against the forces if there are any.
    anchor = next(kind for kind in (FORCES, ENERGY, STRESS) if weights[:, kind].any())
    balance = SHARES / losses
    balance *= given_balance(settings)[anchor] / balance[anchor]
    balance = np.clip(balance, LOWEST_BALANCE * (settings.force_weight or 1), HIGHEST_BALANCE)
    return balanced(replace(plain, weights=weights), given_balance(settings, balance))
