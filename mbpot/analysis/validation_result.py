"""What a validation found, and its table."""

from dataclasses import dataclass
from typing import Any

from mbpot.analysis.findings import Findings, describe
from mbpot.analysis.reference import Reference
from mbpot.analysis.table import Table


@dataclass(frozen=True)
class Validation:
    specimen: str  # what was examined, in words
    found: Findings  # for the model
    second: Findings | None  # for the second calculator
    reference: Reference
    skipped: list[str]  # parts that were asked for, but do not apply to the specimen

    @property
    def warnings(self) -> list[str]:
        others = self.second.warnings if self.second else []
        return self.found.warnings + [f"second calculator, {line}" for line in others]

    def table(self) -> Table:
        others = {"reference": self.reference.values, "second": self.second and self.second.values}
        given = {name: values for name, values in others.items() if values}
        rows = []
        for name, value in self.found.values.items():
            unit, meaning = describe(name) or ("", "")
            row: list[Any] = [name, _shown(value, unit), unit]
            for values in given.values():
                other = values.get(name)
                is_relative = other is not None and abs(other) > 1e-2
                off = f"{value / other - 1:+z.1%}" if other and is_relative else ""
                row += ["" if other is None else _shown(other, unit), off]
            rows.append([*row, meaning])
        columns = [column for name in given for column in (name, "off by")]
        return Table(self.specimen, ["property", "model", "unit", *columns, "what"], rows)


def _shown(value: float, unit: str) -> float | int:
    """Whole numbers where decimals would be noise."""
    return round(value) if unit in ("K", "1/cm") or (unit == "GPa" and abs(value) > 30) else value
