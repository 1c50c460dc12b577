"""Functions of the `distances` descriptor: polynomials in all distances of a body (thesis 6.1).

    B = Σ_bodies Π_bonds f_cut(ρ) · mean over the symmetries of Π_pairs P_degree(ρ)

ρ is the frozen distance of `mbpot.basis.radial`.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, pairwise, product
from typing import NamedTuple

from mbpot.basis import trees

MAX_DEGREE = 31  # in one distance


class DistanceFunction(NamedTuple):
    shape: int
    elements: tuple[int, ...]  # of each atom of the tree
    degrees: tuple[int, ...]  # of each of `trees.pairs`
    shell: int = 0  # whose cutoff ends the bonds

    @property
    def degree(self) -> int:
        return sum(self.degrees)

    @property
    def element_degree(self) -> int:
        """No contrasts: each assignment of elements has functions of its own."""
        return 0

    @property
    def body(self) -> DistanceFunction:
        """The function of degree 0, which stands for the bodies that this one sums over."""
        return self._replace(degrees=(0,) * len(self.degrees))

    @property
    def orbit(self) -> list[tuple[int, ...]]:
        """The degrees of the distinct products that it is the mean of."""
        images = trees.symmetries(self.shape, self.elements)
        return sorted({trees.permuted(self.degrees, trees.on_pairs(self.shape, g)) for g in images})


def spelled(function: DistanceFunction) -> DistanceFunction:
    """The one spelling that bases use, among those that the tree's symmetry makes equal."""
    shape, elements, degrees, shell = function
    least = min(
        (trees.permuted(elements, g), trees.permuted(degrees, trees.on_pairs(shape, g)))
        for g in trees.automorphisms(shape)
    )
    return DistanceFunction(shape, *least, shell)


def bodies_of(shape: int, element_count: int, shell: int = 0) -> list[DistanceFunction]:
    """One function of degree 0 for each assignment of elements."""
    zeros = (0,) * len(trees.pairs(shape))
    assignments = product(range(element_count), repeat=trees.atom_count(shape))
    return sorted({spelled(DistanceFunction(shape, own, zeros, shell)) for own in assignments})


def of_degree(body: DistanceFunction, degree: int) -> list[DistanceFunction]:
    """The body's functions of exactly this total degree: the thesis's block W."""
    images = trees.symmetries(body.shape, body.elements)
    moves = tuple(trees.on_pairs(body.shape, g) for g in images)
    return [body._replace(degrees=degrees) for degrees in _least_of_orbits(moves, degree)]


@cache
def _least_of_orbits(moves: tuple[trees.Permutation, ...], degree: int) -> list[tuple[int, ...]]:
    places = degree + len(moves[0]) - 1
    every = (
        tuple(b - a - 1 for a, b in pairwise((-1, *bars, places)))
        for bars in combinations(range(places), len(moves[0]) - 1)
    )
    return [own for own in every if all(own <= trees.permuted(own, move) for move in moves)]


def neighbours(function: DistanceFunction) -> Iterator[DistanceFunction]:
    """The functions one degree higher or lower in one distance."""
    for (k, degree), change in product(enumerate(function.degrees), (-1, 1)):
        if 0 <= degree + change <= MAX_DEGREE:
            degrees = (*function.degrees[:k], degree + change, *function.degrees[k + 1 :])
            yield spelled(function._replace(degrees=degrees))
