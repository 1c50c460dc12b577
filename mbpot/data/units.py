"""Factors from a file's units to eV and Å, with ASE's constants."""

from dataclasses import dataclass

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
SIGNS = {"tension": 1.0, "compression": -1.0}
_SPELLINGS = {
    "a": "angstrom",
    "å": "angstrom",
    "ang": "angstrom",
    "ångström": "angstrom",
    "bars": "bar",
    "electronvolt": "ev",
    "ha": "hartree",
    "kb": "kbar",
    "ry": "rydberg",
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
        if options.stress_unit and "/" in options.stress_unit:
            stress = _quotient(options.stress_unit.rstrip("^3³"), 3, "stress_unit")
        elif options.stress_unit:
            stress = _factor(options.stress_unit, PRESSURES, "stress_unit")
            if not options.stress_sign:
                raise InputError(
                    f"stresses in {options.stress_unit} come with either sign: give --stress-sign "
                    "compression (positive under compression, as in VASP and LAMMPS) or tension"
                )
        if not options.stress_sign:
            return cls(energy, length, force, stress, -energy)
        sign = _factor(options.stress_sign, SIGNS, "stress_sign")
        return cls(energy, length, force, sign * stress, sign * energy)


def _factor(name: str, table: dict[str, float], option: str) -> float:
    word = name.strip().lower()
    for known, factor in table.items():
        if known.lower() == _SPELLINGS.get(word, word):
            return factor
    raise InputError(f"{flag(option)}: {name!r} is not one of {', '.join(table)}")


def _quotient(name: str, power: int, option: str) -> float:
    energy, _, length = name.rpartition("/")
    return _factor(energy or name, ENERGIES, option) / _factor(length, LENGTHS, option) ** power
