"""ASE calculators that a settings file names, and the baseline that is taken off the labels."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

from ase.calculators.calculator import BaseCalculator

from mbpot.data.frame import Frame
from mbpot.errors import InputError


@dataclass(frozen=True)
class NamedCalculator:
    """An ASE calculator, as a settings file names it."""

    calculator: str  # "module:Class"
    options: dict[str, Any] = field(default_factory=dict)  # its keyword arguments


def describe(baseline: NamedCalculator | None) -> str:
    if baseline is None:
        return ""
    return f"{baseline.calculator} {json.dumps(asdict(baseline)['options'], default=str)}"


def calculator_of(named: NamedCalculator) -> Any:
    try:
        kind = resolve_name(named.calculator)
        if not (isinstance(kind, type) and issubclass(kind, BaseCalculator)):
            raise TypeError("it is not an ASE calculator class")
        return kind(**named.options)
    except Exception as error:  # a calculator may raise anything
        raise InputError(f"calculator {named.calculator!r} (module:Class): {error}") from None


def less_baseline(frames: Sequence[Frame], baseline: NamedCalculator | None) -> Sequence[Frame]:
    if baseline is None:
        return frames
    calculator = calculator_of(baseline)

    def difference(frame: Frame) -> Frame:
        atoms = frame.to_atoms()
        atoms.calc = calculator
        getters = {
            "energy": atoms.get_potential_energy,
            "forces": atoms.get_forces,
            "stress": atoms.get_stress,
        }
        try:
            labels = {key: getattr(frame, key) for key in getters}
            rest = {k: label - getters[k]() for k, label in labels.items() if label is not None}
        except Exception as error:
            raise InputError(f"the baseline failed on {frame.source}: {error}") from None
        return replace(frame, **rest)

    return [difference(frame) for frame in frames]
