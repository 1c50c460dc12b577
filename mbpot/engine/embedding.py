"""The embed step, from a block's branches to its units, and back."""

import numpy as np

from mbpot.engine.jit import step, unrolled
from mbpot.engine.lanes import Lanes, Pointer, flat, registers, splat, sqrt
from mbpot.engine.vectors import clear, copy, inner
from mbpot.model.layout import UNIT_TILE
from mbpot.model.plan import Products


@unrolled
def _input(width: int, left: Pointer, right: Pointer, out: Pointer) -> None:
    out[0] = inner(width, left, right)


@step
def embed(products: Products, centre: int, values: Pointer) -> None:
    """Set the inputs, the units and their slopes."""
    (first_input, first_unit, first_slope), count = products.embedded[0], len(products.inputs)
    inputs, rows, x = values + first_input, flat(products.inputs), registers()
    for f in range(count):
        left, right = values + rows[3 * f], values + rows[3 * f + 1]
        _input(np.int64(rows[3 * f + 2]), left, right, inputs + f)
    for first in range(0, len(products.biases), UNIT_TILE):
        for h in range(UNIT_TILE):
            x[h] = splat(products.biases[first + h, centre])
        for f in range(count):
            for h in range(UNIT_TILE):
                x[h] += flat(products.unit_weights)[first * count + f * UNIT_TILE + h] * inputs[f]
        for h in range(UNIT_TILE):
            root = sqrt(x[h] * x[h] + 1.0)
            bent = 0.5 * (x[h] + root)
            values[first_unit + first + h] = bent - products.rests[first + h, centre]
            values[first_slope + first + h] = bent / root


@unrolled
def _pull_input(
    width: int, pull: Lanes, left: int, right: int, values: Pointer, adjoints: Pointer
) -> None:
    for m in range(width):
        adjoints[left + m] += pull * values[right + m]
        adjoints[right + m] += pull * values[left + m]


@step
def _pull_inputs(products: Products, values: Pointer, adjoints: Pointer) -> None:
    """From the adjoints of the inputs to those of their branches."""
    pulls, rows = adjoints + products.embedded[0, 0], flat(products.inputs)
    for f in range(len(products.inputs)):
        left, right, width = np.int64(rows[3 * f]), np.int64(rows[3 * f + 1]), rows[3 * f + 2]
        _pull_input(np.int64(width), pulls[f], left, right, values, adjoints)


@step
def pull_units(products: Products, values: Pointer, adjoints: Pointer) -> None:
    """Add the units' adjoints to the branches'. A slope's place gets that of g's argument."""
    (first_input, first_unit, first_slope), count = products.embedded[0], len(products.inputs)
    pulls, x = adjoints + first_input, registers()
    clear(count, pulls)
    for first in range(0, len(products.biases), UNIT_TILE):
        for h in range(UNIT_TILE):
            x[h] = adjoints[first_unit + first + h] * values[first_slope + first + h]
        copy(UNIT_TILE, x, adjoints + (first_slope + first))
        for f in range(count):
            total = pulls[f]
            for h in range(UNIT_TILE):
                total += flat(products.unit_weights)[first * count + f * UNIT_TILE + h] * x[h]
            pulls[f] = total
    _pull_inputs(products, values, adjoints)


@step
def pull_unit(products: Products, unit: int, values: Pointer, adjoints: Pointer) -> None:
    """Set the adjoints to the derivatives of one unit."""
    (first_input, _, first_slope), count = products.embedded[0], len(products.inputs)
    clear(first_input, adjoints)
    for f in range(count):
        weight = products.unit_weights[unit // UNIT_TILE * count + f, unit % UNIT_TILE]
        adjoints[first_input + f] = weight * values[first_slope + unit]
    _pull_inputs(products, values, adjoints)
