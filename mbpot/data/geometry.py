"""Distances between atoms, compositions and samples, for judging data."""

from collections.abc import Sequence

import numpy as np
from ase.data import covalent_radii, vdw_radii
from ase.geometry import complete_cell
from vesin import NeighborList

from mbpot.arrays import Floats, Ints
from mbpot.data.frame import Frame

# By atomic number, in Å: two atoms in contact are about the sum of their radii apart.
RADII = covalent_radii.copy()
_NOBLE = [2, 10, 18, 36, 54]
RADII[_NOBLE] = vdw_radii[_NOBLE]


def pairs_within(frame: Frame, cutoff: float) -> tuple[Ints, Ints, Floats, Floats]:
    """Each ordered pair of atoms: first, second, distance, and the vector to the second."""
    box = complete_cell(frame.cell * frame.pbc[:, None])
    search = NeighborList(cutoff=cutoff, full_list=True)
    i, j, distances, vectors = search.compute(frame.positions, box, frame.pbc, "ijdD")
    return i.astype(int), j.astype(int), distances, vectors


def nearest_neighbours(frame: Frame, cutoff: float) -> tuple[Ints, Ints, Floats]:
    """For each atom and each element within `cutoff` of it, the nearest atom of that element.

    Returns the atom's index, the element's atomic number and the distance, each (pairs,).
    """
    i, j, distances, _ = pairs_within(frame, cutoff)
    elements, kinds = np.unique(frame.numbers, return_inverse=True)
    nearest = np.full((len(frame), len(elements)), np.inf)
    np.minimum.at(nearest, (i, kinds[j]), distances)
    atom, kind = np.nonzero(np.isfinite(nearest))
    return atom, elements[kind], nearest[atom, kind]


def bond_ratios(frame: Frame) -> Floats:
    """For each atom, its shortest distance over the usual bond length; infinite if it is alone."""
    radii = RADII[frame.numbers]
    atom, element, distance = nearest_neighbours(frame, cutoff=5 * radii.max())
    ratios = np.full(len(frame), np.inf)
    np.minimum.at(ratios, atom, distance / (radii[atom] + RADII[element]))
    return ratios


def element_shares(frames: Sequence[Frame]) -> Floats:
    """(frames, elements): each frame's share of atoms of each element that occurs."""
    sizes = np.array(list(map(len, frames)))
    elements, element = np.unique(np.concatenate([f.numbers for f in frames]), return_inverse=True)
    places = np.repeat(np.arange(len(frames)), sizes) * len(elements) + element
    counts = np.bincount(places, minlength=len(frames) * len(elements))
    return counts.reshape(len(frames), -1) / sizes[:, None]


def energy_plane(shares: Floats, energies: Floats) -> Floats:
    """(elements,) the energies that best explain those per atom by the frames' `shares`."""
    weights = np.ones(len(energies))
    for _ in range(20):  # towards least absolute deviations, which outliers do not drag along
        plane = np.linalg.lstsq(shares * weights[:, None], energies * weights)[0]
        weights = np.maximum(np.abs(energies - shares @ plane), 1e-3) ** -0.5
    return plane


def evenly_spaced[Item](items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, with the first and the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(most, len(items)), dtype=int)]
