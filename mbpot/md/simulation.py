"""`simulate`: set a run up, watch it, analyse it, and say how far to trust it."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.symbols import symbols2numbers

from mbpot.active.dynamics import usual_timestep
from mbpot.analysis.page import write_numbers
from mbpot.analysis.specimen import start_structure
from mbpot.analysis.trust import ORDINARY, UNKNOWN
from mbpot.engine.threads import thread_count
from mbpot.errors import InputError
from mbpot.fit.progress import SILENT, Progress
from mbpot.md.box import build_box
from mbpot.md.conditions import Conditions, PairStyle, checked
from mbpot.md.estimates import Estimate
from mbpot.md.run import MOLTEN, THERMO, Run, Thermo, watch
from mbpot.model.file import model_of, save_model
from mbpot.model.model import Model
from mbpot.plugin.build import built_plugin, program

# Each is a module here with ATOMS, ASPECT, STEPS, `script_values` and `analyse`, and a script.
PROPERTIES = ("expansion", "melting", "conductivity", "diffusion")
FEWEST_STEPS, PREPARE = 2000, 1500
ATOMS_PER_RANK = 200  # with fewer, ranks mostly wait for each other
DRIFT = 0.05  # of the conserved energy, in kT per atom


@dataclass(frozen=True)
class Simulation:
    values: dict[str, Estimate]
    grade: float | None  # the highest while measuring
    warnings: list[str]
    folder: Path


def simulate(
    name: str,
    model: Model | str | Path | PairStyle,
    conditions: Conditions,
    structure: Atoms | str | Path | None = None,
    crystal: str | None = None,
    output: str | Path | None = None,
    ranks: int | None = None,
    lmp: str | None = None,
    progress: Progress = SILENT,
) -> Simulation:
    """Measure one of PROPERTIES by molecular dynamics in LAMMPS.

    The unit cell is `structure`, or the model's elements on the lattice `crystal`; by default, an
    element's usual crystal. `output` is a new or empty folder. `lmp` is a command that starts
    another LAMMPS than this environment's, with its own launcher.
    """
    if name not in PROPERTIES:
        raise InputError(f"unknown property {name}: use {', '.join(PROPERTIES)}")
    if name == "conductivity" and not find_spec("stacie"):
        raise InputError("conductivity needs STACIE: install mbpot with '.[md]'")
    method: Any = import_module(f"mbpot.md.{name}")
    conditions = checked(conditions, name)
    if conditions.fixed_cell and structure is None:
        raise InputError("a fixed cell needs --structure, to give its size")
    own, pair = _potential(model)
    command = _command(lmp, ranks)
    if own and not lmp:
        built_plugin()

    unit = start_structure(symbols2numbers(list(pair.symbols)), structure, crystal, cubic=True)
    box = build_box(unit, conditions.atoms or method.ATOMS, method.ASPECT, conditions.seed)
    timestep = (conditions.timestep or round(usual_timestep(box.atoms), 1)) / 1000
    steps = THERMO * round(conditions.time / timestep / THERMO) if conditions.time else method.STEPS
    if steps < FEWEST_STEPS:
        raise InputError(f"the time must be at least {FEWEST_STEPS * timestep:.3g} ps")
    run = Run(box, pair.symbols, conditions, timestep, steps, _free_folder(output, name))
    is_graded = bool(own and own.uncertainty)
    script = run.script(
        name,
        pair=pair.commands,
        prepare=min(PREPARE, 2 * THERMO * (steps // (8 * THERMO))),
        is_graded=is_graded,
        ORDINARY=ORDINARY,
        **method.script_values(run),
    )
    _write_inputs(run, own)
    ranks = ranks or (1 if lmp else max(1, min(thread_count(), len(box.atoms) // ATOMS_PER_RANK)))
    progress.say(
        f"{box.atoms.get_chemical_formula()} with steps of {1000 * timestep:g} fs, "
        f"in {run.folder}" + f" on {ranks} ranks" * (ranks > 1)
    )

    stages = watch(run, script, ranks, command, progress)
    measured = [line for key in stages if key.startswith("measuring") for line in stages[key]]
    _check_phase(name, run, measured)
    analysis = method.analyse(run, measured)
    grade = max(line.grade for line in measured) if is_graded else None
    warnings = analysis.warnings + _warnings(name, run, measured)
    if own and not is_graded:
        warnings.append("the model has no grades, so nothing watched for extrapolation")
    analysis.figure.savefig(run.folder / "plot.png", dpi=150)
    numbers = {key: value._asdict() for key, value in analysis.values.items()}
    write_numbers(
        run.folder / "result.json",
        {"values": numbers, "grade": grade, "warnings": warnings}
        | {"conditions": asdict(conditions), "curves": analysis.curves},
    )
    return Simulation(analysis.values, grade, warnings, run.folder)


def _potential(model: Model | str | Path | PairStyle) -> tuple[Model | None, PairStyle]:
    if isinstance(model, PairStyle):
        return None, model
    model = model_of(model)
    if model.baseline:
        raise InputError(
            f"this model needs its baseline {model.baseline}, which only you can write for "
            "LAMMPS: give `simulate` a PairStyle with hybrid/overlay"
        )
    symbols = tuple(model.basis.symbols)
    commands = f"pair_style mbsg precision mixed\npair_coeff * * model.mbsg {' '.join(symbols)}"
    return model, PairStyle(commands, symbols)


def _command(lmp: str | None, ranks: int | None) -> Sequence[str]:
    if ranks is not None and ranks < 1:
        raise InputError(f"there must be at least one rank, not {ranks}")
    if not lmp:
        program("lmp")
        return ()
    if ranks:
        raise InputError("another LAMMPS needs its own launcher: put that into --lmp, not --ranks")
    try:
        first, *rest = shlex.split(lmp)
    except ValueError:
        raise InputError(f"cannot read the command {lmp!r}") from None
    return [str(Path(program(first)).absolute()), *rest]  # it starts in the run's folder


def _free_folder(output: str | Path | None, name: str) -> Path:
    if output is None:
        folders = (Path(name + f"-{k}" * (k > 1)) for k in count(1))
        return next(folder for folder in folders if not folder.exists(follow_symlinks=False))
    folder = Path(output)
    if folder.exists() and not (folder.is_dir() and not any(folder.glob("*"))):
        raise InputError(f"{folder} would be overwritten: name a new or empty folder")
    return folder


def _write_inputs(run: Run, model: Model | None) -> None:
    try:
        run.folder.mkdir(parents=True, exist_ok=True)
        run.box.atoms.write(
            run.folder / "start.data",
            format="lammps-data",
            specorder=list(run.symbols),
            masses=True,
            force_skew=True,
        )
    except OSError as error:
        raise InputError(f"cannot write in {run.folder}: {error.strerror}") from None
    if model:
        save_model(model, run.folder / "model.mbsg")


def _check_phase(name: str, run: Run, measured: list[Thermo]) -> None:
    """A value for another phase than the one asked for would look right, and be wrong."""
    if not measured:
        raise InputError("the crystal melted or changed its structure: lower --temperature")
    if name == "melting" or run.box.reflection is None:
        return
    orders = np.array([line.order for line in measured])
    if run.is_liquid and np.median(orders[-10:]) > 2 * MOLTEN:
        raise InputError("the crystal did not melt, or it froze again: raise --temperature")
    if not run.is_liquid and orders.min() < MOLTEN:
        raise InputError(
            "the crystal melted or changed its structure: lower --temperature, or add --liquid"
        )


def _warnings(name: str, run: Run, measured: list[Thermo]) -> list[str]:
    warnings = []
    if (grade := max(line.grade for line in measured)) > UNKNOWN:
        warnings.append(
            f"the run left the model's data, at grades up to {grade:.3g}. Label some frames of "
            f"{run.folder / 'extrapolating.dump'} and refit"
        )
    thermal = units.kB * run.conditions.temperature * len(run.box.atoms)
    drift = (measured[-1].conserved - measured[0].conserved) / thermal
    if name in ("conductivity", "diffusion") and abs(drift) > DRIFT:  # the others do not tally it
        warnings.append(f"the energy drifted by {drift:.2g} kT per atom: lower --timestep")
    return warnings
