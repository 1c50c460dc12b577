"""Writing design rows, a tile of LANES functions at a time.

The steps hold one atom in each lane. Transposed, a vector holds one atom's numbers for a whole
tile, and a single addition puts them into a row of the matrix.
"""

from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import inlined, step
from mbpot.engine.lanes import (
    LANES,
    Pointer,
    aligned_zeros,
    flat,
    pointer,
    prefetch,
    registers,
    transpose,
)
from mbpot.engine.slots import Scratch

TOTALS = 9  # the force on the centre, and the virial


class Target(NamedTuple):
    """Where a kernel writes: matrix[row, first + function].

    Forces take the first 3 atoms rows; atoms share the other rows, as a rule by frame.
    """

    matrix: Floats  # (rows, columns) from `new_matrix`
    first: int  # a multiple of LANES
    energy_row: Ints  # (atoms,)
    virial_row: Ints  # (atoms,) the first of six; empty for energies alone


class Tile(NamedTuple):
    """One thread's working memory."""

    vectors: Floats  # (TOTALS + 3 slots, LANES functions): the totals, then each slot's gradient
    listed: Ints  # (atoms,) those that a block adds forces to
    is_listed: Ints  # (atoms,) zeros


def new_matrix(rows: int, columns: int) -> Floats:
    """Zeros, with each row aligned and padded to whole tiles."""
    tiles = -(-columns // LANES) | 1  # odd, so that the rows spread over the cache's sets
    return aligned_zeros(rows * tiles).reshape(rows, tiles * LANES)


def new_tile(scratch: Scratch, atoms: int) -> Tile:
    vectors = aligned_zeros((TOTALS + 3 * len(scratch.neighbours)) * LANES)
    return Tile(vectors, np.zeros(atoms, np.int32), np.zeros(atoms, np.int32))


@inlined
def _place(out: Target, row: int, function: int) -> Pointer:
    return pointer(out.matrix) + (row * (out.matrix.shape[1] >> 3) + ((out.first + function) >> 3))


@inlined
def add_tile(vectors: Pointer, atoms: Ints, rows: Ints, k: int, function: int, out: Target) -> None:
    """Add to row rows[atom] + k, in the tile of `function`. Spare lanes must hold zeros."""
    turned = registers()
    transpose(vectors, turned)
    for lane in range(LANES):
        _place(out, flat(rows)[max(atoms[lane], 0)] + k, function)[0] += turned[lane]


@step
def add_derivatives(
    atoms: Ints, scratch: Scratch, used: int, tile: Tile, function: int, out: Target
) -> None:
    """Move the tile's gradients to the rows of the forces and virials."""
    vectors, turned, neighbours = pointer(tile.vectors), registers(), flat(scratch.neighbours)
    per_atom = 3 * out.matrix.shape[1] // LANES
    for k in range(6):
        add_tile(vectors + (3 + k) * LANES, atoms, out.virial_row, k, function, out)
    for axis in range(3):
        transpose(vectors + axis * LANES, turned)
        for lane in range(LANES):
            _place(out, 3 * max(atoms[lane], 0) + axis, function)[0] += turned[lane]
    for s in range(used):
        for axis in range(3):
            transpose(vectors + (TOTALS + 3 * s + axis) * LANES, turned)
            start = _place(out, axis, function)
            for lane in range(LANES):
                start[neighbours[s * LANES + lane] * per_atom] -= turned[lane]


@inlined
def list_neighbours(scratch: Scratch, used: int, tile: Tile) -> int:
    """Put each neighbour of the block into `tile.listed` once, and return their count."""
    count = 0
    for j in scratch.neighbours[:used].flat:
        if not tile.is_listed[j]:
            tile.is_listed[j], tile.listed[count] = 1, j
            count += 1
    for j in tile.listed[:count]:
        tile.is_listed[j] = 0
    return count


@inlined
def fetch_ahead(listed: Ints, function: int, out: Target) -> None:
    """The matrix outgrows the cache. Each function of a tile asks for a share of its rows."""
    for k in range(function & (LANES - 1), len(listed), LANES):
        for axis in range(3):
            prefetch(_place(out, 3 * flat(listed)[k] + axis, function))
