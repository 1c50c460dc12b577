"""The frames that a fit sees: less any baseline, without lone atoms, with the user's weights."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.data.isolated import isolated_energies
from mbpot.errors import InputError
from mbpot.fit.settings import Settings
from mbpot.scoring.baseline import less_baseline
from mbpot.scoring.counts import ENERGY, FORCES, STRESS, composition, elements_in, label_counts


class Labels(NamedTuple):
    frames: Sequence[Frame]
    numbers: tuple[int, ...]  # the model's elements
    weights: Floats  # (frames, 3) by kind; zero where a label is missing or left out
    isolated: dict[int, float]  # the energies of lone atoms, by atomic number
    baseline: float  # eV/atom that the baseline has taken off the energies, on average


def gather_labels(
    frames: Sequence[Frame],
    settings: Settings,
    numbers: tuple[int, ...] | None = None,
    known: tuple[int, ...] = (),
) -> Labels:
    """`numbers` are the model's elements; by default, those of the frames.

    `known` are those of a model that is extended. The frames need not have them.
    """
    weighed = zip(frames, _user_weights(frames, settings), strict=True)
    frames = [replace(frame, weight=w) for frame, w in weighed if w > 0 and len(frame)]
    rest = less_baseline(frames, settings.baseline)
    taken = [
        (a.energy - b.energy) / len(a)
        for a, b in zip(frames, rest, strict=True)
        if a.energy and b.energy
    ]
    isolated, frames = isolated_energies(rest)
    is_fitted = np.array(settings.balance) != 0
    frames = [f for f, n in zip(frames, label_counts(frames), strict=True) if n @ is_fitted]
    if not is_fitted[[FORCES, STRESS]].any():  # then no pass needs to work out derivatives
        frames = [replace(frame, forces=None, stress=None) for frame in frames]
    if known and not frames:
        raise InputError("there is no labelled frame with weight to extend the model with")
    if len(frames) < 2 and not known:
        raise InputError("a fit needs at least two labelled frames that have weight")

    numbers = numbers or elements_in(frames)
    if known:
        numbers = known if set(numbers) <= set(known) else tuple(sorted({*numbers, *known}))
    symbols, counts = [chemical_symbols[z] for z in numbers], composition(frames, numbers)
    if not (is_present := counts.any(axis=0) | np.isin(numbers, known)).all():
        raise InputError(f"the basis has {symbols[is_present.argmin()]}, which the data lacks")
    _require_known("isolated_energies", settings.isolated_energies, symbols)
    isolated |= {atomic_numbers[s]: energy for s, energy in settings.isolated_energies.items()}

    weights = np.array([np.multiply(f.weight, f.label_weights) for f in frames])
    weights *= (label_counts(frames) > 0) * is_fitted
    if settings.total_energies:
        weights[:, ENERGY] *= counts.sum(axis=1) ** 2
    return Labels(frames, numbers, weights, isolated, float(np.median(taken or 0)))


def _user_weights(frames: Sequence[Frame], settings: Settings) -> Floats:
    groups, numbered = settings.group_weights, settings.frame_weights
    _require_known("group_weights", groups, (f.group for f in frames))
    _require_known("frame_weights", numbered, range(1, len(frames) + 1))
    return np.array(
        [f.weight * groups.get(f.group, 1) * numbered.get(k, 1) for k, f in enumerate(frames, 1)]
    )


def _require_known(setting: str, names: Iterable[object], known: Iterable[object]) -> None:
    if unknown := set(names) - set(known):
        raise InputError(f"{setting} names {min(map(str, unknown))}, which the data does not have")
