"""Functions of the `angles` descriptor: each is the dot product of two branches.

bond    A[b](i)     = Σ_j R_b(r_ij) Y_l(u_ij)
couple  T[a,b,L](i) = (A[a](i) × A[b](i))_L
hop     H[a,b,L](i) = Σ_j (R_a(r_ij) Y_l(u_ij) × A[b](j))_L
unit    a scalar of `mbpot.basis.embedding`
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from mbpot.basis.harmonics import MAX_L, coupling

ONE, BOND, COUPLE, HOP, UNIT = "one", "bond", "couple", "hop", "unit"
EMBEDDED, NO_UNIT = 1, -1  # in place of a shape, since a unit has no bodies; and of a unit
LEARNED = -1  # in place of a weighting
BONDS_IN = {ONE: 0, BOND: 1, COUPLE: 2, HOP: 2}

# The digits are the number of atoms in the body and the thesis's grade of connection.
SHAPES = {
    2: (ONE, BOND),  # pair
    3: (BOND, BOND),  # triple
    41: (BOND, HOP),  # snake
    42: (BOND, COUPLE),  # star
    51: (HOP, HOP),  # snake
    52: (COUPLE, HOP),  # fork
    53: (COUPLE, COUPLE),  # star
}
STARS = tuple(shape for shape, kinds in SHAPES.items() if HOP not in kinds)


class Bond(NamedTuple):
    """An angular order and a radial channel, R = weights[weighting, z_j] · p[shell, n](r).

    If the weighting is LEARNED, R is the shell's learned channel (l, n).
    """

    l: int
    n: int
    shell: int = 0
    weighting: int = 0


class Branch(NamedTuple):
    """2L + 1 numbers per atom that rotate like Y_L. A hop's bonds are (near, far)."""

    kind: str
    L: int
    bonds: tuple[Bond, ...]
    unit: int = NO_UNIT


class Function(NamedTuple):
    """Σ_i weights[centre, z_i] · left(i)·right(i), with `bonds` listing left's, then right's."""

    shape: int
    bonds: tuple[Bond, ...]
    L: int
    centre: int = 0
    unit: int = NO_UNIT

    @property
    def branches(self) -> tuple[Branch, Branch]:
        if self.shape == EMBEDDED:
            return Branch(ONE, 0, ()), Branch(UNIT, 0, (), self.unit)
        left, right = SHAPES[self.shape]
        split = BONDS_IN[left]
        return Branch(left, self.L, self.bonds[:split]), Branch(right, self.L, self.bonds[split:])

    @property
    def degree(self) -> int:
        """The total polynomial degree, radial and angular."""
        return sum(bond.l + bond.n for bond in self.bonds)

    @property
    def element_degree(self) -> int:
        """How many of the body's atoms the function tells apart by a weighting.

        Learned channels and units differ with the centre's element already.
        """
        is_plain = any(bond.weighting != LEARNED for bond in self.bonds)
        return (is_plain and self.centre > 0) + sum(bond.weighting > 0 for bond in self.bonds)


def unit_function(unit: int, centre: int = 0) -> Function:
    return Function(EMBEDDED, (), 0, centre, unit)


def on_centre(function: Function, centre: int) -> list[Function]:
    """The functions of the same bonds, or the same unit, with another centre weighting."""
    if function.shape == EMBEDDED:
        return [unit_function(function.unit, centre)]
    return functions_of(function.shape, function.bonds, centre)


def bond_count(shape: int) -> int:
    return sum(BONDS_IN[kind] for kind in SHAPES[shape])


def functions_of(shape: int, bonds: Sequence[Bond], centre: int = 0) -> list[Function]:
    """The independent invariants of these bonds, in the one spelling that bases use.

    Spellings that the tree's symmetry makes equal give the same list. Among them the
    cheapest to evaluate is chosen: the lowest L, and the lowest l at the far end of a hop.
    """
    b = list(bonds)
    if sum(bond.l for bond in b) % 2 or any(bond.l > MAX_L for bond in b):
        return []
    if shape == 2 and b[0].weighting > centre:
        b[0], centre = b[0]._replace(weighting=centre), b[0].weighting
    elif shape == 41 and b[1].weighting != LEARNED and (b[0], centre) < (b[2], b[1].weighting):
        b, centre = [b[2], b[1]._replace(weighting=centre), b[0]], b[1].weighting
    elif shape == 51:
        b = min(b, b[2:] + b[:2])
    elif shape == 52:
        b[:2] = sorted(b[:2])
    elif shape in (3, 42, 53):
        b.sort()
    pattern = tuple((bond.l, b.index(bond)) for bond in b)
    return [Function(shape, tuple(b), L, centre) for L in _independent_orders(shape, pattern)]


@cache
def _independent_orders(shape: int, pattern: tuple[tuple[int, int], ...]) -> list[int]:
    """The L that give independent functions. `pattern` holds (l, identity) for each bond."""
    left, right = SHAPES[shape]
    split = BONDS_IN[left]
    orders = sorted(_reach(left, pattern[:split]) & _reach(right, pattern[split:]))
    if shape != 53 or pattern[1] != pattern[2]:
        return orders
    # One bond in both couples ties the orders together: keep those that raise the rank.
    rng = np.random.default_rng(0)
    samples = {bond: rng.normal(size=(40, 2 * bond[0] + 1)) for bond in pattern}

    def couple(a: tuple[int, int], b: tuple[int, int], L: int) -> np.ndarray:
        return np.einsum("Mab,sa,sb->sM", coupling(a[0], b[0], L), samples[a], samples[b])

    kept: dict[int, np.ndarray] = {}
    for L in orders:
        value = (couple(pattern[0], pattern[1], L) * couple(pattern[2], pattern[3], L)).sum(1)
        if np.linalg.matrix_rank([*kept.values(), value], tol=1e-8) > len(kept):
            kept[L] = value
    return list(kept)


def _reach(kind: str, pattern: tuple[tuple[int, int], ...]) -> set[int]:
    """The L for which a branch exists and is not zero."""
    if kind in (ONE, BOND):
        return {sum(l for l, _ in pattern)}
    (la, _), (lb, _) = pattern
    step = 2 if kind == COUPLE and pattern[0] == pattern[1] else 1
    return set(range(abs(la - lb), min(la + lb, MAX_L) + 1, step))
