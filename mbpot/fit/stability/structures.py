"""Structures that users may reach, and that data seldom holds.

Lengths are in `contacts` (elements, elements): how near two atoms usually come, in Å.
A new kind of structure to test with goes here, and into `Terrain.starts`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from numpy.random import Generator

from mbpot.arrays import Bools, Floats, Ints
from mbpot.data.frame import Frame

CELL, SLAB, CLUSTER = np.array([(1, 1, 1), (1, 1, 0), (0, 0, 0)], bool)
type Kind = tuple[str, Bools, int, int]  # a name, pbc, and the fewest and most atoms of one element
# Small ones, since a hole shows per atom.
KINDS = [("cell", CELL, 1, 7)] * 4 + [("slab", SLAB, 2, 8), ("cluster", CLUSTER, 3, 13)]
# With room for a covalent network to tangle.
LARGE_KINDS = [("particle", CLUSTER, 16, 36), ("cell", CELL, 8, 20)]
LONE = "lone atom"
CLOSEST = 0.62, 1.1  # a random structure's closest pair: from deep in the core to apart
TRIES = 24  # places for each atom, of which the roomiest is taken, so that packings are dense
LARGEST_FORMULA = 30  # atoms; a longer one is that of a random alloy or a defect
HOT_ATOMS = 24  # at least, in a cell that is to melt
LENGTHS = np.geomspace(0.55, 4, 16) ** (1 / 3)  # of a crystal, from 55% to four times its volume
DIMERS = np.linspace(0.7, 1.9, 13)  # from the core to about the cutoff


def scaled(frame: Frame, factor: float) -> Frame:
    return replace(frame, positions=factor * frame.positions, cell=factor * frame.cell)


def random_structure(
    numbers: Ints, contacts: Floats, counts: Ints, rng: Generator, kinds: Sequence[Kind] = KINDS
) -> Frame:
    """A skewed cell, a slab or a cluster, of the formula `counts`, near it, or of any other."""
    name, pbc, fewest, most = kinds[int(rng.integers(len(kinds)))]
    size, formula = rng.integers(fewest, most + len(numbers)), counts // np.gcd.reduce(counts)
    mix = counts / counts.sum() if rng.random() < 0.5 else rng.dirichlet([0.5] * len(numbers))
    z = rng.choice(len(numbers), size, p=mix)
    if formula.sum() <= LARGEST_FORMULA and rng.random() < 1 / max(formula.sum() / 3, 3):
        z = np.repeat(np.arange(len(numbers)), formula * max(size // formula.sum(), 1))
    cell, places = np.eye(3) + rng.normal(0, 0.15, (3, 3)), rng.random((len(z), TRIES, 3))
    images = np.indices((3, 3, 3)).reshape(3, -1).T[:13] - 1
    closest = np.linalg.norm(images @ cell, axis=1).min() / contacts[z, z].max()
    for k in range(1, len(z)):
        steps = places[k, :, None] - places[:k, 0]
        room = np.linalg.norm((steps - steps.round() * pbc) @ cell, axis=-1) / contacts[z[k], z[:k]]
        best = room.min(axis=1).argmax()
        places[k, 0], closest = places[k, best], min(closest, room[best].min())
    frame = Frame(numbers[z], places[:, 0] @ cell, cell, pbc, group=name)
    return scaled(frame, rng.uniform(*CLOSEST) / closest)


def disturbed(frame: Frame, are_molecules: bool, rng: Generator) -> Frame:
    """A frame of the data. A periodic one is squeezed, and may be shuffled or get a void."""
    atoms = frame.to_atoms()
    while atoms.pbc.any() and len(atoms) < HOT_ATOMS:
        atoms *= 1 + (np.arange(3) == np.where(atoms.pbc, atoms.cell.lengths(), np.inf).argmin())
    if are_molecules or not atoms.pbc.any():
        return Frame.of(atoms, group="hot run")
    if rng.random() < 1 / 3:
        atoms.numbers = rng.permutation(atoms.numbers)
    if rng.random() < 1 / 3:
        distances = np.linalg.norm(atoms.positions - rng.choice(atoms.positions), axis=1)
        del atoms[distances.argsort()[: rng.integers(1, len(atoms) // 2)]]
    return scaled(Frame.of(atoms, group="hot run"), rng.uniform(0.63, 1.15) ** (1 / 3))


def shaken(frame: Frame, bond: float, rng: Generator) -> Frame:
    """Most atoms move a little and a few far, so that bonds break and neighbours collide."""
    reach = bond * rng.uniform(0.03, 0.12) * rng.exponential(1, (len(frame), 1))
    moved = frame.positions + reach * rng.normal(size=(len(frame), 3))
    return Frame(frame.numbers, moved, frame.cell, frame.pbc, group="shaken frame")


def scans(numbers: Ints, contacts: Floats, crystals: Sequence[Frame]) -> Iterator[Frame]:
    """Lone atoms; then dimers and `crystals`, from compressed to far apart."""
    yield from (
        Frame(z, np.zeros((1, 3)), np.eye(3), CLUSTER, group=LONE) for z in numbers[:, None]
    )
    for a, b in combinations_with_replacement(range(len(numbers)), 2):
        dimer = Frame(numbers[[a, b]], np.eye(2, 3) * contacts[a, b] / 2**0.5, np.eye(3), CLUSTER)
        yield from (scaled(dimer, factor) for factor in DIMERS)
    yield from (scaled(frame, factor) for frame in crystals for factor in LENGTHS)
