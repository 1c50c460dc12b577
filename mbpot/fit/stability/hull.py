"""The lowest energy that matter of each composition can have, and the energies of lone atoms.

Where the data has no such composition, the energy is guessed from the elements' by Pauling's rule,
that a bond gains (Δχ)² eV.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.optimize import linprog

from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.data.periodic_table import COHESIVE_ENERGIES, ELECTRONEGATIVITIES
from mbpot.fit.problem.survey import Survey
from mbpot.scoring.counts import fractions_of

MOST_STABLE = 1.4  # times Pauling's rule, which falls this far short for oxides such as MgO
DISTINCT = 0.05  # compositions that differ by less, as by a defect, do not tell elements apart


class Hull:
    """The lower convex hull of `points` (points, elements + 2).

    A point is a composition, an energy per atom, and 1 if that is a guess or 0 if it is data.
    """

    def __init__(self, numbers: Sequence[int], points: Floats) -> None:
        self.numbers, self.points, self.at = numbers, points, cache(self._at)

    def __call__(self, frames: Sequence[Frame]) -> Floats:
        """(2, frames) the hull's energy per atom, and the share of it that rests on guesses."""
        return np.transpose([self.at(*x) for x in fractions_of(frames, self.numbers)])

    def _at(self, *fractions: float) -> tuple[float, float]:
        x, (energies, is_guess) = self.points[:, :-2], self.points[:, -2:].T
        mix = linprog(energies, A_eq=x.T, b_eq=fractions).x
        rest, guessed = (mix * is_guess) @ x, mix @ is_guess
        return mix @ energies - MOST_STABLE * _gain(self.numbers, rest) / (guessed or 1), guessed


def _gain(numbers: Sequence[int], fractions: Floats) -> Floats:
    """eV/atom on forming a compound, with about one bond for each atom."""
    gaps = np.nan_to_num(np.subtract.outer(*[ELECTRONEGATIVITIES[list(numbers)]] * 2))
    return np.vecdot(fractions @ gaps**2, fractions)


def hull_of(
    frames: Sequence[Frame], survey: Survey, isolated: Floats, baseline: float = 0.0
) -> tuple[Hull, Floats]:
    """The hull of the frames, less their heat, and (elements,) the energies of lone atoms.

    Where `isolated` is NaN, a lone atom lies one cohesive energy above its element, less what a
    `baseline` (eV/atom) has taken of that.
    """
    numbers, plane = survey.numbers, survey.element_energies
    excess = np.nan_to_num(survey.excess, nan=0 if np.isnan(survey.excess).all() else np.inf)
    order = np.argsort(excess, kind="stable")[: np.isfinite(excess).sum()]
    x, lowest = np.unique(fractions_of(frames, numbers)[order], axis=0, return_index=True)
    excess, is_pure = (excess - 1.5 * survey.kT)[order[lowest]], x.max(axis=1) == 1
    cohesive = np.maximum(COHESIVE_ENERGIES[list(numbers)] + baseline, 0)
    elements = isolated - cohesive - plane
    elements[x[is_pure].argmax(axis=1)] = excess[is_pure]
    is_open, rest = np.isnan(elements), excess + _gain(numbers, x) - x @ np.nan_to_num(elements)
    elements[is_open] = np.linalg.lstsq(x[:, is_open], rest, rcond=DISTINCT)[0]
    pure = np.eye(len(numbers))[~x[is_pure].any(axis=0)]
    x, excess = np.vstack([x, pure]), np.append(excess, pure @ elements)
    points = np.column_stack([x, excess + x @ plane, np.arange(len(x)) >= len(lowest)])
    lone = np.where(np.isnan(isolated), plane + elements + cohesive, isolated)
    return Hull(numbers, points), lone
