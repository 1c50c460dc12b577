"""The numbers of the training report. Their size does not grow with the number of frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from ase.units import GPa

from mbpot.analysis.bodies import pair_function, triple_function
from mbpot.analysis.coverage import coverage
from mbpot.analysis.errors import Comparison
from mbpot.analysis.summary import summary
from mbpot.arrays import Floats
from mbpot.basis.angles import Function
from mbpot.basis.basis import AnyFunction
from mbpot.data.frame import Frame
from mbpot.fit.problem.survey import BIN, Survey
from mbpot.fit.search.front import Candidate
from mbpot.fit.task import Task
from mbpot.model.model import Model
from mbpot.scoring.counts import ENERGY, FORCES

POINTS, OUTLIERS = 2500, 250  # of each parity plot: drawn at random, and the farthest off
WORST = 8  # frames of each set, by energy and by forces
PAIRS = 10  # of elements, the commonest
ANGLES = np.array([60, 90, 109.5, 180])
BINS_JOINED = 10  # of the survey's, in one bar of a histogram


def report_numbers(
    model: Model, compared: Mapping[str, Comparison], task: Task, searched: Sequence[Candidate]
) -> dict[str, Any]:
    """`compared` holds the data sets by name, and `searched` the search's front, cheapest first."""
    lowest = min((c.loss for c in searched), default=0) or 1
    return {
        "summary": summary(model),
        "settings": model.record["settings"],
        "cost": model.record["cost"],
        "errors": model.record["errors"],
        "parity": {name: _parity(model, compared[name]) for name in compared},
        "worst": {name: _worst(compared[name]) for name in compared},
        "front": [
            {"functions": len(c.basis), "cost": c.cost, "error": (c.loss / lowest) ** 0.5}
            for c in searched
        ],
        "index_set": _index_set(model, searched),
        "pairs": _pairs(model, task.survey),
        "coverage": coverage(task.problem.frames, task.survey).rows,
        "validated": model.record["validated"],
    }


def _parity(model: Model, compared: Comparison) -> dict[str, dict[str, Floats]]:
    """Energies are per atom and less the one-body energies, so that compositions share an axis."""
    one_body = np.zeros(max(model.basis.numbers) + 1)
    one_body[list(model.basis.numbers)] = model.one_body

    def values(frame: Frame, label: str) -> Floats:
        numbers = np.ravel(getattr(frame, label))
        if label == "energy":
            return (numbers - one_body[frame.numbers].sum()) / len(frame)
        return numbers / GPa if label == "stress" else numbers

    plots = {}
    for label in ("energy", "forces", "stress"):
        pairs = [
            (values(frame, label), values(prediction, label))
            for frame, prediction in zip(compared.frames, compared.predicted, strict=True)
            if getattr(frame, label) is not None
        ]
        if pairs:
            x, y = map(np.concatenate, zip(*pairs, strict=True))
            drawn = np.random.default_rng(0).choice(len(x), min(POINTS, len(x)), replace=False)
            kept = np.union1d(drawn, np.argsort(abs(y - x))[-OUTLIERS:])
            plots[label] = {"reference": x[kept], "model": y[kept]}
    return plots


def _worst(compared: Comparison) -> list[dict[str, Any]]:
    """The frames that are worst in energy or in forces. Errors are RMS, in meV/atom and meV/Å."""
    counts, frames = compared.residuals.counts, compared.frames
    errors = 1e3 * np.sqrt(compared.residuals.squared / counts.clip(1))
    chosen = {
        int(k)
        for kind in (ENERGY, FORCES)
        for k in np.argsort(-errors[:, kind])[:WORST]
        if counts[k, kind]
    }
    return [
        {"frame": frames[k].source, "group": frames[k].group, "atoms": len(frames[k])}
        | {
            label: float(errors[k, kind]) if counts[k, kind] else None
            for label, kind in (("energy", ENERGY), ("forces", FORCES))
        }
        for k in sorted(chosen, key=lambda k: (-errors[k, FORCES], -errors[k, ENERGY]))
    ]


def _index_set(model: Model, searched: Sequence[Candidate]) -> list[dict[str, Any]]:
    """Functions counted by shape and summed degrees, with the cost at which each cell came in."""

    def cell(f: AnyFunction) -> tuple[int, int, int]:
        if not isinstance(f, Function):
            return f.shape, f.degree, 0
        return f.shape, sum(b.n for b in f.bonds), sum(b.l for b in f.bonds)

    cost = model.record["cost"]
    since = {cell(f): min(c.cost, cost) for c in reversed(searched) for f in c.basis.functions}
    return [
        dict(zip(("shape", "radial", "angular"), key, strict=True))
        | {"functions": count, "since": since.get(key, cost)}
        for key, count in sorted(Counter(map(cell, model.basis.functions)).items())
    ]


def _pairs(model: Model, survey: Survey) -> dict[str, dict[str, Any]]:
    basis, pairs = model.basis, {}
    bars = survey.far.reshape(*survey.far.shape[:2], -1, BINS_JOINED).sum(axis=-1)
    edges = BIN * BINS_JOINED * np.arange(bars.shape[-1] + 1)
    bars = bars[..., edges[:-1] < basis.cutoff]
    everyone = combinations_with_replacement(range(len(basis.numbers)), 2)
    for a, b in sorted(sorted(everyone, key=lambda pair: -bars[pair].sum())[:PAIRS]):
        r = np.linspace(0.75 * basis.core.outer[a, b], basis.cutoff, 120)
        triple = triple_function(model, a, b, r, ANGLES)
        pairs[f"{basis.symbols[a]}-{basis.symbols[b]}"] = {
            "core": float(basis.core.outer[a, b]),
            "r": r,
            "pair": pair_function(model, a, b, r),
            "triple": {f"{angle:g}": row for angle, row in zip(ANGLES, triple, strict=True)},
            "edges": edges[: bars.shape[-1] + 1],
            "bonds_per_atom": bars[a, b],
        }
    return pairs
