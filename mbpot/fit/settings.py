"""Everything a user can set about a fit. None means: choose it from the training data."""

from dataclasses import dataclass, field, replace
from math import nan
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from mbpot.basis.angles import SHAPES
from mbpot.basis.index_sets import blocks_below
from mbpot.basis.polynomials import Name as PolynomialName
from mbpot.data.options import ReadOptions
from mbpot.errors import InputError
from mbpot.files import read_toml
from mbpot.scoring.baseline import NamedCalculator

Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Cutoff = Annotated[float, Field(ge=1, le=10)]
Cutoffs = Annotated[tuple[Cutoff, ...], Field(min_length=1, max_length=8)]
Degree = Annotated[int, Field(ge=0, le=31)]
Descriptor = Literal["angles", "distances"]


@dataclass(frozen=True)
class Settings:
    """docs/training.md describes each setting. A TOML file has the same keys."""

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)

    # The basis
    max_cost: Positive | None = None
    cost: Literal["time", "functions"] = "time"
    search: Literal["functions", "blocks"] = "functions"
    cutoffs: Cutoffs | dict[int, Cutoff] | None = None
    shapes: tuple[int, ...] = tuple(SHAPES)
    degree: Degree | dict[int, Degree] | None = None  # a fixed basis, with no search
    descriptors: Annotated[tuple[Descriptor, ...], Field(min_length=1)] | None = None
    polynomials: PolynomialName = "legendre"
    taper: Annotated[float, Field(gt=0, le=1)] = 0.4
    core: dict[str, Annotated[float, Field(ge=0.2, le=5)]] = field(default_factory=dict)

    # The loss
    penalty: Positive | None = None
    norm: Literal["roughness", "l2", "sobolev", "body-order"] = "roughness"
    sobolev_order: Annotated[float, Field(ge=0, le=10)] = 0.5
    contrast_penalty: Weight | None = None
    energy_weight: Weight | None = None
    total_energies: bool = False
    force_weight: Weight = 1.0
    stress_weight: Weight | None = None
    group_weights: dict[str, Weight] = field(default_factory=dict)
    frame_weights: dict[int, Weight] = field(default_factory=dict)
    robust: bool = True
    folds: Annotated[int, Field(ge=2, le=20)] = 5

    # The labels
    isolated_energies: dict[str, float] = field(default_factory=dict)
    baseline: NamedCalculator | None = None  # subtracted from the labels
    data: ReadOptions = field(default_factory=ReadOptions)

    # Outside the data
    repair: bool = True
    pressure: Annotated[float, Field(ge=-100, le=1e4)] | None = None  # GPa, of the data on average

    # Extending a model
    same_theory: bool | None = None  # whether the new frames have the old data's level of theory
    old_weight: Positive | None = None  # a factor on the old data

    @property
    def balance(self) -> list[float]:
        """The weights of energies, forces and stresses; NaN for one that the fit is to choose."""
        is_plain = self.total_energies and self.energy_weight is None
        given = 1.0 if is_plain else self.energy_weight, self.force_weight, self.stress_weight
        return [nan if weight is None else weight for weight in given]


DEFAULTS = Settings()
OF_EXTENDING = "same_theory", "old_weight"
_ADAPTER = TypeAdapter(Settings)


def validated(adapter: TypeAdapter[Any], values: dict[str, Any], origin: str) -> Any:
    try:
        return adapter.validate_python(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():  # a number or a pair: one complaint will do
            key = ".".join(str(p) for p in problem["loc"] if not {"-", "["} & set(str(p)))
            is_unknown = "keyword" in problem["type"]
            problems.setdefault(key, "unknown key" if is_unknown else problem["msg"].lower())
        raise InputError(f"{origin}: " + "; ".join(map(": ".join, problems.items()))) from None


def settings_from(values: dict[str, Any], origin: str = "settings") -> Settings:
    settings = validated(_ADAPTER, values, origin)
    tables = {k: v for k in ("degree", "cutoffs") if isinstance(v := getattr(settings, k), dict)}
    if tables and settings.shapes == Settings.shapes:  # then a table says which shapes to use
        settings = replace(settings, shapes=tuple(sorted(next(iter(tables.values())))))
    if unknown := set(settings.shapes) - set(SHAPES):
        raise InputError(f"{origin}: unknown shape {min(unknown)}; there are {list(SHAPES)}")
    smaller = {lower for shape in settings.shapes for lower, _ in blocks_below((shape, 0))}
    if missing := (smaller | {2}) - set(settings.shapes):
        raise InputError(f"{origin}: shapes must also hold {min(missing)}, which others build on")
    for name, table in tables.items():
        if set(table) != set(settings.shapes):
            raise InputError(f"{origin}: {name} must list exactly the shapes {settings.shapes}")
    if "cutoffs" in tables and settings.degree is None and settings.search != "blocks":
        raise InputError(f'{origin}: a cutoff for each shape needs a degree, or search = "blocks"')
    return settings


def as_values(settings: Settings) -> dict[str, Any]:
    """JSON values that `settings_from` takes back."""
    values = _ADAPTER.dump_python(settings, mode="json", warnings=False)
    is_unused = settings.same_theory is settings.old_weight is None  # as in most models' records
    return {k: v for k, v in values.items() if not (is_unused and k in OF_EXTENDING)}


def read_settings(path: str | Path) -> Settings:
    return settings_from(read_toml(path), str(path))
