from itertools import permutations, product

import numpy as np
import pytest
from ase import Atoms
from hypothesis import given
from hypothesis import strategies as st
from specimens import NUMBERS, random_model

from mbpot import Frame
from mbpot.basis.angles import SHAPES, Bond, Function, bond_count, functions_of
from mbpot.basis.elements import element_weights
from mbpot.basis.index_sets import missing_blocks, neighbours, total_degree
from mbpot.basis.radial import orthonormal_recurrence
from mbpot.engine.design import Design


def energies_of(functions, frames=400):
    """(functions, frames) total energies on random clusters, each scaled to unit norm."""
    rng, basis = np.random.default_rng(0), random_model().basis.with_functions(functions)
    grid = 2.2 * np.indices((3, 2, 2)).reshape(3, -1).T
    clusters = [
        Frame.of(Atoms(rng.choice(NUMBERS, 12), grid + rng.uniform(-0.5, 0.5, (12, 3))))
        for _ in range(frames)
    ]
    values = Design(basis).values(clusters, np.repeat(np.arange(frames), 12))[:-1]
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    return values / np.where(norms > 1e-9, norms, np.inf)


def rank(functions):
    return np.linalg.matrix_rank(energies_of(functions, 2 * len(functions) + 50), tol=1e-9)


@pytest.mark.parametrize(("degree", "weightings"), [(4, 1), (2, 3)])
def test_listed_functions_are_independent(degree, weightings):
    functions = total_degree(dict.fromkeys(SHAPES, degree), weightings, shell=1)
    assert rank(functions) == len(functions)


@pytest.mark.parametrize(
    "orders", [(1, 1, 1, 1), (2, 2, 2, 2), (1, 1, 2, 2), (1, 1, 1, 3), (2, 2, 2, 4)]
)
def test_listed_stars_span_every_pairing(orders):
    bonds = [Bond(l, 0, 1) for l in orders]
    spellings = {
        Function(53, order, L)
        for order in permutations(bonds)
        for L in range(9)
        if all(abs(a.l - b.l) <= L <= a.l + b.l for a, b in (order[:2], order[2:]))
        if L % 2 == 0 or (order[0] != order[1] and order[2] != order[3])  # or else it is zero
    }
    listed = functions_of(53, bonds)
    assert rank(sorted(spellings)) == rank(listed) == len(listed)


def test_a_snake_read_backwards_is_the_listed_one():
    for la, wa, centre in product((1, 3), range(2), range(2)):
        bonds = Bond(1, 0, 1, 1), Bond(la, 1, 1, wa), Bond(2, 1, 0, 2)
        (listed,) = functions_of(41, bonds, centre)
        assert listed.bonds[0] == bonds[2]
        assert rank([listed, Function(41, bonds, 1, centre)]) == 1


bonds = st.builds(Bond, st.integers(0, 4), st.integers(0, 3), st.integers(0, 1), st.integers(0, 2))


@given(st.sampled_from(list(SHAPES)), st.lists(bonds, min_size=4, max_size=4), st.integers(0, 2))
def test_spellings_are_canonical(shape, four, centre):
    for function in functions_of(shape, four[: bond_count(shape)], centre):
        for other in [function, *neighbours(function, (0, 1), 3)]:
            assert other in functions_of(other.shape, other.bonds, other.centre)


def test_holes_in_an_index_set_are_found():
    assert missing_blocks({(2, 0), (2, 1), (3, 0)}) == set()
    assert missing_blocks({(2, 0), (2, 2), (42, 0)}) == {(2, 1), (3, 0)}


def test_polynomials_are_orthonormal():
    t = np.random.default_rng(0).beta(2, 3, 500)
    rows = orthonormal_recurrence(t, np.ones(500), 12)
    p = [0 * t, rows[0, 0] * t**2]
    for a, b, c in rows[1:]:
        p.append((a * t + b) * p[-1] + c * p[-2])
    np.testing.assert_allclose(np.inner(p[1:], p[1:]) / 500, np.eye(12), atol=1e-9)


@given(st.lists(st.integers(1, 94), min_size=1, max_size=12, unique=True))
def test_element_weights_are_a_complete_orthogonal_set(numbers):
    weights = element_weights(numbers)
    assert (weights[0] == 1).all()
    np.testing.assert_allclose(weights @ weights.T / len(numbers), np.eye(len(numbers)), atol=1e-6)
