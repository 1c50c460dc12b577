"""Telling whether data sets, or structures, are the same."""

import hashlib
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Sequence

import numpy as np

from mbpot.arrays import Floats
from mbpot.data.frame import Frame

SAME = 1e-5  # Å: coordinates that were saved with five decimals still match


def data_hash(frames: Iterable[Frame]) -> str:
    """SHA-256 of the structures, labels, weights and grouping, in order.

    Groups count by which frames they hold, not by their names, since those may be file names.
    """
    digest = hashlib.sha256()
    groups: dict[str, int] = {}
    for f in frames:
        group = groups.setdefault(f.group, len(groups))
        parts = f.numbers, f.positions, f.cell, f.pbc, f.energy, f.forces, f.stress, f.weight, group
        # Default weights of labels add nothing, so the hashes in saved models stay valid.
        for part in parts + (() if f.label_weights == (1, 1, 1) else (f.label_weights,)):
            values = np.array([] if part is None else part, dtype=float) + 0.0  # -0.0 becomes 0.0
            digest.update(values.size.to_bytes(8, "little") + values.astype("<f8").tobytes())
    return digest.hexdigest()


def shared_frames(train: Sequence[Frame], test: Sequence[Frame]) -> list[tuple[Frame, Frame]]:
    """(training frame, test frame) for each test structure that is also a training structure."""
    firsts = _first_copies([*train, *test])[len(train) :]
    return [(train[i], frame) for i, frame in zip(firsts, test, strict=True) if i < len(train)]


def duplicate_frames(frames: Sequence[Frame]) -> list[tuple[Frame, Frame]]:
    """(first copy, later copy) for each structure that repeats an earlier one."""
    return [(frames[i], frames[j]) for j, i in enumerate(_first_copies(frames)) if i != j]


def _first_copies(frames: Sequence[Frame]) -> list[int]:
    """For each frame, the index of the first with the same atoms, in the same order and places."""
    firsts = []
    known: dict[tuple[int, ...], list[tuple[float, int]]] = {}
    for index, frame in enumerate(frames):
        # Equal structures have nearly equal weighted means, so only a short stretch is compared.
        coordinates = _coordinates(frame)
        weights = np.sin(np.arange(1, coordinates.size + 1) ** 2)
        mean = float(weights @ coordinates / np.abs(weights).sum())
        alike = known.setdefault((*frame.numbers.tolist(), *frame.pbc.tolist()), [])
        near = alike[
            bisect_left(alike, (mean - SAME, 0)) : bisect_right(alike, (mean + SAME, index))
        ]
        same = (i for _, i in near if np.abs(_coordinates(frames[i]) - coordinates).max() <= SAME)
        firsts.append(min(same, default=index))
        if firsts[-1] == index:
            insort(alike, (mean, index))
    return firsts


def _coordinates(frame: Frame) -> Floats:
    return np.concatenate([frame.positions, frame.cell[frame.pbc]]).ravel()
