"""From frames and settings to the problem: baseline, one-body energies and the user's weights."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.data.isolated import isolated_energies
from mbpot.errors import InputError
from mbpot.fit.problem.folds import assign_folds
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.weights import FIRST_BALANCE, given_balance, trust_in_labels
from mbpot.fit.settings import Settings
from mbpot.scoring.baseline import less_baseline
from mbpot.scoring.counts import ENERGY, FORCES, STRESS, composition, label_counts


def _require_known(setting: str, names: Iterable[object], known: Iterable[object]) -> None:
    if unknown := set(names) - set(known):
        raise InputError(f"{setting} names {min(map(str, unknown))}, which the data does not have")


def _user_weights(frames: Sequence[Frame], settings: Settings) -> Floats:
    _require_known("group_weights", settings.group_weights, (f.group for f in frames))
    _require_known("frame_weights", settings.frame_weights, range(1, len(frames) + 1))
    groups, numbered = settings.group_weights, settings.frame_weights
    return np.array(
        [f.weight * groups.get(f.group, 1) * numbered.get(k, 1) for k, f in enumerate(frames, 1)]
    )


def pose(
    frames: Sequence[Frame], settings: Settings, numbers: Sequence[int] | None = None
) -> tuple[Problem, Floats]:
    """The problem with the user's weights only, and how far each frame's labels are trusted.

    `numbers` are the model's elements; by default, those of the frames.
    """
    weighed = zip(frames, _user_weights(frames, settings), strict=True)
    frames = [replace(frame, weight=w) for frame, w in weighed if w > 0 and len(frame)]
    isolated, frames = isolated_energies(less_baseline(frames, settings.baseline))
    counted = given_balance(settings, FIRST_BALANCE) > 0
    frames = [f for f, n in zip(frames, label_counts(frames), strict=True) if n @ counted]
    if not counted[[FORCES, STRESS]].any():  # then no pass needs to work out derivatives
        frames = [replace(frame, forces=None, stress=None) for frame in frames]
    if len(frames) < 2:
        raise InputError("a fit needs at least two labelled frames that have weight")
    numbers = numbers or np.unique(np.concatenate([f.numbers for f in frames])).tolist()
    symbols = [chemical_symbols[z] for z in numbers]
    _require_known("isolated_energies", settings.isolated_energies, symbols)
    isolated |= {atomic_numbers[s]: energy for s, energy in settings.isolated_energies.items()}

    weights = (label_counts(frames) > 0) * counted * np.array([[f.weight] for f in frames])
    weights *= [f.label_weights for f in frames]
    counts = composition(frames, numbers)
    if settings.total_energies:
        weights[:, ENERGY] *= counts.sum(axis=1) ** 2
    if not counts.any(axis=0).all():
        raise InputError(
            f"the basis has {symbols[counts.any(axis=0).argmin()]}, which the data lacks"
        )
    fractions = counts / counts.sum(axis=1, keepdims=True)
    energies = np.array([(f.energy or 0.0) / len(f) for f in frames])
    has = weights[:, ENERGY] > 0
    mean = np.zeros(len(numbers))
    for _ in range(3):  # the second and third time, without the frames far above the rest
        if has.any():
            mean = np.linalg.lstsq(fractions[has], energies[has])[0]
            excess = energies - fractions @ mean
            has &= excess <= max(np.quantile(excess[has], 0.9), 1.0)
    excess = (energies - fractions @ mean) * (weights[:, ENERGY] > 0)

    is_fixed = np.isin(numbers, list(isolated))
    one_body = np.array([isolated.get(z, own) for z, own in zip(numbers, mean, strict=True)])
    folds = assign_folds(frames, settings.folds)
    problem = Problem(
        frames, tuple(numbers), folds, int(folds.max()) + 1, weights, one_body, is_fixed
    )
    return problem, trust_in_labels(problem, excess) if settings.robust else np.ones(len(frames))
