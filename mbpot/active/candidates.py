"""What labelling a frame would add to the fit: its weighted rows of the design matrix."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from ase.data import covalent_radii
from scipy.linalg import qr

from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.engine.design import Design, batches, system_of_frames
from mbpot.engine.threads import in_parallel, thread_count
from mbpot.scoring.counts import composition

CRUSHED = 0.5  # of the sum of two covalent radii: closer atoms are an accident of the dynamics


class Candidate(NamedTuple):
    """Columns are the element fractions, then the functions."""

    frame: Frame
    rows: Floats  # (rows, columns) the energy per atom, then the forces; at most `columns` rows
    signature: Floats  # (columns,) the energy row: the same for shifted or relabelled copies
    labels: int  # how many numbers the rows stand for


class Describer:
    """`energy_weight` is that of (ΔE/N)² against ΔF². Without `forces`, only energies count."""

    def __init__(self, basis: Basis, energy_weight: float, forces: bool) -> None:
        self._design, self._boost, self._forces = Design(basis), np.sqrt(energy_weight), forces

    def __call__(self, frames: Iterable[Frame]) -> Iterator[Candidate]:
        groups, threads = batches(frames), thread_count()
        while some := list(islice(groups, 4 * threads)):
            for found in in_parallel(self._describe, some):
                yield from found

    def _describe(self, frames: list[Frame]) -> list[Candidate]:
        design, sizes = self._design, np.array([len(frame) for frame in frames])
        stops = 3 * np.cumsum(sizes) * self._forces
        if self._forces:
            matrix = design.rows(frames)[:-1].T
        else:
            matrix = design.values(frames, np.repeat(np.arange(len(frames)), sizes))[:-1].T
        counts = composition(frames, design.basis.numbers)
        energies = np.hstack([counts, matrix[stops[-1] :][: len(frames)]])
        energies *= self._boost / sizes[:, None]
        found = []
        pieces = np.split(matrix, stops)[:-1]
        for frame, energy, forces in zip(frames, energies, pieces, strict=True):
            # A frame that has labels counts only with those that it has.
            with_energy = frame.energy is not None or frame.forces is None
            with_forces = frame.forces is not None or frame.energy is None
            rows = np.zeros((1 + len(forces) * with_forces, len(energy)))
            rows[0] = energy * with_energy
            rows[1:, counts.shape[1] :] = forces[: len(rows) - 1]
            if len(rows) > len(energy):
                rows = qr(rows, mode="r")[0][
                    : len(energy)
                ].copy()  # as much information, fewer rows
            found.append(Candidate(frame, rows, energy.copy(), 1 + len(forces)))
        return found


def is_crushed(frame: Frame) -> bool:
    """Whether two atoms are so close that a DFT run would be wasted on the frame."""
    radii = CRUSHED * covalent_radii[frame.numbers]
    system = system_of_frames([frame], np.unique(frame.numbers).tolist(), 2 * radii.max())
    i, j, distances = system.bonds()
    return bool((distances < radii[i] + radii[j]).any())
