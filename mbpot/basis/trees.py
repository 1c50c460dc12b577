"""The seven shapes as trees of distinct atoms, and their symmetries.

Atom 0 is the root, at the tree's centre, and every other atom has a bond to an earlier one.
"""

from functools import cache
from itertools import combinations, permutations

Permutation = tuple[int, ...]

PARENTS = {  # of atoms 1, 2, ...
    2: (0,),
    3: (0, 0),
    41: (0, 0, 2),
    42: (0, 0, 0),
    51: (0, 0, 1, 2),
    52: (0, 0, 0, 3),
    53: (0, 0, 0, 0),
}
NAMES = {
    1: "units of the embedding",
    2: "pairs",
    3: "triples",
    41: "4-body snakes",
    42: "4-body stars",
    51: "5-body snakes",
    52: "5-body forks",
    53: "5-body stars",
}


def atom_count(shape: int) -> int:
    return 1 + len(PARENTS[shape])


@cache
def pairs(shape: int) -> list[tuple[int, int]]:
    """The order of a body's distances: (0, 1), (0, 2), ..., (1, 2), ..."""
    return list(combinations(range(atom_count(shape)), 2))


@cache
def steps(shape: int, a: int, b: int) -> int:
    """How many bonds lie between two atoms."""
    return 0 if a == b else 1 + steps(shape, min(a, b), PARENTS[shape][max(a, b) - 1])


def depth(shape: int) -> int:
    """How many bonds a body reaches from its root."""
    return steps(shape, 0, atom_count(shape) - 1)


@cache
def automorphisms(shape: int) -> list[Permutation]:
    """The permutations of the atoms that turn bonds into bonds."""
    bonds = [(parent, atom) for atom, parent in enumerate(PARENTS[shape], 1)]
    return [
        image
        for image in permutations(range(atom_count(shape)))
        if all(steps(shape, image[a], image[b]) == 1 for a, b in bonds)
    ]


@cache
def symmetries(shape: int, elements: tuple[int, ...]) -> list[Permutation]:
    """The automorphisms that keep each atom's element."""
    return [g for g in automorphisms(shape) if permuted(elements, g) == elements]


@cache
def on_pairs(shape: int, image: Permutation) -> Permutation:
    """What a permutation of the atoms does to the distances."""
    order = pairs(shape)
    return tuple(order.index((min(image[a], image[b]), max(image[a], image[b]))) for a, b in order)


def permuted(values: tuple[int, ...], image: Permutation) -> tuple[int, ...]:
    return tuple(values[k] for k in image)


def predecessor(shape: int, elements: tuple[int, ...], atom: int) -> int:
    """The atom that `atom` must follow in the neighbour list, or 0 if there is none.

    These rules leave one way, from a given root, to lay the tree on a body.
    """
    return max(
        (
            earlier
            for earlier in range(1, atom)
            for g in symmetries(shape, elements)
            if g[earlier] == atom and g[:earlier] == tuple(range(earlier))
        ),
        default=0,
    )


def root_count(shape: int, elements: tuple[int, ...]) -> int:
    """How many of a body's atoms can be its root: 2 for a symmetric pair or four-snake, else 1."""
    return len({g[0] for g in symmetries(shape, elements)})
