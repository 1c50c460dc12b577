"""`distill`: from structures to a fast potential, with a teacher in the place of DFT."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator

from mbpot import ranks
from mbpot.active.dynamics import relaxed
from mbpot.active.exploring import explore, mixed, new_minima, typical
from mbpot.active.folder import Folder, Round, opened
from mbpot.active.labelling import compute_pending
from mbpot.active.oracle import labelled
from mbpot.active.plan import Plan, plans_for
from mbpot.active.settings import Learning, completed, learning_from
from mbpot.active.starter import starter_model
from mbpot.active.structures import Structures, read_request, setup_of, starts_from, write_request
from mbpot.active.student_report import assessed, write_student_report
from mbpot.data.frame import Frame
from mbpot.data.identity import data_hash
from mbpot.errors import InputError
from mbpot.fit.fitting import fit_model
from mbpot.fit.progress import SILENT, Progress
from mbpot.model.file import load_model, save_model
from mbpot.model.model import Model
from mbpot.teachers import DEFAULT_TEACHER, teacher_calculator

ATOMS, FEWEST_ATOMS = 7000, 500  # that the teacher labels from dynamics
MAX_COST = 1.5  # µs per atom-step
# Left to itself, a fit would raise these for the few heavy frames, at the cost of all forces.
BALANCE = {"energy_weight": 2e3, "stress_weight": 2.0}
EXTREME = 1 / 6  # of a round's frames at most. Labels are cheap, so typical ones cover much
SHARES = 0.15, 0.35, 0.5  # of those atoms in each round
TESTED = 0.2  # as many more are labelled for the report
RELAXED_ATOMS = 800  # steps times atoms that the teacher may spend on relaxing a start
FEWEST_FRAMES = 4  # in a round, however large the cell


class Distilled(NamedTuple):
    model: Model
    report: Path
    labels: Path  # a folder of the teacher's frames


def distill(
    structures: Structures,
    output: str | Path,
    teacher: str | BaseCalculator = DEFAULT_TEACHER,
    temperature: float | None = None,
    pressure: float = 0.0,
    max_cost: float = MAX_COST,
    atoms: int = ATOMS,
    progress: Progress = SILENT,
) -> Distilled:
    """Write a model of the teacher to `output`, and its report beside it.

    The work is kept in a folder beside them, from which the same call goes on after a kill.
    """
    ranks.require_one_process("distilling")
    fit = BALANCE | {"max_cost": max_cost}
    given = {"temperature": temperature, "pressure": pressure, "fit": fit}
    learning = completed(learning_from(given, "distill"))
    if atoms < FEWEST_ATOMS:
        raise InputError(f"the teacher must label at least {FEWEST_ATOMS} atoms, not {atoms}")
    if (output := Path(output)).suffix != ".mbsg" or output.is_dir():
        raise InputError(f"give a model's file name, ending in .mbsg, as the output: not {output}")
    starts = starts_from(structures, learning)
    name = teacher if isinstance(teacher, str) else type(teacher).__name__
    progress.stage(f"loading {name}")
    calculator = teacher_calculator(teacher) if isinstance(teacher, str) else teacher
    task = data_hash(list(map(Frame.of, starts))), list(map(setup_of, starts))
    with opened(output.with_suffix(".distill")) as run:
        _note_task(run, name, repr((task, learning.temperature, learning.pressure, atoms)))
        progress.stage("relaxing with the teacher")
        plans = [
            replace(plan, start=_relaxed_start(run, k, plan, calculator), any_cell=True)
            for k, plan in enumerate(plans_for(starts, learning), 1)
        ]
        # More materials or pressures share most of their physics, and need less than their sum.
        frames = atoms * len(plans) ** 0.5 / np.mean([len(plan.bulk) for plan in plans])
        while True:
            if pending := run.pending():
                progress.stage(f"labelling {len(pending)} structures")
                compute_pending(run, calculator, progress.say, advance=progress.advance)
            if len(run.state.rounds) > len(SHARES) + 1:
                break
            _round(run, plans, frames, progress)
        model = _searched_model(run, learning, progress)
        progress.stage("testing on fresh dynamics")
        rng = np.random.default_rng([learning.seed, len(run.state.rounds)])
        tried = explore(model, plans, rng, progress=progress)
        fresh = typical(tried.snapshots, max(round(TESTED * frames), 3 * FEWEST_FRAMES), rng)
        model = assessed(model, name, tried, run.labels(), _labels(fresh, calculator, progress))
        save_model(model, output)
        return Distilled(model, write_student_report(model, output), run.path / "labels")


def _note_task(run: Folder, teacher: str, task: str) -> None:
    digest = hashlib.sha256(task.encode()).hexdigest()
    is_other = (run.state.oracle.lower(), run.state.task) != (teacher.lower(), digest)
    if is_other and run.state.rounds:
        raise InputError(
            f"{run.path} has labels for other structures or settings, or from another teacher: "
            "choose another output, or remove that folder"
        )
    for stale in run.path.glob("start-*.extxyz") if is_other else ():
        stale.unlink()
    run.update(oracle=teacher, task=digest)


def _relaxed_start(run: Folder, number: int, plan: Plan, teacher: Any) -> Atoms:
    """Read from its file even the first time, so that a resumed run has the same digits."""
    if not (path := run.path / f"start-{number}.extxyz").exists():
        steps = int(np.clip(RELAXED_ATOMS / len(plan.start), 10, 100))
        try:
            atoms = relaxed(plan.start, teacher, steps, plan.pressure if plan.topics else None)
        except Exception as error:  # a calculator may raise anything
            raise InputError(
                f"the teacher fails on {plan.start.get_chemical_formula()}: "
                f"{type(error).__name__}: {str(error)[:200]}"
            ) from None
        atoms.set_constraint()
        write_request(atoms, path)
    atoms = read_request(path)
    atoms.constraints = plan.start.constraints
    return atoms


def _round(run: Folder, plans: Sequence[Plan], frames: float, progress: Progress) -> None:
    """Fit, explore and ask. `frames` is how many all rounds together take from dynamics."""
    learning, number, labels = plans[0].learning, len(run.state.rounds), run.labels()
    rng = np.random.default_rng([learning.seed, number])
    if not number:
        first = [atoms for plan in plans for atoms in plan.first_frames(rng)]
        return run.ask(first, Round(0, 0.0, 0.0, len(first)))
    if number > len(SHARES):  # a small model's minima may be off, if the crystal is complex
        model = _searched_model(run, learning, progress)
        minima = new_minima(model, plans, labels, rng)
        return run.ask(minima, Round(len(labels), 0.0, 0.0, len(minima)))
    title = f"round {number} of {len(SHARES)}"
    progress.stage(f"{title}: fitting a small model to {len(labels)} labels")
    model = starter_model(labels, replace(learning.fit, max_cost=None))
    progress.stage(f"{title}: dynamics")
    tried = explore(model, plans, rng, progress=progress)
    count = max(round(SHARES[number - 1] * frames), FEWEST_FRAMES)
    requests = mixed(tried, model, count, labels, rng, EXTREME)
    if number == len(SHARES):
        requests += new_minima(model, plans, labels, rng)
    outcome = Round(len(labels), round(tried.time, 3), round(tried.grade, 3), len(requests))
    return run.ask(requests, outcome)


def _searched_model(run: Folder, learning: Learning, progress: Progress) -> Model:
    """The folder's model. A new limit on the cost takes a search, and new labels a refit."""
    labels, old = run.labels(), load_model(run.model) if run.model.exists() else None
    if old is None or old.record["settings"]["max_cost"] != learning.fit.max_cost:
        save_model(fit_model(labels, learning.fit, None, progress), run.model)
    elif old.record["data"]["sha256"] != data_hash(labels):
        save_model(fit_model(labels, learning.fit, old, progress), run.model)
    return load_model(run.model)


def _labels(structures: Sequence[Atoms], teacher: Any, progress: Progress) -> list[Frame]:
    progress.stage(f"labelling {len(structures)} structures for the report")
    frames = []
    for done, atoms in enumerate(structures, 1):
        try:
            frames.append(labelled(atoms, teacher))
        except Exception as error:  # a calculator may raise anything
            progress.say(f"warning: the teacher failed on a fresh frame: {str(error)[:200]}")
        progress.advance(done / len(structures))
    if not frames:
        raise InputError("the teacher has labelled no fresh frame: run the same command again")
    return frames
