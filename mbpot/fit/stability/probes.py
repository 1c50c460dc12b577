"""Ways to push a model far outside its data: close pairs, compression and hot dynamics."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from ase import Atoms
from ase.data import covalent_radii

from mbpot.arrays import Floats
from mbpot.calculator import MBSGCalculator
from mbpot.model.model import Model

TIME_STEP = 0.045  # with unit masses: a thermal step of 0.045 Å at kT = 1 eV
FRICTION = 1.0
TOP_SPEED = 5.0  # in thermal speeds; keeps a run on its rails long enough to show a hole


def dimers(first: int, second: int, distances: Iterable[float]) -> list[Atoms]:
    return [Atoms([first, second], [(0, 0, 0), (0, 0, r)]) for r in distances]


def triangles(number: int, sides: Iterable[float]) -> list[Atoms]:
    return [Atoms([number] * 3, np.eye(3) * r / np.sqrt(2)) for r in sides]


def scaled(atoms: Atoms, factor: float) -> Atoms:
    """A copy with all lengths multiplied by `factor`."""
    return Atoms(
        atoms.numbers, factor * atoms.positions, cell=factor * atoms.cell.array, pbc=atoms.pbc
    )


def pushed(atoms: Atoms, rng: np.random.Generator) -> Atoms:
    """A copy in which one atom is pushed towards a near neighbour, or pulled away from it."""
    moved, i = atoms.copy(), int(rng.integers(len(atoms)))
    arms = atoms.get_distances(i, range(len(atoms)), vector=True)
    j = rng.choice(np.argsort(np.linalg.norm(arms, axis=1))[1:5])
    moved.positions[i] += arms[j] * rng.uniform(0.15, 0.4) * rng.choice([1, 1, -1])
    moved.positions += rng.normal(0, 0.04, (len(atoms), 3))
    return moved


def pinched(atoms: Atoms, rng: np.random.Generator) -> Atoms:
    """A copy in which two atoms that are near each other, but not bonded, are brought together.

    Each pair of elements is as likely as any other, since holes lie where the data is rare.
    """
    moved, (i, j) = atoms.copy(), np.triu_indices(len(atoms), 1)
    arms, z = atoms.positions[j] - atoms.positions[i], atoms.numbers
    lengths, kinds = (
        np.linalg.norm(arms, axis=1),
        np.minimum(z[i], z[j]) + 1j * np.maximum(z[i], z[j]),
    )
    is_apart = lengths > 1.3 * (covalent_radii[z[i]] + covalent_radii[z[j]])
    if is_apart.any():
        alike = np.flatnonzero(is_apart & (kinds == rng.choice(np.unique(kinds[is_apart]))))
        k = rng.choice(alike[np.argsort(lengths[alike])[:4]])
        half = arms[k] * rng.uniform(0.12, 0.4) / 2
        moved.positions[[i[k], j[k]]] += [half, -half]
    return moved


def bare_calculator(model: Model) -> MBSGCalculator:
    """For the model alone, whatever its baseline, on one thread."""
    return MBSGCalculator(model, threads=1, baseline_added=True)


def energies(model: Model, structures: Sequence[Atoms]) -> Floats:
    """Per atom."""
    calculator = bare_calculator(model)
    return np.array([calculator.get_potential_energy(atoms) / len(atoms) for atoms in structures])


def hot_walk(model: Model, start: Atoms, kT: float, seed: int) -> Iterator[tuple[Atoms, float]]:
    """Langevin dynamics without end: the structure, changed in place, and its energy per atom.

    All masses are 1, since only the structures matter, and those do not depend on the masses.
    """
    rng, atoms, calculator = np.random.default_rng(seed), start.copy(), bare_calculator(model)
    speed, memory = np.sqrt(kT), np.exp(-FRICTION * TIME_STEP)
    velocities = rng.normal(0, speed, (len(atoms), 3))
    while True:
        calculator.calculate(atoms)
        yield atoms, calculator.results["energy"] / len(atoms)
        velocities += TIME_STEP * calculator.results["forces"]
        velocities = memory * velocities + rng.normal(
            0, speed * np.sqrt(1 - memory**2), (len(atoms), 3)
        )
        atoms.positions += TIME_STEP * velocities.clip(-TOP_SPEED * speed, TOP_SPEED * speed)
