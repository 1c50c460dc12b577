"""The design matrix of a basis on a batch of frames."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.basis.elements import element_indices
from mbpot.data.frame import Frame
from mbpot.engine.body_passes import add_body_rows
from mbpot.engine.evaluator import refuse_overlap
from mbpot.engine.lanes import LANES
from mbpot.engine.neighbours import System, joined, system_of
from mbpot.engine.passes import send
from mbpot.engine.rows import fill_rows
from mbpot.engine.slots import new_scratch
from mbpot.engine.tiles import Target, new_matrix, new_tile
from mbpot.errors import InputError
from mbpot.model.bodies import plan_bodies
from mbpot.model.leaves import plan_leaves
from mbpot.model.plan import Planner

BATCH_ATOMS = 256


def batches(frames: Iterable[Frame], atoms: int = BATCH_ATOMS) -> Iterator[list[Frame]]:
    """Consecutive frames, gathered until they hold `atoms` atoms."""
    batch, count = [], 0
    for frame in frames:
        batch.append(frame)
        count += len(frame)
        if count >= atoms:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch


def system_of_frames(frames: Sequence[Frame], numbers: Sequence[int], cutoff: float) -> System:
    return joined(systems_of_frames(frames, numbers, cutoff))


def systems_of_frames(
    frames: Sequence[Frame], numbers: Sequence[int], cutoff: float
) -> list[System]:
    systems = []
    for frame in frames:
        try:
            elements = element_indices(frame.numbers, numbers)
            systems.append(system_of(frame.positions, frame.cell, frame.pbc, elements, cutoff))
        except InputError as error:
            raise InputError(f"{frame.source}: {error}") from None
    return systems


def bond_vectors(system: System) -> Floats:
    """(pairs, 3) from each atom to its neighbours, in the system's order."""
    ends = system.sites[system.other[:-LANES]] + system.images[system.image[:-LANES]]
    return (ends - system.sites.repeat(np.diff(system.first), axis=0))[:, :3]


class Design:
    """Matrices here are transposed: (functions + 1, rows), with the core last."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self._cutoff = basis, basis.cutoff
        planner = Planner(basis)
        self._leaves = plan_leaves(planner, LANES)
        self._sums, self._products = planner.sums, planner.products(with_reverse=False)
        self._bodies = plan_bodies(basis)

    def rows(self, frames: Sequence[Frame], spare: int = 0) -> Floats:
        """Rows are all forces (3 atoms), all energies (frames), then all virials (6 frames).

        A virial is dE/d(strain). `spare` functions that are all zero come first.
        """
        frame_of = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
        energies, virials = 3 * len(frame_of) + frame_of, 3 * len(frame_of) + len(frames)
        return self._fill(
            frames, virials + 6 * len(frames), spare, energies, virials + 6 * frame_of
        )

    def values(self, frames: Sequence[Frame], row_of_atom: Ints, spare: int = 0) -> Floats:
        """The functions' values alone, each atom's added to its row."""
        count = row_of_atom.max(initial=-1) + 1
        return self._fill(frames, count, spare, row_of_atom, row_of_atom[:0])

    def _fill(
        self, frames: Sequence[Frame], rows: int, spare: int, energy_row: Ints, virial_row: Ints
    ) -> Floats:
        system = system_of_frames(frames, self.basis.numbers, self._cutoff)
        # Both branches of a function may rest on one sum, and then each needs an adjoint of it.
        # A unit's derivatives follow those.
        scratch = new_scratch(
            self._sums, sizes := self._products.sizes, system, 2 * int(sizes[0, 0])
        )
        atoms, first = len(system.sites), spare + -spare % LANES
        after_angles, core = first + len(self._leaves.functions), first + len(self.basis)
        out = Target(new_matrix(rows, core + 1), first, energy_row, virial_row)
        sent = np.zeros((atoms, sizes[0, 1]))
        returned = np.zeros((self._leaves.columns, atoms if len(virial_row) else 0))
        if sent.size:
            send(self._sums, system, system.blocks, scratch, sent)
        plan, tile = (self._sums, self._products, self._leaves), new_tile(scratch, atoms)
        fill_rows(*plan, system, scratch, sent, returned, tile, out)
        refuse_overlap([scratch])
        # The core moves behind the bodies, which take its place and the rest of its tile.
        own = out.matrix[:, after_angles].copy()
        out.matrix[:, after_angles : after_angles + LANES] = 0
        out.matrix[:, core] = own
        add_body_rows(self._bodies, system, system.blocks.ravel(), out)
        return out.matrix[:, first - spare : core + 1].T
