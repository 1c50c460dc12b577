"""Where the wall of `mbpot.model.wall` stands: beyond the data, and its crystals squeezed."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from mbpot.arrays import Floats
from mbpot.basis.angles import Bond, Function
from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.engine.design import Design, batches
from mbpot.engine.threads import in_parallel
from mbpot.fit.stability.structures import scaled
from mbpot.model.wall import Wall
from mbpot.scoring.counts import atom_counts

STRENGTH = 400.0  # eV: 4 meV at 10% over its density, and 1 eV at 30%
FAR, NEAR = 0.55, 0.7  # of the crystals' volume, which takes one bulk modulus or two of pressure
REACH = 1.3  # times its density, the wall has taken over


def _densities(basis: Basis, frames: Sequence[Frame]) -> Floats:
    """(frames, shells) that of each frame's most crowded atom."""
    lowest = (Function(2, (Bond(0, 0, shell),), 0) for shell in range(len(basis.shells)))
    design = Design(basis.with_functions(lowest))

    def highest(batch: list[Frame]) -> Floats:
        sizes = atom_counts(batch)
        values = design.values(batch, np.arange(sizes.sum()))[:-1].T
        return np.maximum.reduceat(values, np.cumsum(sizes) - sizes)

    return np.vstack(in_parallel(highest, batches(frames)))


def walls_for(
    basis: Basis, data: Sequence[Frame], crystals: Sequence[Frame], volumes: Sequence[float]
) -> list[Wall]:
    # A shell in which the data has next to no neighbours says nothing about density.
    seen = _densities(basis, data).max(axis=0, initial=1)
    squeezed = (_densities(basis, [scaled(f, v ** (1 / 3)) for f in crystals]) for v in volumes)
    return [Wall(np.maximum(seen, each.max(axis=0)).round(4), STRENGTH) for each in squeezed]


def within(wall: Wall, basis: Basis, frames: Sequence[Frame]) -> list[Frame]:
    return list(compress(frames, (_densities(basis, frames) < REACH * wall.onsets).all(axis=1)))
