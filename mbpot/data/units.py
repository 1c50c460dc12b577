"""Factors from a file's units to eV and Å, with ASE's constants."""

from dataclasses import dataclass, replace
from typing import Any

from ase import units

from mbpot.data.options import ReadOptions, flag
from mbpot.errors import InputError

ENERGIES = {
    "eV": 1.0,
    "meV": 1e-3,
    "hartree": units.Hartree,
    "rydberg": units.Rydberg,
    "kcal/mol": units.kcal / units.mol,
    "kJ/mol": units.kJ / units.mol,
}
LENGTHS = {"angstrom": 1.0, "bohr": units.Bohr, "nm": units.nm}
PRESSURES = {
    "GPa": units.GPa,
    "MPa": 1e6 * units.Pascal,
    "Pa": units.Pascal,
    "kbar": 1e3 * units.bar,
    "bar": units.bar,
    "atm": 101325 * units.Pascal,
}
KBAR = PRESSURES["kbar"]
SIGNS = {"tension": 1.0, "compression": -1.0}
_SPELLINGS = {
    "a": "angstrom",
    "å": "angstrom",
    "a0": "bohr",
    "ang": "angstrom",
    "angstroms": "angstrom",
    "ångström": "angstrom",
    "bars": "bar",
    "electronvolt": "ev",
    "eh": "hartree",
    "ha": "hartree",
    "hartrees": "hartree",
    "kb": "kbar",
    "ry": "rydberg",
}

_QUANTITIES = {
    "energy": ("energy", "e"),
    "length": ("length", "distance", "position", "positions", "pos", "r"),
    "force": ("force", "forces", "f"),
    "stress": ("stress",),
}
_UNIT_KEYS = {
    f"{word}_{unit}": quantity
    for quantity, words in _QUANTITIES.items()
    for word in words
    for unit in ("unit", "units")
}


@dataclass(frozen=True)
class Units:
    """What to multiply a file's numbers by. `stress` and `virial` include the sign."""

    energy: float = 1.0
    length: float = 1.0
    force: float = 1.0
    stress: float = 1.0
    virial: float = -1.0  # gives stress times volume

    @classmethod
    def of(cls, options: ReadOptions) -> Units:
        energy = _factor(options.energy_unit or "eV", ENERGIES, "energy_unit")
        length = _factor(options.length_unit or "angstrom", LENGTHS, "length_unit")
        force, stress = energy / length, energy / length**3
        if options.force_unit:
            force = _quotient(options.force_unit, 1, "force_unit")
        if options.stress_unit:
            stress = _stress(options.stress_unit)
            if "/" not in options.stress_unit and not options.stress_sign:
                raise InputError(
                    f"stresses in {options.stress_unit} come with either sign: give --stress-sign "
                    "compression (positive under compression, as in VASP and LAMMPS) or tension"
                )
        if not options.stress_sign:
            return cls(energy, length, force, stress, -energy)
        sign = _factor(options.stress_sign, SIGNS, "stress_sign")
        return cls(energy, length, force, sign * stress, sign * energy)


def stated_factor(quantity: str, name: str) -> float:
    """The factor for a unit of energy, length, force or stress that a file names."""
    try:
        if quantity == "force":
            return _quotient(name, 1, "force_unit")
        if quantity == "stress":
            return _stress(name)
        return _factor(name, ENERGIES if quantity == "energy" else LENGTHS, f"{quantity}_unit")
    except InputError:
        raise InputError(f"the file gives its {quantity} in an unknown unit, {name!r}") from None


def with_stated_units(options: ReadOptions, info: dict[str, Any]) -> ReadOptions:
    """The options, with the units that a frame's keys (in lower case) state in place of theirs."""
    stated: dict[str, Any] = {}
    for key in info.keys() & _UNIT_KEYS.keys():
        name = stated[f"{_UNIT_KEYS[key]}_unit"] = str(info[key])
        stated_factor(_UNIT_KEYS[key], name)
    return replace(options, **stated) if stated else options


def _stress(name: str) -> float:
    if "/" in name:
        return _quotient(name.rstrip("*^3³"), 3, "stress_unit")
    return _factor(name, PRESSURES, "stress_unit")


def _factor(name: str, table: dict[str, float], option: str) -> float:
    word = name.strip().lower()
    for known, factor in table.items():
        if known.lower() == _SPELLINGS.get(word, word):
            return factor
    raise InputError(f"{flag(option)}: {name!r} is not one of {', '.join(table)}")


def _quotient(name: str, power: int, option: str) -> float:
    energy, _, length = name.rpartition("/")
    return _factor(energy or name, ENERGIES, option) / _factor(length, LENGTHS, option) ** power
