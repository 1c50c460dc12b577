"""Neighbour lists for any cell and periodicity, and the blocks of atoms that share a vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ase.geometry import complete_cell, minkowski_reduce
from vesin import NeighborList

from mbpot.arrays import Bools, Floats, Ints
from mbpot.engine.jit import kernel
from mbpot.engine.lanes import LANES
from mbpot.errors import InputError

NO_ATOM = -1
SORTED_RUN = 64  # atoms
FEW_ATOMS = 100  # whose pairs are found sooner than their vacuum
MAX_DENSITY = 20.0  # atoms per Å³, a hundred times diamond's
MAX_COORDINATE = 1e9  # Å; beyond it doubles no longer resolve a bond
_WIDEN = np.eye(3, 4)


class System(NamedTuple):
    """Pair p in first[i]..first[i+1] is the bond sites[other[p]] + images[image[p]] - sites[i].

    Four columns, and spare pairs at the end, let a kernel load whole vectors.
    """

    sites: Floats  # (atoms, 4) the position, and the element
    elements: Ints  # (atoms,)
    images: Floats  # (images, 4) lattice translations in Å, and 0
    first: Ints  # (atoms + 1,)
    other: Ints  # (pairs + LANES,)
    image: Ints  # (pairs + LANES,)
    blocks: Ints  # (blocks, LANES) atoms of one element, padded with NO_ATOM

    def bonds(self) -> tuple[Ints, Ints, Floats]:
        """Each pair's two atoms, and its length."""
        i, j = np.repeat(np.arange(len(self.sites)), np.diff(self.first)), self.other[:-LANES]
        d = self.sites.take(j, 0) + self.images.take(self.image[:-LANES], 0)
        d -= self.sites.take(i, 0)
        return i, j, np.sqrt(np.einsum("pa,pa->p", d[:, :3], d[:, :3]))


class Neighbours:
    """All pairs within `reach`. They stay valid while `still_cover` says so."""

    def __init__(self, positions: Floats, cell: Floats, pbc: Bools, reach: float) -> None:
        box = _checked_box(positions, cell, pbc)
        self.reach, self.positions, self.cell = reach, positions.copy(), box * pbc[:, None]
        self.pbc = pbc.copy()
        # A skewed cell would need many images: search in its most compact equivalent.
        self.change = np.eye(3)
        lengths = np.linalg.norm(box, axis=1)
        if abs(np.linalg.det(box)) < 0.3 * lengths.prod():
            self.change = minkowski_reduce(box, pbc)[1].astype(float)
            box = self.change @ box
        self.wraps = np.floor(positions @ np.linalg.inv(box)) * pbc
        search = NeighborList(cutoff=reach, full_list=False, n_threads=1)
        points, box = _without_vacuum(positions - self.wraps @ box, box, pbc, reach)
        pairs, shifts = search.compute(points, box, pbc, "PS", copy=False)
        extent = max(-shifts.min(initial=0), shifts.max(initial=0))
        bounds = np.array(
            [abs(shifts[:, k]).max(initial=0) for k in range(3)] if extent > 1 else pbc
        )
        bounds = bounds.astype(np.int64)
        self.shifts = np.indices(2 * bounds + 1).reshape(3, -1).T - bounds.astype(float)
        self.first = np.zeros(len(positions) + 2, np.int64)
        self.other, self.image = np.zeros((2, 2 * len(pairs) + LANES), np.int32)
        if len(pairs):
            _sort_pairs(pairs, shifts, bounds, self.first, self.other, self.image)
        self.first = self.first[:-1]

    def still_cover(self, positions: Floats, cell: Floats, pbc: Bools, cutoff: float) -> bool:
        """Whether every pair that is now within `cutoff` is listed."""
        if positions.shape != self.positions.shape or pbc.tobytes() != self.pbc.tobytes():
            return False
        expected, shrink = self.positions, 1.0
        change = cell * pbc[:, None] - self.cell
        if change.any():
            if not np.isfinite(change).all():
                return False
            deformation = np.eye(3) + np.linalg.pinv(self.cell) @ change
            expected = expected @ deformation
            shrink = np.linalg.svd(deformation, compute_uv=False)[-1]
        moved = positions - expected
        farthest = np.sqrt(np.einsum("ia,ia->i", moved, moved).max(initial=0))
        return bool(self.reach * shrink - 2 * farthest >= cutoff)

    def system(self, positions: Floats, cell: Floats, elements: Ints, blocks: Ints) -> System:
        lattice = self.change @ cell @ _WIDEN
        sites = positions @ _WIDEN - self.wraps @ lattice
        sites[:, 3], images = elements, self.shifts @ lattice
        return System(sites, elements, images, self.first, self.other, self.image, blocks)


