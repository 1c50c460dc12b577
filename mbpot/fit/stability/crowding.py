"""Where the wall of `mbpot.model.wall` stands: just beyond the densest atom of the data."""

from collections.abc import Sequence

import numpy as np

from mbpot.basis.angles import Bond, Function
from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.engine.design import Design, batches
from mbpot.engine.threads import in_parallel
from mbpot.fit.problem.survey import Survey
from mbpot.fit.search.shells import cutoff_ladder
from mbpot.model.wall import Wall

STRENGTH = 100.0  # eV: 1 meV at 10% over that density, and 3 eV at 50%
CONDENSED_NEIGHBOURS = 3.0  # in the first shell or two


def wall_for(basis: Basis, frames: Sequence[Frame], survey: Survey) -> Wall | None:
    """None for molecules, clusters and gases, whose models may be meant for denser matter."""
    is_dense = survey.neighbours(cutoff_ladder(survey)[1]) >= CONDENSED_NEIGHBOURS
    if not (is_dense and any(frame.pbc.any() for frame in frames)):
        return None
    lowest = (Function(2, (Bond(0, 0, shell),), 0) for shell in range(len(basis.shells)))
    design = Design(basis.with_functions(lowest))

    def highest(batch: list[Frame]) -> np.ndarray:
        return design.values(batch, np.arange(sum(map(len, batch))))[:-1].max(axis=1)

    onsets = np.max(in_parallel(highest, batches(frames, 2000)), axis=0)
    # A shell in which the data has next to no neighbours says nothing about density.
    return Wall(np.maximum(onsets, 1.0).round(4), STRENGTH)
