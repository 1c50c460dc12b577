"""From a record to a frame: choose the labels and their weights, and convert the units."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from ase.stress import full_3x3_to_voigt_6_stress

from mbpot.arrays import Bools, Floats
from mbpot.data.frame import Frame
from mbpot.data.keys import Candidates, candidates, family, given_keys
from mbpot.data.options import ReadOptions, flag
from mbpot.data.record import Record, floats
from mbpot.data.structure import checked_structure
from mbpot.data.units import Units, with_stated_units
from mbpot.errors import InputError

LARGEST_LABEL = 1e15  # in eV and Å: beyond any calculation, and its square is still finite
BALANCED = 5e-3  # eV/Å: what rounding may add to the sum of all forces

_UNIT_HINTS = {
    "energy_unit": "--energy-unit (eV, hartree, kcal/mol, ...)",
    "length_unit": "--length-unit (angstrom, bohr or nm)",
}

_WEIGHT_KEYS = {
    "energy": "config_energy_weight",
    "forces": "config_forces_weight",
    "stress": "config_stress_weight",
    "virial": "config_virials_weight",
}
_GRADIENT = re.compile(r"(?i)(?<!neg_)(?<!negative_)(?<![a-z])grad(ient)?s?(?![a-z])")


class Labeller:
    """Makes frames of the records of one file, and counts what it used."""

    def __init__(self, options: ReadOptions, group: str, labelled: bool = True) -> None:
        self.options, self.group, self.labelled = options, group, labelled
        self.units = Units.of(options)
        self.used: Counter[str] = Counter()  # phrase -> frames
        self.keys: dict[str, None] = {}  # every key met, in order
        self.first_energy: tuple[str, ...] = ()

    def frame(self, record: Record, source: str) -> Frame:
        info = {str(key).lower(): value for key, value in record.info.items()}
        units = self._units(record, info)
        group = " ".join(str(info.get("config_type", "")).split()) or self.group
        frame = checked_structure(record, units.length, group, source)
        if not self.labelled:
            return frame
        if record.note:
            self.used[record.note] += 1
        # NEP multiplies the errors by `weight` before it squares them.
        weight = (
            _weight(info, "config_weight")
            if "config_weight" in info
            else _weight(info, "weight") ** 2
        )
        return replace(frame, weight=weight, **self._labels(record, info, frame, units))

    def _units(self, record: Record, info: dict[str, Any]) -> Units:
        """What the file says goes before the options."""
        if record.units:
            if self.units != Units():
                self.used["the format's own units and signs"] += 1
            return record.units
        options = with_stated_units(self.options, info)
        needed = [name for name in record.unstated if self.labelled or name == "length_unit"]
        if missing := [_UNIT_HINTS[name] for name in needed if not getattr(options, name)]:
            raise InputError(f"the file does not state its units: give {' and '.join(missing)}")
        if options is self.options:
            return self.units
        self.used["the units that the file states"] += 1
        return Units.of(options)

    def _labels(
        self, record: Record, info: dict[str, Any], frame: Frame, units: Units
    ) -> dict[str, Any]:
        values = record.info | record.arrays
        self.keys.update(dict.fromkeys(map(str, values)))
        keys = candidates(tuple(map(str, record.info)), tuple(record.arrays), self.options)
        weights = {kind: _weight(info, key) for kind, key in _WEIGHT_KEYS.items()}
        if absent := {kind: () for kind, weight in weights.items() if not weight}:
            keys = replace(keys, **absent)  # MACE's placeholders, which need not even be numbers
        self._check_one_calculation(keys)
        energies = {k: float(floats(values[k], repr(k), ())) * units.energy for k in keys.energy}
        labels = {
            "energy": self._only("energy", energies, keys, rtol=0),
            "forces": self._only("forces", self._forces(record, values, keys, units), keys, rtol=0),
            "stress": self._only(
                "stress", self._stresses(frame, values, keys, units), keys, rtol=1e-3
            ),
        }
        if not keys.stress:
            weights["stress"] = weights["virial"]
        label_weights = tuple(1.0 if labels[kind] is None else weights[kind] for kind in labels)
        return labels | {"label_weights": label_weights}

    def _forces(
        self, record: Record, values: dict[str, Any], keys: Candidates, units: Units
    ) -> dict[str, Floats]:
        forces = {}
        for key in keys.forces:
            forces[key] = floats(values[key], repr(key), (len(record.numbers), 3)) * units.force
            if _GRADIENT.search(key):
                forces[key] *= -1
                self.used[f"{key!r} negated"] += 1
        genuine = {k: f for k, f in forces.items() if not _is_zeroed(f, record.fixed)}
        if forces and not genuine:
            self.used["forces left out, as zeroed on fixed atoms"] += 1
        return genuine

    def _stresses(
        self, frame: Frame, values: dict[str, Any], keys: Candidates, units: Units
    ) -> dict[str, Floats]:
        stresses = {}
        if frame.pbc.all():
            volume = frame.volume if keys.virial else 1.0
            stresses = {k: _voigt(values[k], k) * units.stress for k in keys.stress}
            stresses |= {k: _voigt(values[k], k) * units.virial / volume for k in keys.virial}
            # Exact zeros are what writers put where no stress was computed.
            stresses = {key: stress for key, stress in stresses.items() if stress.any()}
        if not stresses and (keys.stress or keys.virial):
            self.used["stress left out, as all zero or not fully periodic"] += 1
        return stresses

    def _only(self, label: str, values: dict[str, Any], keys: Candidates, rtol: float) -> Any:
        """The value that all the candidates agree on, or None if there are none."""
        if not values:
            return None
        (key, value), *rest = values.items()
        if not all(np.allclose(value, other, rtol=rtol, atol=1e-5) for _, other in rest):
            choices = [
                f"{flag('virial' if k in keys.virial else label)}-key {k}" for k in sorted(values)
            ]
            raise InputError(
                f"several keys could be the reference {label}, and they differ: "
                f"give {' or '.join(choices)}"
            )
        if (abs(value) if label == "energy" else np.abs(value).max()) > LARGEST_LABEL:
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
                f"--energy-key with one of them, or --energy-key {before},{now} if both come from "
                "the same code and settings"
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
            "Name unusual keys with --energy-key and --forces-key, and give --energy-unit unless "
            "they are in eV"
        )


def has_labels(frame: Frame) -> bool:
    return any(label is not None for label in (frame.energy, frame.forces, frame.stress))


def _weight(info: dict[str, Any], key: str) -> float:
    if key not in info:
        return 1.0
    weight = float(floats(info[key], f"the {key}", ()))
    if not 0 <= weight < LARGEST_LABEL:
        raise InputError(f"the {key} is {weight:g}; it must be from 0 to {LARGEST_LABEL:g}")
    return weight


def _is_zeroed(forces: Floats, fixed: Bools | None) -> bool:
    """Whether zeros stand in for the forces on fixed atoms. Symmetry makes true zeros too."""
    if forces.all():
        return False
    if fixed is not None and fixed.any() and not forces[fixed].any():
        return bool(forces.any() or (fixed.all() and len(forces) > 1))
    # A symmetry that cancels the whole force on one atom cancels the sum of all forces too.
    has_still_atom = not forces.any(axis=1).all()
    return has_still_atom and bool(np.linalg.norm(forces.sum(axis=0)) > BALANCED)


def _voigt(value: Any, key: str) -> Floats:
    tensor = floats(value, repr(key), (6,), (3, 3))
    return tensor if tensor.shape == (6,) else full_3x3_to_voigt_6_stress(tensor)
