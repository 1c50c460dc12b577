"""Moving runs of vectors, among themselves and to arrays with a row for each atom."""

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import inlined
from mbpot.engine.lanes import LANES, Lanes, Pointer, scalars, splat
from mbpot.engine.neighbours import NO_ATOM


@inlined
def clear(width: int, vectors: Pointer) -> None:
    for m in range(width):
        vectors[m] = splat(0.0)


@inlined
def copy(width: int, source: Pointer, target: Pointer) -> None:
    for m in range(width):
        target[m] = source[m]


@inlined
def inner(width: int, left: Pointer, right: Pointer) -> Lanes:
    total = left[0] * right[0]
    for m in range(1, width):
        total += left[m] * right[m]
    return total


@inlined
def load_rows(rows: Floats, atoms: Ints, first: int, count: int, target: Pointer) -> None:
    """target[k] = rows[atoms, first + k]."""
    for lane in range(LANES):
        for k in range(count):
            scalars(target + k)[lane] = rows[max(atoms[lane], 0), first + k]


@inlined
def add_rows(source: Pointer, count: int, atoms: Ints, rows: Floats) -> None:
    """rows[atoms, k] += source[k]."""
    for lane in range(LANES):
        if atoms[lane] != NO_ATOM:
            for k in range(count):
                rows[atoms[lane], k] += scalars(source + k)[lane]
