"""Everything a user can set about a learning run. A TOML file has the same keys."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import ConfigDict, Field, TypeAdapter

from mbpot.errors import InputError
from mbpot.files import read_toml
from mbpot.fit.settings import Settings, validated
from mbpot.scoring.baseline import NamedCalculator

Kelvin = Annotated[float, Field(ge=0, le=1e5)]
GPa = Annotated[float, Field(ge=-1e3, le=1e4)]
Topic = Literal["strain", "defects", "swaps", "surfaces"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
WIDTH = 7.0  # Å, of a supercell: beyond most of an atom's reach, and still cheap in DFT
BATCH, SMALL_BATCH = 36, 6


@dataclass(frozen=True)
class Stage:
    """A stretch of dynamics. Two temperatures or pressures make a ramp."""

    time: Annotated[float, Field(gt=0, le=1e4)]  # ps
    temperature: Kelvin | tuple[Kelvin, Kelvin]
    pressure: GPa | tuple[GPa, GPa] | None = None  # None keeps the volume


@dataclass(frozen=True)
class Jobs:
    """How to write requests as inputs of a DFT code, and a SLURM script that runs them."""

    code: Literal["vasp", "espresso", "cp2k"]
    template: Path  # an input of that code; for VASP, a folder
    command: str | None = None  # for the shell, in a job's folder
    sbatch: tuple[Annotated[str, Field(pattern=r"^--[a-z-]+(=[^\x00-\x1f\"\\]*)?$")], ...] = ()


@dataclass(frozen=True)
class Learning:
    """docs/active-learning.md describes each setting."""

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)

    schedule: tuple[Stage, ...] = ()
    oracle: NamedCalculator | None = None
    threshold: Annotated[float, Field(gt=1)] = 2.0
    batch: Annotated[int, Field(ge=1, le=1000)] | None = None
    max_labels: Annotated[int, Field(ge=4, le=99_999)] = 300
    functions: Annotated[int, Field(ge=5, le=5000)] | None = None
    timestep: Annotated[float, Field(ge=0.01, le=20)] | None = None  # fs
    seed: Annotated[int, Field(ge=0)] = 0
    fit: Settings = field(default_factory=Settings)
    explore: tuple[Topic, ...] | None = None
    supercell: Annotated[float, Field(ge=0, le=50)] | None = None  # Å
    search: bool | None = None
    temperature: Annotated[float, Field(ge=10, le=1e5)] | None = None  # K
    pressure: Annotated[float, Field(ge=0, le=1e3)] = 0.0  # GPa
    workers: Annotated[int, Field(ge=1, le=1000)] = 1
    jobs: Jobs | None = None

    @property
    def has_pressure(self) -> bool:
        return any(stage.pressure is not None for stage in self.schedule)


_ADAPTER = TypeAdapter(Learning)


def learning_from(values: dict[str, Any], origin: str = "settings") -> Learning:
    learning = validated(_ADAPTER, values, origin)
    if learning.fit.baseline:
        raise InputError(f"{origin}: a learning run cannot have a baseline")
    if learning.schedule and (learning.temperature or learning.pressure):
        raise InputError(f"{origin}: give a schedule, or a temperature and a pressure, not both")
    if learning.jobs and learning.oracle:
        raise InputError(f"{origin}: give an oracle or jobs, not both")
    return learning


def completed(learning: Learning, start_only: bool = False) -> Learning:
    """With the defaults filled in. A run that began with only the start's cell goes on so."""
    fit = learning.fit
    has_size = any(own is not None for own in (learning.functions, fit.degree, fit.max_cost))
    usual: dict[str, Any] = {
        "explore": () if start_only else TOPICS,
        "supercell": 0.0 if start_only else WIDTH,
        "batch": SMALL_BATCH if start_only else BATCH,
        "search": not (start_only or has_size),
    }
    return replace(learning, **{k: v for k, v in usual.items() if getattr(learning, k) is None})


def as_values(learning: Learning) -> dict[str, Any]:
    """Plain values that `learning_from` takes back."""
    return _ADAPTER.dump_python(learning, warnings=False)


def read_learning(path: str | Path) -> Learning:
    learning = learning_from(read_toml(path), str(path))
    if jobs := learning.jobs:
        return replace(learning, jobs=replace(jobs, template=Path(path).parent / jobs.template))
    return learning