def _checked_box(positions: Floats, cell: Floats, pbc: Bools) -> Floats:
    """The periodic vectors, completed by unit vectors at right angles."""
    bad = ~(abs(positions) < MAX_COORDINATE).all(axis=1)
    if bad.any():
        raise InputError(f"atom {bad.argmax()} has a non-finite or absurdly large position")
    if not np.isfinite(cell).all():
        raise InputError("the cell has a non-finite entry")
    periodic = cell[pbc]
    measure = np.sqrt(abs(np.linalg.det(periodic @ periodic.T)))
    if measure < 1e-2 or (pbc.all() and len(positions) > MAX_DENSITY * measure):
        raise InputError(
            "the cell is empty, flat or far too small along its periodic directions: "
            "set a cell in Å, or set pbc to False"
        )
    return complete_cell(cell * pbc[:, None])


def _without_vacuum(points: Floats, box: Floats, pbc: Bools, reach: float) -> tuple[Floats, Floats]:
    """Points in the box, and the box, with each empty layer narrowed to just over `reach`.

    That keeps every pair and its image. The search has a limited number of bins, so with one atom
    far away all others would share a few, and take a time that grows with their square.
    """
    if len(points) <= FEW_ATOMS:
        return points, box
    inverse = np.linalg.inv(box)
    fractions, widths = points @ inverse, 1.01 * reach * np.linalg.norm(inverse, axis=0)
    if (np.where(pbc, 1, np.ptp(fractions, axis=0)) / widths).clip(1).prod() < len(points):
        return points, box
    order = fractions.argsort(axis=0)
    ascending = np.take_along_axis(fractions, order, axis=0)
    gaps = np.diff(ascending, axis=0, append=ascending[:1] + 1)  # the last is to the next image
    spare = (gaps - widths).clip(0)
    moves = np.empty_like(fractions)
    np.put_along_axis(moves, order, ascending[0] + spare.cumsum(axis=0) - spare, axis=0)
    return points - moves @ box, box * (1 - spare.sum(axis=0) * pbc)[:, None]


@kernel
def _sort_pairs(
    pairs: Ints, shifts: Ints, bounds: Ints, first: Ints, other: Ints, image: Ints
) -> None:
    """Counting sort of a half list into a full one. `first` has one spare entry at its end."""
    for p in range(len(pairs)):
        first[np.int64(pairs[p, 0]) + 2] += 1
        first[np.int64(pairs[p, 1]) + 2] += 1
    for k in range(2, len(first)):
        first[k] += first[k - 1]
    for p in range(len(pairs)):
        for end in range(2):
            i, code = np.int64(pairs[p, end]), 0
            for k in range(3):
                code = code * (2 * bounds[k] + 1) + bounds[k] + (1 - 2 * end) * shifts[p, k]
            other[first[i + 1]], image[first[i + 1]] = pairs[p, 1 - end], code
            first[i + 1] += 1


def blocks_of(elements: Ints, order: Ints | None = None) -> Ints:
    """(blocks, LANES) atom indices, each block of one element, taken in this `order`."""
    order = np.arange(len(elements)) if order is None else order
    members = [order[elements[order] == z] for z in np.unique(elements)]
    padded = [np.append(m, np.full(-len(m) % LANES, NO_ATOM)) for m in members]
    return np.concatenate([np.zeros(0), *padded]).astype(np.int32).reshape(-1, LANES)


def system_of(positions: Floats, cell: Floats, pbc: Bools, elements: Ints, reach: float) -> System:
    """One structure, without blocks: `joined` adds them."""
    neighbours = Neighbours(positions, cell, pbc, reach)
    return neighbours.system(positions, cell, elements, np.zeros((0, LANES), np.int32))


def joined(systems: Sequence[System]) -> System:
    """Several structures as one, so that small ones fill the lanes together."""
    atoms = np.cumsum([0] + [len(s.sites) for s in systems]).tolist()
    images = np.cumsum([0] + [len(s.images) for s in systems]).tolist()
    elements = np.concatenate([s.elements for s in systems])
    counts = np.concatenate([np.diff(s.first) for s in systems])
    spare = np.zeros(LANES, np.int32)
    # Atoms with like counts of neighbours waste few slots; those of one run stay close in memory.
    order = np.lexsort([counts, np.arange(len(counts)) // SORTED_RUN])
    return System(
        np.concatenate([s.sites for s in systems]),
        elements,
        np.concatenate([s.images for s in systems]),
        np.cumsum(np.append(0, counts)),
        np.concatenate([*(s.other[:-LANES] + atoms[k] for k, s in enumerate(systems)), spare]),
        np.concatenate([*(s.image[:-LANES] + images[k] for k, s in enumerate(systems)), spare]),
        blocks_of(elements, order),
    )
