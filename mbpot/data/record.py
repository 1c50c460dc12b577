"""A structure as a file holds it, before its labels are chosen and its units converted."""

from dataclasses import dataclass, field
from enum import StrEnum
from math import prod
from typing import Any

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms, FixCartesian
from ase.data import atomic_numbers

from mbpot.arrays import Bools, Floats, Ints
from mbpot.data.units import Units
from mbpot.errors import InputError

MOST_ATOMS = 10_000_000  # in one frame

_PLAIN = str.maketrans("[],Dd−", "   ee-")  # lists, Fortran exponents, the typographic minus


class Flaw(StrEnum):
    """Why a step is left out."""

    UNCONVERGED = "as the SCF did not converge (--keep-unconverged keeps such steps)"
    UNFINISHED = "as unfinished or cut off"
    NO_STEP = "as the file holds no finished step"
    UNPLACED = "as the positions or the cell are not printed"
    PREDICTED = "as predicted by VASP's force field"
    UNLABELLED = "for lack of labels"


@dataclass(slots=True)
class Record:
    """What every format's reader yields. Numbers may still be text."""

    numbers: Any  # (atoms,)
    positions: Any
    cell: Any = None
    pbc: Any = None  # None: periodic if there is a cell
    info: dict[str, Any] = field(default_factory=dict)  # values of the whole frame
    arrays: dict[str, Any] = field(default_factory=dict)  # values per atom
    units: Units | None = None  # set by formats that fix their units and signs
    unstated: tuple[str, ...] = ()  # the unit options that this format cannot do without
    fixed: Bools | None = None  # (atoms, 3): where a force of zero may only mean "held fixed"
    flaw: Flaw | None = None  # with one, the structure may be missing
    note: str = ""  # what the user should know of how the labels were read

    @classmethod
    def of(cls, atoms: Atoms) -> Record:
        """Takes the calculator's raw results: get_forces() would zero those on fixed atoms."""
        info, arrays = dict(atoms.info), dict(atoms.arrays)
        results = getattr(atoms.calc, "results", {})
        prefix = "calc_" if results.keys() & (info | arrays).keys() else ""
        for key in ("energy", "free_energy", "forces", "stress"):
            if results.get(key) is not None:
                (arrays if key == "forces" else info)[prefix + key] = results[key]
        fixed = np.zeros((len(atoms), 3), dtype=bool)
        for constraint in atoms.constraints:
            if isinstance(constraint, FixAtoms | FixCartesian):
                fixed[constraint.index] |= getattr(constraint, "mask", True)
        structure = atoms.numbers, atoms.positions, atoms.cell.array, atoms.pbc
        return cls(*structure, info, arrays, fixed=fixed)


def floats(value: Any, what: str, *shapes: tuple[int, ...]) -> Floats:
    """A finite copy of `value` (text, words or an array) in the first of `shapes` that fits."""
    if isinstance(value, str):
        value = value.removeprefix("_JSON").translate(_PLAIN).split()
    try:
        array = np.array(value, dtype=float)
    except ValueError, TypeError:
        words = np.ravel(np.array(value, dtype=object))
        array = np.array([_number(str(word), what) for word in words])
    if not np.isfinite(array).all():
        raise InputError(f"{what} is not finite")
    for shape in shapes:
        # Forces of shape (3, atoms) have the right size too.
        if array.size == prod(shape) and (
            array.ndim < 2 or array.shape[-1:] == (shape or (1,))[-1:]
        ):
            return array.reshape(shape)
    wanted = " or ".join("×".join(map(str, shape or (1,))) for shape in shapes)
    raise InputError(
        f"{what} holds {'×'.join(map(str, array.shape or (1,)))} numbers, not {wanted}"
    )


def _number(word: str, what: str) -> float:
    try:
        return float(word.translate(_PLAIN))
    except ValueError:
        raise InputError(f"{what}: {word[:40]!r} is not a number") from None


def atom_count(text: str) -> int:
    """The number of atoms that a file claims for a frame."""
    word = text.strip()
    if not word.isdecimal():
        raise InputError(f"expected the number of atoms, found {word[:60]!r}")
    if len(word) > 20 or not 0 < int(word) <= MOST_ATOMS:
        raise InputError(f"{word[:20]} atoms: a frame holds from 1 to {MOST_ATOMS:,}")
    return int(word)


def numbers_of_symbols(symbols: Any) -> Ints:
    """Atomic numbers (atoms,) of chemical symbols in any letter case."""
    known = {
        symbol: atomic_numbers.get(symbol.capitalize(), 0) for symbol in dict.fromkeys(symbols)
    }
    for symbol, number in known.items():
        if not number:
            raise InputError(f"{symbol[:40]!r} is not a chemical element")
    return np.array([known[symbol] for symbol in symbols], dtype=int)


def numbers_of_types(types: Any, elements: tuple[str, ...], first: int) -> Ints:
    """Atomic numbers (atoms,) of integer types, of which `first` stands for elements[0]."""
    types = np.asarray(types).astype(int)
    if types.min() < first or types.max() >= first + len(elements):
        listed = ", ".join(map(str, np.unique(types)[:20]))
        raise InputError(
            f"the atoms have integer types ({listed}): name the elements of types {first}, "
            f"{first + 1}, ... with --elements, as in --elements O,H"
        )
    return numbers_of_symbols(elements)[types - first]
