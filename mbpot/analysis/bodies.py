"""A model's pair and triple functions, as curves."""

import numpy as np

from mbpot.arrays import Bools, Floats, Ints
from mbpot.engine.evaluator import Evaluator
from mbpot.engine.neighbours import joined, system_of
from mbpot.model.model import Model


def pair_function(model: Model, a: int, b: int, r: Floats) -> Floats:
    """The energy of the pair terms and the core, in eV, for elements `a` and `b` at distances r."""
    return _energies(_only(model, 2), np.array([a, b]), r[:, None, None] * [[0, 0, 0], [1, 0, 0]])


def triple_function(model: Model, a: int, b: int, r: Floats, degrees: Floats) -> Floats:
    """(angles, distances) the triple terms' energy, in eV, of b-a-b with two bonds of length r.

    It counts only what the atom `a` gains by having both bonds: E_a(both) - 2 E_a(one).
    """
    angle, triples = np.radians(degrees), _only(model, 3)
    arms = np.zeros((len(angle), 3, 3))
    arms[:, 1, 0], arms[:, 2, 0], arms[:, 2, 1] = 1, np.cos(angle), np.sin(angle)
    shapes = (arms[:, None] * r[:, None, None]).reshape(-1, 3, 3)
    centre = np.array([True, False, False])
    both = _energies(triples, np.array([a, b, b]), shapes, centre).reshape(len(angle), -1)
    return both - 2 * _energies(triples, np.array([a, b]), shapes[: len(r), :2], centre[:2])


def _only(model: Model, shape: int) -> Model:
    kept = np.array([function.shape == shape for function in model.basis.functions], bool)
    basis = model.basis.with_functions(f for f in model.basis.functions if f.shape == shape)
    return Model(basis, model.coefficients[kept], 0 * model.one_body)


def _energies(
    model: Model, elements: Ints, clusters: Floats, counted: Bools | None = None
) -> Floats:
    """Energies of `clusters` (count, atoms, 3) in the xy plane, stacked far apart in one system."""
    cutoff, count = model.basis.cutoff, len(clusters)
    positions = (clusters + np.arange(count)[:, None, None] * [0, 0, cutoff + 1]).reshape(-1, 3)
    kinds = np.tile(elements, count).astype(np.int32)
    system = joined([system_of(positions, np.zeros((3, 3)), np.zeros(3, bool), kinds, cutoff)])
    energies = Evaluator(model, threads=1)(system).energies.reshape(count, -1)
    return energies.sum(axis=1, where=True if counted is None else counted)
