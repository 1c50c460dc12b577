"""The structure of a record, checked for what no calculation can have had."""

from functools import lru_cache

import numpy as np
from ase.data import chemical_symbols

from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.data.record import Record, floats
from mbpot.errors import InputError

LARGEST_COORDINATE = 1e8  # Å
SMALLEST_SPACING = 0.45  # Å, of the atoms of a periodic cell; hydrogen at 1 TPa has twice that

_ASKEW = np.array([1, np.e, np.pi])  # along it, atoms in different places seldom coincide


def checked_structure(record: Record, length: float, group: str, source: str) -> Frame:
    numbers = np.array(record.numbers, dtype=int)
    if not numbers.size:
        raise InputError("there are no atoms")
    if numbers.min() < 1 or numbers.max() >= len(chemical_symbols):
        raise InputError(f"atomic numbers must be from 1 to {len(chemical_symbols) - 1}")
    positions = floats(record.positions, "a position", (len(numbers), 3)) * length
    cell = floats([0] * 3 if record.cell is None else record.cell, "the cell", (3, 3), (3,))
    cell = (cell if cell.ndim == 2 else np.diag(cell)) * length
    if max(np.abs(positions).max(), np.abs(cell).max()) > LARGEST_COORDINATE:
        raise InputError(f"a coordinate exceeds {LARGEST_COORDINATE:g} Å")
    if len(set((positions * _ASKEW).sum(axis=1).tolist())) < len(numbers):
        _check_places(positions)
    pbc = np.full(3, cell.any() if record.pbc is None else record.pbc, dtype=bool)
    _check_cell(cell.tobytes(), pbc.tobytes(), len(numbers))
    return Frame(numbers, positions, cell, pbc, group=group, source=source)


def _check_places(positions: Floats) -> None:
    places: dict[tuple[float, ...], int] = {}
    for atom, place in enumerate(map(tuple, positions.tolist()), 1):
        if places.setdefault(place, atom) != atom:
            raise InputError(f"atoms {places[place]} and {atom} are in the same place")


@lru_cache(maxsize=256)  # most frames repeat a cell
def _check_cell(cell_bytes: bytes, pbc_bytes: bytes, atoms: int) -> None:
    """A neighbour search in a flat or tiny cell would never end."""
    cell, pbc = np.frombuffer(cell_bytes).reshape(3, 3), np.frombuffer(pbc_bytes, dtype=bool)
    if not pbc.any():
        return
    gram = cell[pbc] @ cell[pbc].T
    squares, size = gram.diagonal(), np.linalg.det(gram)  # size: volume, area or length, squared
    if size <= 1e-12 * squares.prod():
        raise InputError("the frame is periodic, but its cell is missing or degenerate")
    too_dense = pbc.all() and size**0.5 < atoms * SMALLEST_SPACING**3
    if too_dense or squares.min() < SMALLEST_SPACING**2 or size < SMALLEST_SPACING**6:
        raise InputError(
            "the cell is too small for its atoms in Å: check it, or give --length-unit"
        )
