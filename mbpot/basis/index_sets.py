"""Sets of basis functions: by total degree, and the neighbours of a given set."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from mbpot.basis.angles import LEARNED, Bond, Function, bond_count, functions_of, on_centre
from mbpot.basis.distances import DistanceFunction
from mbpot.basis.harmonics import MAX_L
from mbpot.basis.radial import MAX_POLYNOMIALS

# The shapes that one more bond makes of a shape, each with the new bond's place.
_GROWN = {
    2: [(3, 1)],
    3: [(42, 2), (41, 2)],
    42: [(53, 3), (52, 3)],
    41: [(52, 0), (51, 1)],
}


Block = tuple[int, int]  # (shape, degree): the index of the thesis's sparse grid
_ONE_BOND_LESS = {3: 2, 41: 3, 42: 3, 51: 41, 52: 42, 53: 42}


def block_of(function: Function | DistanceFunction) -> Block:
    return function.shape, function.degree


def blocks_below(block: Block) -> set[Block]:
    """What an admissible set must also hold: the lower degrees, and the smaller shapes."""
    shape, degree = block
    smaller = (_ONE_BOND_LESS[shape], 0) if shape in _ONE_BOND_LESS else None
    below = {smaller, *blocks_below(smaller)} if smaller else set()
    return below | {(shape, lower) for lower in range(degree)}


def missing_blocks(blocks: set[Block]) -> set[Block]:
    """Empty if the blocks are admissible."""
    return {lower for block in blocks for lower in blocks_below(block)} - blocks


def total_degree(degrees: Mapping[int, int], weightings: int = 1, shell: int = 0) -> list[Function]:
    """For each shape, all functions with degree + element degree ≤ degrees[shape]."""
    found: set[Function] = set()
    for shape, limit in degrees.items():
        kinds = [
            (Bond(l, n, shell, w), l + n + (w > 0))
            for l, n, w in product(
                range(min(limit, MAX_L) + 1), range(limit + 1), range(weightings)
            )
            if n < MAX_POLYNOMIALS
        ]
        partial: list[tuple[tuple[Bond, ...], int]] = [((), 0)]
        is_star = shape in (3, 42, 53)  # whose bonds have no order
        for _ in range(bond_count(shape)):
            partial = [
                ((*bonds, bond), used + level)
                for bonds, used in partial
                for bond, level in kinds
                if used + level <= limit and not (is_star and bonds and bond < bonds[-1])
            ]
        for bonds, used in partial:
            for centre in range(weightings if used < limit else 1):
                found.update(functions_of(shape, bonds, centre))
    return sorted(found)


def with_contrasts(functions: Iterable[Function], weightings: int) -> Iterator[Function]:
    """Functions that ignore the elements, each also with one contrast on any one of its atoms."""
    for (shape, bonds, *_), weighting in product(functions, range(weightings)):
        yield from functions_of(shape, bonds, weighting)
        for k, bond in enumerate(bonds):
            marked = bond._replace(weighting=weighting)
            yield from functions_of(shape, (*bonds[:k], marked, *bonds[k + 1 :]))


def neighbours(function: Function, shells: Sequence[int], weightings: int) -> Iterator[Function]:
    """The functions one step away in degree, cutoff, elements or shape, and its other L.

    Some may name a learned channel that their shell lacks.
    """
    shape, bonds, _, centre, _ = function
    for other in range(weightings):
        yield from on_centre(function, other)
    for changed in _changed_bonds(bonds, shells, weightings) if bonds else ():
        yield from functions_of(shape, changed, centre)
    for grown, place in _GROWN.get(shape, ()):
        for shell, turned in product({bond.shell for bond in bonds}, (bonds, bonds[::-1])):
            added = (*turned[:place], Bond(0, 0, shell), *turned[place:])
            yield from functions_of(grown, added, centre)
        for shell in shells if any(bond.weighting == LEARNED for bond in bonds) else ():
            added = (*bonds[:place], Bond(0, 0, shell, LEARNED), *bonds[place:])
            yield from functions_of(grown, added, centre)


def _changed_bonds(
    bonds: tuple[Bond, ...], shells: Sequence[int], weightings: int
) -> Iterable[list[Bond]]:
    def changed(changes: Mapping[int, Bond]) -> list[Bond]:
        return [changes.get(k, bond) for k, bond in enumerate(bonds)]

    for k, (l, n, shell, weighting) in enumerate(bonds):
        for m in (n - 1, n + 1):
            if 0 <= m < MAX_POLYNOMIALS:
                yield changed({k: Bond(l, m, shell, weighting)})
        yield from (changed({k: Bond(l, n, s, weighting)}) for s in shells if s != shell)
        # A learned channel tells the elements apart already.
        others = [0] if weighting == LEARNED else set(range(LEARNED, weightings)) - {weighting}
        yield from (changed({k: Bond(l, n, shell, w)}) for w in others)
        # Parity ties the angular orders together: they rise in twos.
        for j, other in enumerate(bonds[:k]):
            yield changed({k: Bond(l + 1, n, shell, weighting), j: Bond(other.l + 1, *other[1:])})
    yield from ([Bond(b.l, b.n, s, b.weighting) for b in bonds] for s in shells)
