"""The small models whose channels are learned: stars over a few channels for each l."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from mbpot.basis.angles import LEARNED, STARS, Bond, Function, functions_of, unit_function
from mbpot.basis.basis import Basis
from mbpot.basis.embedding import Embedding
from mbpot.basis.index_sets import total_degree
from mbpot.fit.channels.network import KNOTS


class Size(NamedTuple):
    channels: tuple[int, ...]  # for l = 0, 1, ...
    triples: int  # the highest degree of three bonds. One or two bonds are in every function
    quadruples: int
    units: int  # of the embedding, which reads the lowest stars
    reach: float  # times the cutoff that suits small models of plain polynomials
    least: float  # nearest-neighbour distances: large models gain from a shell that those leave out
    steps: int  # of gradient descent


SIZES = (
    Size((5, 3, 2, 1), 6, 3, 16, 0.92, 0, 2500),
    Size((6, 4, 3, 2, 1), 7, 4, 16, 0.96, 1.6, 5000),
    Size((8, 6, 5, 4, 3, 1), 8, 4, 32, 1.04, 1.75, 7000),
)
MOST_INPUTS = 130


def stars_of(size: Size, space: Basis, shapes: Sequence[int]) -> Basis:
    """Its numbers are still zero. The last shell serves l = 0, and the one before the rest."""
    count, long = len(space.numbers), len(space.shells) - 1
    functions = [f for f in _stars(size, max(long - 1, 0), long) if f.shape in shapes]
    bonds, zeros = {b for f in functions for b in f.bonds}, np.zeros((count, count, KNOTS))
    shells = (
        replace(shell, learned={(b.l, b.n): zeros for b in bonds if b.shell == k})
        for k, shell in enumerate(space.shells)
    )
    # A unit has bodies of every order, so it is not for users who have limited that.
    units = size.units * (set(STARS) <= set(shapes))
    lowest = sorted(functions, key=lambda f: (len(f.bonds) > 2, f.degree))[:MOST_INPUTS]
    inputs = tuple(sorted(lowest, key=lambda f: f.L))  # the engines take each width in one go
    embedding = Embedding(inputs, np.zeros((units, len(inputs))), np.zeros((units, count)))
    functions += map(unit_function, range(units))
    return replace(space, shells=tuple(shells), functions=tuple(functions), embedding=embedding)


@cache
def _stars(size: Size, short: int, long: int) -> list[Function]:
    learned = {
        Bond(l, n): Bond(l, n, short if l else long, LEARNED)
        for l, count in enumerate(size.channels)
        for n in range(count)
    }
    most = 2 * max(bond.l + bond.n for bond in learned)
    plain = total_degree({2: most, 3: most, 42: size.triples, 53: size.quadruples})
    kept = (f for f in plain if learned.keys() >= set(f.bonds))
    return sorted({g for f in kept for g in functions_of(f.shape, [learned[b] for b in f.bonds])})
