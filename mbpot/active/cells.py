"""The cells that are built from a start: its supercell, and strained, faulty and cut copies.

Atoms are copied whole, so that each keeps its moment, mass and tag.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator
from ase.geometry import get_distances
from numpy.random import Generator

from mbpot.analysis.defects import SURFACES, faces_of, slab_of
from mbpot.analysis.specimen import Specimen, conventional

FEWEST_ATOMS, MOST_ATOMS = 24, 120  # that a supercell is grown to
MOST_SITES = 8  # a crystal with more kinds gets one vacancy for each element
THICKNESS, VACUUM = 9.0, 6.0  # Å, of a slab for dynamics, and on each of its sides
VOID_TRIES = 300
CHEAP_SWAP = 1.5  # eV before relaxation: about the most that heat brings about


def may_change(start: Atoms) -> bool:
    """Whether atoms may be added or removed. Constraints, a charge and a spin are for these."""
    is_charged = start.info.get("charge") or start.get_initial_charges().any()
    return bool(start.pbc.any() and not (start.constraints or is_charged or start.info.get("spin")))


def specimen_of(crystal: Atoms) -> Specimen:
    """In the conventional cell, unless atoms of an element differ, as in an antiferromagnet."""
    _, firsts, kinds = np.unique(crystal.numbers, return_index=True, return_inverse=True)
    extras = [values for name, values in crystal.arrays.items() if name != "positions"]
    if not crystal.pbc.all() or any((own != own[firsts[kinds]]).any() for own in extras):
        return Specimen(crystal, "crystal")
    specimen = conventional(crystal)
    atoms = crystal[firsts[np.searchsorted(crystal.numbers[firsts], specimen.atoms.numbers)]]
    atoms.cell, atoms.positions = specimen.atoms.cell, specimen.atoms.positions
    return replace(specimen, atoms=atoms)


def supercell(start: Atoms, width: float, most: int = MOST_ATOMS) -> Atoms:
    """At least `width` Å thick each way, if `most` atoms allow. A start that is so stays."""
    if not width or not may_change(start):
        return start.copy()
    if len(_repeated(start, width, start.pbc, most)) == len(start):
        return start.copy()
    return _repeated(max(start, specimen_of(start).atoms, key=len), width, start.pbc, most)


def _repeated(atoms: Atoms, width: float, axes: np.ndarray, most: float = MOST_ATOMS) -> Atoms:
    widths = np.where(axes, 1 / atoms.cell.complete().reciprocal().lengths(), np.inf)
    repeats = np.ones(3, int)
    while (widths * repeats).min() < width or len(atoms) * repeats.prod() < FEWEST_ATOMS:
        more = repeats + (np.arange(3) == (widths * repeats).round(3).argmin())
        if len(atoms) * more.prod() > most:
            break
        repeats = more
    return atoms.repeat(repeats)


def distorted(start: Atoms, strain: np.ndarray, noise: float, rng: Generator) -> Atoms:
    """With a `strain` (3, 3), and each coordinate moved by about `noise` Å."""
    atoms = start.copy()
    if strain.any():
        atoms.set_cell(start.cell.array @ (np.eye(3) + strain), scale_atoms=True)
    atoms.set_positions(atoms.positions + rng.normal(0, noise, (len(atoms), 3)))  # constrained
    return atoms


def random_strain(size: float, rng: Generator) -> np.ndarray:
    shear = rng.normal(0, size / 2, (3, 3))
    return shear + shear.T


def vacancies(bulk: Atoms) -> list[Atoms]:
    sites = list(Specimen(bulk, "crystal").sites)
    if len(sites) > MOST_SITES:
        sites = np.unique(bulk.numbers, return_index=True)[1].tolist()
    return [bulk[np.arange(len(bulk)) != site] for site in sites]


def interstitials(bulk: Atoms, rng: Generator) -> Iterator[Atoms]:
    """An atom of each element, in a void."""
    for site in np.unique(bulk.numbers, return_index=True)[1]:
        places = rng.random((VOID_TRIES, 3)) @ bulk.cell
        room = get_distances(places, bulk.positions, bulk.cell, bulk.pbc)[1].min(axis=1)
        atoms = bulk + bulk[[site]]
        atoms.positions[-1] = places[room.argmax()]
        yield atoms


def antisites(bulk: Atoms, rng: Generator) -> Iterator[Atoms]:
    """For each element of a compound, an atom of it on another's site."""
    elements = np.unique(bulk.numbers)
    for element in elements if len(elements) > 1 else ():
        order = np.arange(len(bulk))
        order[rng.choice(order[bulk.numbers != element])] = np.argmax(bulk.numbers == element)
        yield _on_sites(bulk, order)


def disordered(bulk: Atoms, calculator: Calculator, rng: Generator) -> Atoms:
    """With all the cheap swaps among random ones: an alloy mixes, and a salt keeps its order."""
    atoms, energy = bulk, calculator.get_potential_energy(bulk)
    for pair in rng.integers(len(bulk), size=(len(bulk), 2)):
        order = np.arange(len(bulk))
        order[pair] = pair[::-1]
        swapped = _on_sites(atoms, order)
        if abs((new := calculator.get_potential_energy(swapped)) - energy) < CHEAP_SWAP:
            atoms, energy = swapped, new
    return atoms


def _on_sites(bulk: Atoms, order: np.ndarray) -> Atoms:
    atoms = bulk[order]
    atoms.positions = bulk.positions
    return atoms


def narrow_slabs(specimen: Specimen) -> list[Atoms]:
    """Those of `mbpot validate`: thick, and one cell wide."""
    faces = SURFACES.get(specimen.kind, faces_of(specimen.space_group))
    return [slab_of(specimen, miller) for miller in faces.values()]


def wide_slabs(specimen: Specimen, bulk: Atoms) -> list[Atoms]:
    """The low-index faces, about as wide as `bulk`, so that the same k-points serve."""
    width, slabs = 0.8 / bulk.cell.reciprocal().lengths().max(), []
    for miller in faces_of(specimen.space_group).values():
        slab = slab_of(specimen, miller, THICKNESS)
        slab.center(VACUUM, axis=2)
        slabs.append(_repeated(slab, width, np.array([True, True, False])))
    return slabs
