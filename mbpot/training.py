"""The pipeline behind `mbpot-train`: read, fit, score, write, report."""

import csv
import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ase.calculators.calculator import BaseCalculator

from mbpot import ranks
from mbpot.analysis.errors import Comparison, compare
from mbpot.data.convert import write_frames
from mbpot.data.frame import Frame
from mbpot.data.given import Data, frames_of
from mbpot.data.identity import shared_frames
from mbpot.errors import InputError
from mbpot.files import write_atomically
from mbpot.fit.fitting import finish, prepare
from mbpot.fit.progress import SILENT, Progress
from mbpot.fit.search.front import Candidate
from mbpot.fit.search.search import find_front
from mbpot.fit.settings import DEFAULTS, Settings
from mbpot.fit.stability.verdict import complaint, holes_of
from mbpot.fit.task import Task
from mbpot.model.file import model_of, save_model
from mbpot.model.model import Model
from mbpot.model.shipped import model_path
from mbpot.scoring.residuals import ALL

FRONT_TABLE, HOLES = "front.csv", ".holes.extxyz"


class Trained(NamedTuple):
    model: Model
    front: dict[str, Model]  # by file name, cheapest first; empty unless asked for
    report: Path | None = None  # the page, if this process wrote one


def train(
    data: Data,
    output: str | Path,
    test: Data = (),
    settings: Settings = DEFAULTS,
    front: str | Path | None = None,
    basis_from: Model | str | Path | None = None,
    progress: Progress = SILENT,
    report: bool = True,
    *,
    extend: Model | str | Path | None = None,
    teacher: BaseCalculator | str | None = None,
) -> Trained:
    """Fit the `data`, and write the model with its report beside it.

    `front` names a folder for every model along the front. `extend` is a model to add the data
    to. A `teacher` labels the synthetic frames, where the data is silent.
    """
    output, folder = Path(output), None if front is None else Path(front)
    _check_output(output, folder)
    basis = None if basis_from is None else model_of(basis_from).basis
    old = None if extend is None else model_of(extend)
    progress.stage("reading")
    sets = {"training": frames_of(data, settings.data, progress.say)}
    if test := frames_of(test or (), settings.data, progress.say):
        sets["test"] = test
        _check_test(sets["training"], sets["test"], old, progress)

    task = prepare(sets["training"], settings, basis, progress, old, teacher)
    candidates, default = find_front(task.problem, task.catalogue, progress)
    model, compared = _scored(finish(task, default), sets, settings)
    if ranks.is_first():
        save_model(model, output)
        _write_holes(model, output, progress)
        for suffix in (".report.html", ".report.json"):  # they describe the model that is gone
            with suppress(OSError):  # then writing the new report fails too, and says so
                output.with_suffix(suffix).unlink()
    models = {}
    for k, candidate in enumerate(candidates if folder else [], 1):
        is_done = candidate is default
        other = model if is_done else _scored(finish(task, candidate), sets, settings)[0]
        models[f"{output.stem}-{k:02}.mbsg"] = other
    if not ranks.is_first():
        return Trained(model, models)
    if folder:
        source = basis_from or extend
        _write_front(models, folder, output.stem, None if isinstance(source, Model) else source)
    if not report:
        return Trained(model, models)
    searched = [] if task.catalogue.given else candidates
    page = _report(output, model, compared, task, searched, models)
    return Trained(model, models, page)


def _write_holes(model: Model, output: Path, progress: Progress) -> None:
    """The structures to label, if the model fails. An older fit's go, unless they have labels."""
    path, holes = output.with_suffix(HOLES), holes_of(model.record)
    if path.is_file() and b"energy=" in path.read_bytes().lower():
        if holes:
            progress.say(f"warning: {path} has labels and is kept: rename it, and fit again")
    elif holes:
        write_frames([Frame.of(atoms, group="hole") for atoms in holes], path)
    elif path.is_file():
        path.unlink()


def _write_front(
    models: dict[str, Model], folder: Path, stem: str, kept: str | Path | None
) -> None:
    """An older fit's models of the same name go, so that none passes for one of these."""
    table = folder / FRONT_TABLE
    listed = table.read_text(encoding="utf-8", errors="replace") if table.is_file() else ""
    for name, model in models.items():
        save_model(model, folder / name)
    write_atomically(table, _front_table(models))
    for name, *_ in filter(None, csv.reader(listed.splitlines())):
        is_input = kept is not None and model_path(kept).resolve() == (folder / name).resolve()
        if (
            re.fullmatch(rf"{re.escape(stem)}-\d+\.mbsg", name)
            and name not in models
            and not is_input
        ):
            (folder / name).unlink(missing_ok=True)


def _report(
    output: Path,
    model: Model,
    compared: dict[str, Comparison],
    task: Task,
    searched: Sequence[Candidate],
    front: dict[str, Model],
) -> Path | None:
    task.progress.stage("writing the report")
    try:
        from mbpot.analysis.report import report_numbers
        from mbpot.analysis.report_page import write_report

        numbers = report_numbers(model, compared, task, searched)
        numbers |= {"model": output.name, "front_models": front_rows(front)}
        return write_report(numbers, output.with_suffix(".report.html"))
    except Exception as error:  # the model is safe by now, and is what the user waited for
        task.progress.say(f"warning: the model is written, but its report failed: {error}")
        return None


def _check_output(output: Path, folder: Path | None) -> None:
    """Fail before the fit, not after it. The suffix keeps a slip from overwriting the data."""
    if output.suffix != ".mbsg" or output.is_dir():
        raise InputError(f"the output must be a file name that ends in .mbsg, not {output}")
    for place in {output.parent, folder or output.parent}:
        try:
            place.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {place}: {error.strerror}") from None
        if not os.access(place, os.W_OK):
            raise InputError(f"cannot write to the folder {place}")


def _check_test(
    training: Sequence[Frame], test: Sequence[Frame], old: Model | None, progress: Progress
) -> None:
    known = {z for frame in training for z in frame.numbers.tolist()}
    known.update(old.basis.numbers if old else ())
    for frame in test:
        if not known.issuperset(frame.numbers.tolist()):
            raise InputError(f"{frame.source} has an element that the training data lacks")
    if shared := shared_frames(training, test):
        progress.say(
            f"warning: {len(shared)} test frames are training frames too, so the test errors "
            f"flatter the model: {shared[0][1].source} is {shared[0][0].source}"
        )


def _scored(
    model: Model, sets: dict[str, list[Frame]], settings: Settings
) -> tuple[Model, dict[str, Comparison]]:
    compared = {name: compare(model, frames, settings.baseline) for name, frames in sets.items()}
    errors = model.record["errors"] | {name: compared[name].errors for name in sets}
    return replace(model, record={**model.record, "errors": errors}), compared


def front_rows(front: dict[str, Model]) -> list[dict[str, object]]:
    """One row a model: its size, cost, mean absolute errors and stability."""
    return [
        {"model": name, "functions": len(model.basis), "cost": round(model.record["cost"], 3)}
        | {
            f"{where} {label} MAE": errors[ALL][label]["mae"]
            for where, errors in model.record["errors"].items()
            for label in ("energy", "forces")
            if where != "training" and label in errors[ALL]
        }
        | {"stability test": _verdict(model)}
        for name, model in front.items()
    ]


def _verdict(model: Model) -> str:
    return "failed" if complaint(model.record) else "passed" if "stability" in model.record else "-"


def _front_table(front: dict[str, Model]) -> str:
    rows, text = front_rows(front), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
