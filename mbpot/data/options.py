"""What a user can say about data files that the files do not say themselves."""

from dataclasses import dataclass, field
from typing import Any


def _option(text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class ReadOptions:
    """How to read data. None is "not given": the file decides, or reading stops if it cannot.

    A key may be several, separated by commas, or "none" to leave that label out. Units and the
    stress sign do not apply to formats that fix their own, such as the output of a DFT code.
    """

    energy_key: str | None = _option("Key of the reference energy, or 'none'.")
    forces_key: str | None = _option("Key of the reference forces, or 'none'.")
    stress_key: str | None = _option("Key of the reference stress, or 'none'.")
    virial_key: str | None = _option(
        "Key of the reference virial, an energy, in place of a stress."
    )
    energy_unit: str | None = _option("eV, meV, hartree, rydberg, kcal/mol or kJ/mol.")
    length_unit: str | None = _option("angstrom, bohr or nm.")
    force_unit: str | None = _option("ENERGY/LENGTH, such as hartree/bohr, if not the two above.")
    stress_unit: str | None = _option("GPa, MPa, Pa, kbar, bar, atm or ENERGY/LENGTH^3.")
    stress_sign: str | None = _option(
        "What positive stresses or virials mean in the file: tension or compression."
    )
    elements: tuple[str, ...] = _option("Elements of integer atom types, in order: O,H.", ())
    file_format: str | None = _option("Format of the files, if it is not recognised.")
    keep_unconverged: bool = _option("Keep DFT steps whose SCF cycle did not converge.", False)
    checks: bool = _option("Stop at implausible labels; without checks, only warn.", True)


def flag(name: str) -> str:
    """The command-line flag of a field."""
    return "--" + name.replace("_", "-")
