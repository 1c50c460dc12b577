"""The bilinear maps out[M] += Σ c · left[a] · right[b] of a plan, packed for the engines.

Components +m and -m of a branch are the two parts of a complex number z_m. In those terms, the
coupling of two branches takes just two factors for each pair of orders a, b ≥ 0:

    out_(a+b)   += sum factor · left_a · right_b
    out_|a-b|   += difference factor · left_a · conj(right_b), conjugated if a < b

The second line is left out where a or b is 0, and right_b is taken times i if the three l add up
to an odd number. The maps of a hop are linear, and list their entries one by one.
"""

from collections.abc import Hashable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints, table
from mbpot.basis.harmonics import coupling

# A key is (role, la, lb, L, ...), for the table C[M,a,b] of a branch of order L.
Key = tuple[Hashable, ...]
LISTED = -1  # in place of the orders of a map that lists its entries


def dense(role: str, la: int, lb: int, L: int, component: int = 0) -> Floats:
    """The map as an array (out, left, right). Reverse maps have the branch's adjoint left."""
    whole = coupling(la, lb, L)
    match role:
        case "couple":
            return whole
        case "to first":
            return whole.transpose(1, 0, 2)
        case "to second":
            return whole.transpose(2, 0, 1)
        case "to square":  # of a bond that is coupled with itself
            return 2 * whole.transpose(1, 0, 2)
        case "hop":  # linear in the sums Σ_j R Y_a A_b(j), stored [b][a]; right is the constant 1
            return whole.transpose(0, 2, 1).reshape(2 * L + 1, -1, 1)
        case _:  # "to hop": the sum for one component b
            return whole[:, :, component].T[:, :, None]


@cache
def entries(key: Key) -> Floats:
    """Rows (a, b, c) as an array (rounds, width, 3): round r gives each output its r-th term.

    Outputs with fewer terms are padded with zeros, so that an engine keeps all outputs in
    registers and runs one loop of known length.
    """
    whole = dense(*key)  # type: ignore[arg-type]
    packed = np.zeros((np.count_nonzero(whole, axis=(1, 2)).max(), len(whole), 3))
    for out, terms in enumerate(whole):
        a, b = np.nonzero(terms)
        packed[: len(a), out] = np.column_stack([a, b, terms[a, b]])
    return packed


@cache
def complex_factors(key: Key) -> Floats:
    """(orders of right, orders of left, 2) the sum and the difference factor."""
    whole = dense(*key)  # type: ignore[arg-type]
    L, la, lb = (width // 2 for width in whole.shape)
    turn = -1 if (L + la + lb) % 2 else 1
    factors = np.zeros((lb + 1, la + 1, 2))
    for b, a in product(range(lb + 1), range(la + 1)):
        if a + b <= L:
            factors[b, a, 0] = whole[L + turn * (a + b), la + a, lb + b]
        if a and b and abs(a - b) <= L:
            factors[b, a, 1] = whole[L + abs(a - b), la + turn * a, lb + b]
    return factors


class CouplingTables(NamedTuple):
    couplings: Ints  # width, first and stop entry
    orders: Ints  # for each coupling: l of left and of right, or LISTED, and first complex factor
    entries: Ints  # a, b
    factors: Floats  # c, for each entry
    complex_factors: Floats  # of the sum and of the difference


class Couplings:
    """Numbers the maps that a plan uses."""

    def __init__(self) -> None:
        self._index: dict[Key, int] = {}

    def number(self, key: Key) -> int:
        return self._index.setdefault(key, len(self._index))

    def tables(self) -> CouplingTables:
        spans, orders = [], []
        listed: list[Floats] = []
        factors: list[Floats] = []
        for key in self._index:
            width, left, right = dense(*key).shape  # type: ignore[arg-type]
            first = len(listed)
            if key[0] in ("hop", "to hop"):
                orders.append((LISTED, LISTED, len(factors)))
                listed.extend(entries(key).reshape(-1, 3))
            else:
                orders.append((left // 2, right // 2, len(factors)))
                factors.extend(complex_factors(key).reshape(-1, 2))
            spans.append((width, first, len(listed)))
        rows = table(listed, 3, float)
        return CouplingTables(
            table(spans, 3),
            table(orders, 3),
            rows[:, :2].astype(np.int32),
            rows[:, 2:].copy(),
            table(factors, 2, float),
        )
