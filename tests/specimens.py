"""Random models and awkward structures for the conformance tests."""

import numpy as np
from ase import Atoms

from mbpot import MBSGCalculator, Model
from mbpot.basis import trees
from mbpot.basis.angles import (
    LEARNED,
    SHAPES,
    STARS,
    Bond,
    Function,
    bond_count,
    functions_of,
    unit_function,
)
from mbpot.basis.basis import Basis, ordered
from mbpot.basis.distances import DistanceFunction, spelled
from mbpot.basis.embedding import Embedding
from mbpot.basis.radial import Core, Shell, orthonormal_recurrence
from mbpot.model.wall import Wall

NUMBERS = (8, 14, 42)


def random_distance_functions(rng, shape, count, elements):
    """They come in twos that share their bodies. The first is of one element."""
    for k in range(count):
        if k % 2 == 0:
            own = rng.integers(elements if k else 1, size=trees.atom_count(shape)).tolist()
            shell = int(rng.integers(2)) if shape < 50 else 0
        pairs = len(trees.pairs(shape))
        degrees = rng.multinomial(rng.integers(6), np.ones(pairs) / pairs).tolist()
        yield spelled(DistanceFunction(shape, tuple(own), tuple(degrees), shell))


def random_model(
    seed=0, shapes=tuple(SHAPES), per_shape=8, numbers=NUMBERS, highest=3, bodies_per_shape=0
):
    """Two shells with learned channels, three weightings, a wall, and unlike element pairs.

    With all the stars among its shapes, it has an embedding too.
    """
    rng = np.random.default_rng(seed)
    count = len(numbers)

    def pairs(low, high):
        values = rng.uniform(low, high, (count, count))
        return (values + values.T) / 2

    def learned():
        shape, envelope = (count, count, 6), np.linspace(0.1, 1.5, 6)
        return {key: envelope * rng.normal(size=shape) for key in np.ndindex(highest + 1, 5)}

    t = np.linspace(0, 1, 100)
    shells = tuple(
        Shell(pairs(cutoff - 0.3, cutoff), orthonormal_recurrence(t, 1 + k * t, 5), learned())
        for k, cutoff in enumerate([3.0, 3.5])
    )
    weights = np.vstack([np.ones(count), rng.normal(size=(2, count))])
    functions = set()
    for shape in shapes:
        wanted = len(functions) + per_shape
        while len(functions) < wanted:
            bonds = [
                Bond(*map(int, rng.integers([0, 0, 0, LEARNED], [highest + 1, 5, 2, 3])))
                for _ in range(bond_count(shape))
            ]
            if rng.random() < 0.4:  # repeated bonds take a path of their own
                bonds[-1] = bonds[len(bonds) // 2 - 1 + (len(bonds) > 2)]
            found = functions_of(shape, bonds, int(rng.integers(3)))
            functions.update(found[k] for k in rng.permutation(len(found))[:2])
    core = Core(pairs(1.7, 2.1), pairs(0.3, 0.5))
    for shape in shapes:
        functions.update(random_distance_functions(rng, shape, bodies_per_shape, count))
    embedding = None
    if per_shape and set(STARS) <= set(shapes):
        stars = [f for f in ordered(functions) if isinstance(f, Function) and f.shape in STARS]
        inputs = tuple(
            g for f in stars[::2] for g in functions_of(f.shape, f.bonds) if not g.centre
        )
        unit_weights = rng.normal(size=(11, len(inputs))) * [0.3 ** len(f.bonds) for f in inputs]
        embedding = Embedding(inputs, unit_weights, rng.normal(size=(11, count)))
        functions.update(unit_function(*pair) for pair in [(0, 0), (0, 2), (3, 1), (9, 0), (10, 1)])
        functions.update(f._replace(centre=c) for f in stars[-3:] for c in range(3))
    basis = Basis(numbers, core, shells, weights, tuple(ordered(functions)), embedding=embedding)
    scales = [0.3 ** (bond_count(f.shape) if f.shape in SHAPES else 1) for f in basis.functions]
    coefficients, wall = rng.normal(size=len(basis)) * scales, Wall(np.array([2.0, 3.0]), 0.02)
    return Model(basis, coefficients, rng.uniform(-9, -1, count), wall=wall)


def scattered(count, cell, pbc, seed=0, closest=1.4):
    """Random atoms of three elements, some inside each other's core."""
    rng = np.random.default_rng(seed)
    atoms = Atoms(cell=cell, pbc=pbc)
    while len(atoms) < count:
        trial = atoms + Atoms([NUMBERS[len(atoms) % 3]], [rng.random(3) @ atoms.cell])
        if not atoms or trial.get_distances(-1, range(len(atoms)), mic=True).min() > closest:
            atoms = trial
    return atoms


def _open_cluster():
    atoms = scattered(9, [4.5, 4.5, 4.5], False, seed=4)
    atoms.cell = None
    return atoms


SKEWED = [[8.4, 0.3, -0.4], [2.1, 7.2, 0.5], [-1.4, 1.7, 6.4]]
STRUCTURES = {
    "one atom": Atoms("Mo", cell=[[2.6, 0.1, 0], [0.9, 2.5, 0.2], [0.5, 0.8, 2.4]], pbc=True),
    "tiny": scattered(3, [3.1, 3.4, 3.7], True, seed=1),
    "triclinic": scattered(18, SKEWED, True, seed=2),
    "slab": scattered(10, [5.5, 5.1, 4.6, 90, 90, 70], [True, True, False], seed=3),
    "open": _open_cluster(),
}


def evaluated(model, atoms, **options):
    """A copy of `atoms` with the model's calculator."""
    atoms = atoms.copy()
    atoms.calc = MBSGCalculator(model, **options)
    return atoms


def assert_close(found, expected, tolerance=1e-9):
    """Relative to the largest expected entry, or to 1 where symmetry makes them all zero."""
    scale = max(np.max(np.abs(expected), initial=0), 1.0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale)
