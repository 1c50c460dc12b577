"""A model's predictions for labelled frames, and its errors on them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mbpot.analysis.table import Table
from mbpot.data.frame import Frame
from mbpot.engine.design import batches, system_of_frames
from mbpot.engine.evaluator import Evaluator
from mbpot.errors import InputError
from mbpot.fit.labels import describe, less_baseline
from mbpot.fit.problem import label_counts, volume
from mbpot.fit.residuals import ALL, UNITS, Errors, Residuals
from mbpot.fit.settings import NamedCalculator
from mbpot.model.model import Model


class Comparison(NamedTuple):
    """Labelled frames, less any baseline, beside a model's values for them."""

    frames: Sequence[Frame]
    predicted: Sequence[Frame]
    residuals: Residuals

    @property
    def errors(self) -> Errors:
        return self.residuals.mean_errors(self.frames)


def predict(model: Model, frames: Sequence[Frame]) -> Iterator[Frame]:
    """The frames with the model's values, without any baseline, in place of their labels."""
    evaluate, basis = Evaluator(model), model.basis
    for batch in batches(frames, 4000):
        found = evaluate(system_of_frames(batch, basis.numbers, basis.cutoff), atom_virials=True)
        stop = 0
        for frame in batch:
            atoms = slice(stop, stop := stop + len(frame))
            stress = found.atom_virials[atoms].sum(0) / volume(frame) if frame.pbc.all() else None
            energy = float(found.energies[atoms].sum())
            yield replace(frame, energy=energy, forces=found.forces[atoms], stress=stress)


def residuals_of(frames: Sequence[Frame], predicted: Iterable[Frame]) -> Residuals:
    sums = np.zeros((3, len(frames), 3))
    for k, (frame, own) in enumerate(zip(frames, predicted, strict=True)):
        scales = 1 / len(frame), 1, volume(frame) / len(frame)
        for kind, name in enumerate(("energy", "forces", "stress")):
            if (label := getattr(frame, name)) is not None:
                error = np.abs(getattr(own, name) - label) * scales[kind]
                sums[:, k, kind] = error.sum(), (error**2).sum(), error.max(initial=0)
    return Residuals(label_counts(frames), *sums)


def require_baseline(model: Model, baseline: NamedCalculator | None) -> None:
    """A model with a baseline needs it from the user: what its file names is never run."""
    if describe(baseline) != model.baseline:
        raise InputError(
            f"the model has the baseline {model.baseline or 'none'}: give --config a settings "
            "file with the same [baseline]"
        )


def compare(
    model: Model, frames: Sequence[Frame], baseline: NamedCalculator | None = None
) -> Comparison:
    require_baseline(model, baseline)
    frames = less_baseline(frames, baseline)
    predicted = list(predict(model, frames))
    return Comparison(frames, predicted, residuals_of(frames, predicted))


def model_errors(
    model: Model, frames: Sequence[Frame], baseline: NamedCalculator | None = None
) -> Errors:
    """MAE and RMSE by group. A model that was fitted on top of a baseline needs it here."""
    return compare(model, frames, baseline).errors


def error_table(name: str, errors: Mapping[str, Mapping[str, Any]]) -> Table:
    columns = [
        (label, norm) for label in UNITS if label in errors[ALL] for norm in errors[ALL][label]
    ]
    header = ["group", "frames", *(f"{label[0].upper()} {norm.upper()}" for label, norm in columns)]
    rows = [
        [group, own["frames"], *(own.get(label, {}).get(norm, "-") for label, norm in columns)]
        for group, own in errors.items()
    ]
    units = ", ".join(f"{k[0].upper()} in {unit}" for k, unit in UNITS.items() if k in errors[ALL])
    return Table(f"{name.capitalize()} errors ({units})", header, rows)
