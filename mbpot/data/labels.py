"""From a record to a frame: check the structure, choose the labels, convert the units."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from ase.data import chemical_symbols
from ase.stress import full_3x3_to_voigt_6_stress

from mbpot.arrays import Bools, Floats
from mbpot.data.frame import Frame
from mbpot.data.keys import Candidates, candidates, family, given_keys
from mbpot.data.options import ReadOptions, flag
from mbpot.data.record import Record, floats
from mbpot.data.units import Units
from mbpot.errors import InputError

LARGEST_COORDINATE = 1e8  # Å
LARGEST_LABEL = 1e15  # in eV and Å: beyond any calculation, and its square is still finite
SMALLEST_SPACING = 0.45  # Å, of the atoms of a periodic cell; hydrogen at 1 TPa has twice that

_UNIT_HINTS = {
    "energy_unit": "--energy-unit (eV, hartree, kcal/mol, ...)",
    "length_unit": "--length-unit (angstrom, bohr or nm)",
}


class Labeller:
    """Makes frames of the records of one file, and counts what it used."""

    def __init__(self, options: ReadOptions, group: str, labelled: bool = True) -> None:
        self.options, self.group, self.labelled = options, group, labelled
        self.units = Units.of(options)
        self.used: Counter[str] = Counter()  # phrase -> frames
        self.keys: dict[str, None] = {}  # every key met, in order
        self.first_energy: tuple[str, ...] = ()

    def frame(self, record: Record, source: str) -> Frame:
        needed = [name for name in record.unstated if self.labelled or name == "length_unit"]
        if missing := [_UNIT_HINTS[name] for name in needed if not getattr(self.options, name)]:
            raise InputError(f"the file does not state its units: give {' and '.join(missing)}")
        units = record.units or self.units
        if record.units and self.units != Units():
            self.used["the format's own units and signs"] += 1
        info = {str(key).lower(): value for key, value in record.info.items()}
        group = " ".join(str(info.get("config_type", "")).split()) or self.group
        frame = _structure(record, units.length, group, source)
        if not self.labelled:
            return frame
        weight = float(floats(info.get("config_weight", info.get("weight", 1)), "the weight", ()))
        if not 0 <= weight < LARGEST_LABEL:
            raise InputError(f"the weight is {weight:g}; it must be from 0 to {LARGEST_LABEL:g}")
        return replace(frame, weight=weight, **self._labels(record, frame, units))

    def _labels(self, record: Record, frame: Frame, units: Units) -> dict[str, Any]:
        values = record.info | record.arrays
        self.keys.update(dict.fromkeys(map(str, values)))
        keys = candidates(tuple(map(str, record.info)), tuple(record.arrays), self.options)
        self._check_one_calculation(keys)
        energies = {k: float(floats(values[k], repr(k), ())) * units.energy for k in keys.energy}
        forces = {k: floats(values[k], repr(k), (len(frame), 3)) * units.force for k in keys.forces}
        stresses = {}
        if frame.pbc.all():
            volume = frame.volume if keys.virial else 1.0
            stresses = {k: _voigt(values[k], k) * units.stress for k in keys.stress}
            stresses |= {k: _voigt(values[k], k) * units.virial / volume for k in keys.virial}
            # Exact zeros are what writers put where no stress was computed.
            stresses = {key: stress for key, stress in stresses.items() if stress.any()}
        if not stresses and (keys.stress or keys.virial):
            self.used["stress left out, as all zero or not fully periodic"] += 1
        return {
            "energy": self._only("energy", energies, keys, rtol=0),
            "forces": self._only("forces", forces, keys, rtol=0),
            "stress": self._only("stress", stresses, keys, rtol=1e-3),
        }

    def _only(self, label: str, found: dict[str, Any], keys: Candidates, rtol: float) -> Any:
        """The value that all the candidates agree on, or None if there are none."""
        if not found:
            return None
        (key, value), *rest = found.items()
        if not all(np.allclose(value, other, rtol=rtol, atol=1e-5) for _, other in rest):
            choices = [
                f"{flag('virial' if k in keys.virial else label)}-key {k}" for k in sorted(found)
            ]
            raise InputError(
                f"several keys could be the reference {label}, and they differ: "
                f"give {' or '.join(choices)}"
            )
        if np.abs(value).max() > LARGEST_LABEL:
            raise InputError(f"{key!r} exceeds {LARGEST_LABEL:g}")
        self.used[f"{label} from {key!r}"] += 1
        return value

    def _check_one_calculation(self, keys: Candidates) -> None:
        self.first_energy = self.first_energy or keys.energy
        if self.options.energy_key or keys.energy in ((), self.first_energy):
            return
        if set(map(family, keys.energy)).isdisjoint(map(family, self.first_energy)):
            before, now = self.first_energy[0], keys.energy[0]
            raise InputError(
                f"the energy is under {now!r} here and under {before!r} in earlier frames: give "
                f"--energy-key with one of them, or --energy-key {before},{now} to use both"
            )

    def check_named_keys(self) -> None:
        """After the last frame: a key that the user named, and no frame has, is a mistake."""
        for name in ("energy_key", "forces_key", "stress_key", "virial_key"):
            wanted = getattr(self.options, name)
            keys = {key.lower() for key in given_keys(wanted)}
            if keys and keys.isdisjoint(map(str.lower, self.keys)):
                raise InputError(f"{flag(name)} {wanted}: no such key; {self.describe_keys()}")

    def describe_keys(self) -> str:
        return f"the keys are {', '.join(list(self.keys)[:30])}" if self.keys else "it has no keys"

    def no_labels(self) -> str:
        return (
            f"no energies, forces or stresses found; {self.describe_keys()}. "
            "Name unusual keys with --energy-key and --forces-key"
        )


def has_labels(frame: Frame) -> bool:
    return any(label is not None for label in (frame.energy, frame.forces, frame.stress))


def _voigt(value: Any, key: str) -> Floats:
    tensor = floats(value, repr(key), (6,), (3, 3))
    return tensor if tensor.shape == (6,) else full_3x3_to_voigt_6_stress(tensor)


def _structure(record: Record, length: float, group: str, source: str) -> Frame:
    numbers = np.array(record.numbers, dtype=int)
    if not numbers.size:
        raise InputError("there are no atoms")
    if numbers.min() < 1 or numbers.max() >= len(chemical_symbols):
        raise InputError(f"atomic numbers must be from 1 to {len(chemical_symbols) - 1}")
    positions = floats(record.positions, "a position", (len(numbers), 3)) * length
    cell = np.zeros((3, 3)) if record.cell is None else floats(record.cell, "the cell", (3, 3))
    cell *= length
    if max(np.abs(positions).max(), np.abs(cell).max()) > LARGEST_COORDINATE:
        raise InputError(f"a coordinate exceeds {LARGEST_COORDINATE:g} Å")
    places: dict[tuple[float, ...], int] = {}
    for atom, place in enumerate(map(tuple, positions.tolist()), 1):
        if places.setdefault(place, atom) != atom:
            raise InputError(f"atoms {places[place]} and {atom} are in the same place")
    pbc = np.full(3, cell.any() if record.pbc is None else record.pbc, dtype=bool)
    _check_cell(cell, pbc, len(numbers))
    return Frame(numbers, positions, cell, pbc, group=group, source=source)


def _check_cell(cell: Floats, pbc: Bools, atoms: int) -> None:
    """A neighbour search in a flat or tiny cell would never end."""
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
