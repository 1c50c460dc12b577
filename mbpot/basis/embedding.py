"""An embedding: functions of an atom that are no polynomials in its sums.

    unit_h(i) = g(biases[h, z_i] + Σ_f weights[h, f] B_f(i)) - g(biases[h, z_i])
    g(x) = (x + √(x² + 1)) / 2

So a lone atom has its one-body energy alone, as with every other function.
Its numbers are learned and then frozen, so each unit is one more basis function.
"""

from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats
from mbpot.basis.angles import Function

MAX_UNITS = 256


class Embedding(NamedTuple):
    inputs: tuple[Function, ...]  # the B_f: stars, with no centre weighting
    weights: Floats  # (units, inputs)
    biases: Floats  # (units, elements)


def bent(x: Floats) -> Floats:
    """g(x)."""
    return (x + np.hypot(x, 1)) / 2
