"""What each label weighs: the balance of energies, forces and stresses, and extreme frames."""

from dataclasses import replace

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.fit.problem.problem import Problem
from mbpot.fit.settings import Settings
from mbpot.scoring.counts import ENERGY, FORCES, KINDS, STRESS
from mbpot.scoring.residuals import Residuals

# The balance minimises the product of the cross-validated losses raised to these powers.
SHARES = np.array([0.16, 1.0, 0.05])
NEGLIGIBLE = np.array([2e-4, 4e-3, 2e-3])  # eV/atom and eV/Å: about how far DFT is converged
FIRST_BALANCE = np.array([3e3, 1.0, 3.0])
# A first fit that cannot follow the energies would all but drop them, though they cost little.
LOWEST_BALANCE = np.array([2e3, 1e-4, 3e-4])
SOFT, HARD = 1.5, 5.0  # where weights start to fall, and to fall faster, in typical errors


def typical(values: Floats, weights: Ints) -> float:
    """The upper quartile: above the perfect crystals, below the extreme frames."""
    if not weights.any():
        return 1.0
    return max(float(np.quantile(values, 0.75, weights=weights, method="inverted_cdf")), 1e-9)


def trust_in_labels(problem: Problem, energies: Floats) -> Floats:
    """(frames,) in (0, 1], before any fit: low where forces or energies are far beyond the rest.

    `energies` (frames,) are per atom, less the one-body energies.
    """
    frames = problem.frames
    forces = np.array([0 if f.forces is None else np.sqrt(np.mean(f.forces**2)) for f in frames])
    has = problem.weights > 0
    force_scale = max(typical(forces, has[:, FORCES] * [len(f) for f in frames]), 1.0)
    energy_scale = max(typical(abs(energies), has[:, ENERGY]), 0.5)
    return 1 / (1 + (forces / (5 * force_scale)) ** 4 + (energies / (6 * energy_scale)) ** 4)


def overall_error(errors: Residuals, weights: Floats) -> float:
    """The weighted mean absolute errors of the three kinds, as one geometric mean."""
    counted = np.sqrt(weights)
    labels, totals = (counted * errors.counts).sum(axis=0), (counted * errors.absolute).sum(axis=0)
    has = labels > 0
    means = np.hypot(totals[has] / labels[has], NEGLIGIBLE[has])
    return float(np.exp(np.average(np.log(means), weights=SHARES[has])))


def given_balance(settings: Settings, otherwise: Floats) -> Floats:
    energy = (
        1.0
        if settings.total_energies and settings.energy_weight is None
        else settings.energy_weight
    )
    given = energy, settings.force_weight, settings.stress_weight
    return np.array([otherwise[k] if given[k] is None else given[k] for k in KINDS])


def reweighed(plain: Problem, errors: Residuals, settings: Settings) -> tuple[Problem, Floats]:
    """The problem with weights that suit a model's cross-validated errors, and its balance (3,).

    A frame's weight is flat for ordinary errors, falls as 1/error beyond them, which aims at the
    mean absolute error, and as 1/error² for extreme ones, which bounds their share of the loss.
    """
    weights, squared = plain.weights.copy(), errors.squared
    for kind in KINDS if settings.robust else ():
        error = np.sqrt(squared[:, kind] / np.maximum(errors.counts[:, kind], 1))
        error /= typical(error, errors.counts[:, kind] * (weights[:, kind] > 0))
        soft = SOFT if kind == FORCES else 4 * SOFT
        weights[:, kind] /= np.hypot(1, error / soft) * np.hypot(1, error / (HARD / SOFT * soft))
    # The user's heavier frames count as ordinary ones, or the balance would cancel their weight.
    own = np.array([frame.weight for frame in plain.frames])
    ordinary = np.minimum(max(np.median(own), 1) / own, 1)[:, None]
    losses = np.maximum((ordinary * weights * squared).sum(axis=0), 1e-30)
    # Each kind gets its share of the loss, measured against the forces if there are any.
    has_forces = settings.force_weight > 0 and weights[:, FORCES].any()
    anchor = FORCES if has_forces else ENERGY if weights[:, ENERGY].any() else STRESS
    balance = SHARES / losses
    balance *= given_balance(settings, FIRST_BALANCE)[anchor] / balance[anchor]
    lowest = LOWEST_BALANCE * (settings.force_weight or 1)
    balance = given_balance(settings, np.clip(balance, lowest, FIRST_BALANCE * 1e4))
    return replace(plain, weights=weights * balance), balance
