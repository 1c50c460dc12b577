"""The contract and dot steps, which see only a block's values."""

from typing import Any

import numpy as np

from mbpot.arrays import Ints
from mbpot.basis.harmonics import MAX_L
from mbpot.engine.jit import counted, inlined, step, unrolled
from mbpot.engine.lanes import Lanes, Pointer, flat, if_less, registers, splat
from mbpot.engine.vectors import clear, copy, inner
from mbpot.model.couplings import LISTED
from mbpot.model.plan import Dots, Products


@unrolled
def _add_entries(
    width: int, products: Products, steps: Ints, values: Pointer, target: Pointer
) -> None:
    """target[M] += Σ c · left[a] · right[b]."""
    entries, factors, total = flat(products.entries), flat(products.factors), registers()
    copy(width, target, total)
    for k in range(len(steps)):
        left, right, coupling = values + steps[k, 0], values + steps[k, 1], steps[k, 2]
        first = np.int64(products.couplings[coupling, 1])
        while first < products.couplings[coupling, 2]:
            for m in range(width):
                e = first + m
                total[m] += factors[e] * left[entries[2 * e]] * right[entries[2 * e + 1]]
            first += width
    copy(width, total, target)


@counted
def _add_product(
    a: int,
    b: int,
    L: int,
    left: Pointer,
    u: Lanes,
    v: Lanes,
    factors: Any,
    first: int,
    out: Pointer,
) -> None:
    """The complex products of `mbpot.model.couplings`, for left_a and right_b = u + iv."""
    if abs(a - b) > L:
        return
    x, y, to_sum = left[a], left[-a], factors[first + 2 * a]
    if a == 0:
        out[b] += to_sum * x * u
        if b > 0:
            out[-b] += to_sum * x * v
        return
    if a + b <= MAX_L and a + b <= L:
        out[a + b] += to_sum * (x * u - y * v)
        out[-a - b] += to_sum * (y * u + x * v)
    if b > 0:
        to_difference = factors[first + 2 * a + 1]
        out[abs(a - b)] += to_difference * (x * u + y * v)
        if a != b:
            out[-abs(a - b)] += to_difference * (y * u - x * v if a > b else x * v - y * u)


@counted
def _add_order(
    b: int,
    L: int,
    la: int,
    left: Pointer,
    right: Pointer,
    is_odd: bool,
    factors: Any,
    first: int,
    out: Pointer,
) -> None:
    u, v = right[b], right[-b] if b else splat(0.0)
    if is_odd:
        u, v = -1.0 * v, u
    _add_product(la, b, L, left, u, v, factors, 2 * (first + b * (la + 1)), out)


@counted
def _copy_order(m: int, source: Pointer, target: Pointer) -> None:
    target[m], target[-m] = source[m], source[-m]


@inlined
def _add_products(
    width: int, products: Products, steps: Ints, values: Pointer, target: Pointer
) -> None:
    L, out, orders = width // 2, registers() + MAX_L, flat(products.orders)
    _copy_order(L, target + L, out)
    for k in range(len(steps)):
        step, factors = 3 * k, flat(products.complex_factors)
        row = 3 * np.int64(flat(steps)[step + 2])
        la, lb, first = np.int64(orders[row]), np.int64(orders[row + 1]), orders[row + 2]
        left, right = values + (flat(steps)[step] + la), values + (flat(steps)[step + 1] + lb)
        _add_order(lb, L, la, left, right, (L + la + lb) & 1 == 1, factors, first, out)
    _copy_order(L, out, target + L)


@step
def contract(products: Products, targets: Ints, steps: Ints, values: Pointer, fresh: bool) -> None:
    """Add each target's `steps` to it. They are all of one kind."""
    for k in range(len(targets)):
        target, width = values + flat(targets)[4 * k], np.int64(flat(targets)[4 * k + 1])
        own = steps[flat(targets)[4 * k + 2] : flat(targets)[4 * k + 3]]
        if fresh:
            clear(width, target)
        if flat(products.orders)[3 * flat(own)[2]] == LISTED:
            _add_entries(width, products, own, values, target)
        else:
            _add_products(width, products, own, values, target)


@unrolled
def _dot_one(
    width: int, dots: Dots, k: int, centre: int, values: Pointer, size: int, energies: Pointer
) -> None:
    total, target = registers(), values + dots.dots[k, 0]
    clear(width, total)
    for e in range(dots.dots[k, 2], dots.dots[k, 3]):
        source = values + flat(dots.sources)[e]
        amplitude = flat(dots.amplitudes)[e * dots.amplitudes.shape[1] + centre]
        for m in range(width):
            total[m] += amplitude * source[m]
    energies[0] += 0.5 * inner(width, target, total)
    copy(width, total, target + size)


@step
def dot(dots: Dots, centre: int, values: Pointer, size: int, energies: Pointer) -> None:
    """Start every adjoint from the dot products that its branch takes part in, and the wall."""
    for k in range(len(dots.dots)):
        _dot_one(dots.dots[k, 1], dots, k, centre, values, size, energies)
    for k in range(len(dots.walls)):
        density, onset, strength = values + dots.densities[k, 0], dots.walls[k, 0], dots.walls[k, 1]
        excess = density[0] * (1 / onset) - 1.0
        excess = if_less(excess, 0.0, 0.0, excess)
        steepness = strength * (excess * excess) * (excess * excess)
        energies[0] += steepness * excess
        density[size] += steepness * (5 / onset)
