"""A model's values for frames, and how far they are from the labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mbpot.data.frame import Frame
from mbpot.engine.design import batches, system_of_frames
from mbpot.engine.evaluator import Evaluator
from mbpot.model.model import Model
from mbpot.scoring.counts import label_counts
from mbpot.scoring.residuals import Residuals

PREDICTED_ATOMS = 4000  # at a time: enough for all threads


def predict(model: Model, frames: Sequence[Frame], threads: int | None = None) -> Iterator[Frame]:
    """The frames with the model's values, without any baseline, in place of their labels."""
    evaluate, basis = Evaluator(model, threads), model.basis
    for batch in batches(frames, PREDICTED_ATOMS):
        values = evaluate(system_of_frames(batch, basis.numbers, basis.cutoff), atom_virials=True)
        stop = 0
        for frame in batch:
            atoms = slice(stop, stop := stop + len(frame))
            has_stress = frame.pbc.all() or frame.stress is not None
            stress = values.atom_virials[atoms].sum(0) / frame.volume if has_stress else None
            energy = float(values.energies[atoms].sum())
            yield replace(frame, energy=energy, forces=values.forces[atoms], stress=stress)


def residuals_of(frames: Sequence[Frame], predicted: Iterable[Frame]) -> Residuals:
    sums = np.zeros((3, len(frames), 3))
    for k, (frame, prediction) in enumerate(zip(frames, predicted, strict=True)):
        scales = 1 / len(frame), 1, frame.volume / len(frame)
        for kind, name in enumerate(("energy", "forces", "stress")):
            if (label := getattr(frame, name)) is not None:
                error = np.abs(getattr(prediction, name) - label) * scales[kind]
                sums[:, k, kind] = error.sum(), (error**2).sum(), error.max(initial=0)
    return Residuals(label_counts(frames), *sums)
