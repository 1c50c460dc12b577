"""Everything a user can set about a learning run. A TOML file has the same keys."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict, Field, TypeAdapter

from mbpot.errors import InputError
from mbpot.files import read_toml
from mbpot.fit.settings import Settings, validated
from mbpot.scoring.baseline import NamedCalculator

Kelvin = Annotated[float, Field(ge=0, le=1e5)]
GPa = Annotated[float, Field(ge=-1e3, le=1e4)]


@dataclass(frozen=True)
class Stage:
    """A stretch of dynamics. Two temperatures or pressures make a ramp."""

    time: Annotated[float, Field(gt=0, le=1e4)]  # ps
    temperature: Kelvin | tuple[Kelvin, Kelvin]
    pressure: GPa | tuple[GPa, GPa] | None = None  # None keeps the volume


@dataclass(frozen=True)
class Learning:
    """docs/active-learning.md describes each setting."""

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)

    schedule: Annotated[tuple[Stage, ...], Field(min_length=1)]
    oracle: NamedCalculator | None = None
    threshold: Annotated[float, Field(gt=1)] = 2.0
    batch: Annotated[int, Field(ge=1, le=1000)] = 6
    max_labels: Annotated[int, Field(ge=4, le=99_999)] = 300
    functions: Annotated[int, Field(ge=5, le=5000)] | None = None
    timestep: Annotated[float, Field(ge=0.01, le=20)] | None = None  # fs
    seed: Annotated[int, Field(ge=0)] = 0
    fit: Settings = field(default_factory=Settings)

    @property
    def has_pressure(self) -> bool:
        return any(stage.pressure is not None for stage in self.schedule)


_ADAPTER = TypeAdapter(Learning)


def learning_from(values: dict[str, Any], origin: str = "settings") -> Learning:
    learning = validated(_ADAPTER, values, origin)
    if learning.fit.baseline:
        raise InputError(f"{origin}: a learning run cannot have a baseline")
    return learning


def as_values(learning: Learning) -> dict[str, Any]:
    """Plain values that `learning_from` takes back."""
    return _ADAPTER.dump_python(learning, warnings=False)


def read_learning(path: str | Path) -> Learning:
    return learning_from(read_toml(path), str(path))
