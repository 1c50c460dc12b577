"""The contract and dot steps, which see only a block's values."""

import numpy as np

from mbpot.arrays import Ints
from mbpot.engine.jit import inlined, step, unrolled
from mbpot.engine.lanes import Pointer, flat, if_less, registers
from mbpot.engine.vectors import clear, copy, inner
from mbpot.model.plan import Dots, Products


@inlined
def add_product(
    width: int, products: Products, coupling: int, left: Pointer, right: Pointer, total: Pointer
) -> None:
    """total[M] += Σ c · left[a] · right[b]."""
    entries, factors, spans = (
        flat(products.entries),
        flat(products.factors),
        flat(products.couplings),
    )
    first = np.int64(spans[3 * coupling + 1])
    while first < spans[3 * coupling + 2]:
        for m in range(width):
            e = first + m
            total[m] += factors[e] * left[entries[2 * e]] * right[entries[2 * e + 1]]
        first += width


@unrolled
def _contract_one(
    width: int, products: Products, first: int, stop: int, values: Pointer, target: Pointer
) -> None:
    total, steps = registers(), flat(products.steps)
    copy(width, target, total)
    for k in range(first, stop):
        add_product(
            width,
            products,
            steps[3 * k + 2],
            values + steps[3 * k],
            values + steps[3 * k + 1],
            total,
        )
    copy(width, total, target)


@step
def contract(products: Products, targets: Ints, values: Pointer, fresh: bool) -> None:
    for k in range(len(targets)):
        target, width = values + targets[k, 0], targets[k, 1]
        if fresh:
            clear(width, target)
        _contract_one(width, products, targets[k, 2], targets[k, 3], values, target)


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
