"""A wall that keeps atoms from crowding far more densely than any in the training data.

Every sum of a shell is bounded by a multiple of its lowest, the density ρ = Σ_j p_0(r_ij), and a
function is a product of at most four sums. A fifth power of ρ therefore outgrows any of them.
"""

from typing import NamedTuple

from mbpot.arrays import Floats


class Wall(NamedTuple):
    """E_i = strength · Σ_shells max(0, ρ_i / onset - 1)⁵, over the shells of an atom's own sums."""

    onsets: Floats  # (shells,)
    strength: float  # eV
