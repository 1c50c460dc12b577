"""What the penalty measures: λ Σ_f stiffness_f c_f², for columns scaled to unit length.

A new penalty is a name in `Settings.norm` and a case in `_weight`.
"""

from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats
from mbpot.basis import trees
from mbpot.basis.angles import EMBEDDED, SHAPES, Function
from mbpot.basis.basis import AnyFunction, Basis
from mbpot.fit.settings import Settings

# The roughness that counts as 1. It puts the best λ of both descriptors in one range.
USUAL_ANGLES, USUAL_DISTANCES = 25, 2.5


class PenaltyRange(NamedTuple):
    lowest: float  # where rounding errors take over
    first: float  # a usual best value
    highest: float  # where nothing is left of the fit


def penalty_range(settings: Settings) -> PenaltyRange:
    is_scaled = settings.norm == "roughness"
    return PenaltyRange(1e-12, 1e-7, 1e-2) if is_scaled else PenaltyRange(1e-12, 1e-3, 1e6)


def first_penalty(settings: Settings) -> float:
    return settings.penalty or penalty_range(settings).first


def stiffness(settings: Settings, basis: Basis, scale: Floats | float = 1.0) -> Floats:
    """(elements + functions,) for columns that were multiplied by `scale`.

    All norms but "roughness" are the thesis's (8.1.1), which weigh the plain coefficients.
    """
    weights = np.array([0.0] * len(basis.numbers) + [_weight(settings, f) for f in basis.functions])
    return weights if settings.norm == "roughness" else weights * scale**2


def _weight(settings: Settings, function: AnyFunction) -> float:
    sobolev = 1 + function.degree**2
    match settings.norm:
        case "roughness":
            return roughness(function) ** 2
        case "l2":
            return 1.0
        case "sobolev":
            return sobolev**settings.sobolev_order
        case "body-order":
            atoms = trees.atom_count(max(SHAPES) if function.shape == EMBEDDED else function.shape)
            return sobolev ** (settings.sobolev_order + atoms)


def roughness(function: AnyFunction) -> float:
    """Radial wiggles overfit far more readily than angular ones, and more so in products."""
    if not isinstance(function, Function):
        return prod(1 + degree for degree in function.degrees) / USUAL_DISTANCES
    radial = prod((1 + bond.n) ** 2 for bond in function.bonds)
    angular = sqrt(1 + sum(bond.l for bond in function.bonds))
    return radial * angular * (1 + function.element_degree) / USUAL_ANGLES
