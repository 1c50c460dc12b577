"""What frames hold: labels of each kind, atoms of each element, members of each group."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.basis.elements import element_indices
from mbpot.data.frame import Frame

KINDS = ENERGY, FORCES, STRESS = range(3)


def label_counts(frames: Sequence[Frame]) -> Ints:
    """(frames, 3) how many numbers of each kind a frame has."""
    has = [(f.energy is not None, f.forces is not None, f.stress is not None) for f in frames]
    return np.reshape(has, (-1, 3)) * np.reshape([(1, 3 * len(f), 6) for f in frames], (-1, 3))


def atom_counts(frames: Iterable[Frame]) -> Ints:
    return np.array([len(frame) for frame in frames], int)


def energies_of(frames: Sequence[Frame]) -> Floats:
    """Per atom, and NaN where there is none."""
    return np.array([frame.energy for frame in frames], float) / atom_counts(frames)


def elements_in(frames: Iterable[Frame]) -> tuple[int, ...]:
    return tuple(np.unique(np.concatenate([frame.numbers for frame in frames])).tolist())


def composition(frames: Sequence[Frame], numbers: Sequence[int]) -> Ints:
    """(frames, elements) atom counts."""
    count = len(numbers)
    return np.array([np.bincount(element_indices(f.numbers, numbers), None, count) for f in frames])


def fractions_of(frames: Sequence[Frame], numbers: Sequence[int]) -> Floats:
    """(frames, elements) each element's share of the atoms."""
    return composition(frames, numbers) / atom_counts(frames)[:, None]


def members_of_groups(frames: Sequence[Frame]) -> dict[str, Ints]:
    members = defaultdict(list)
    for k, frame in enumerate(frames):
        members[frame.group].append(k)
    return {group: np.array(indices) for group, indices in members.items()}


def random_frames(frames: Sequence[Frame], atoms: int) -> Ints:
    """The indices of frames with about this many atoms between them, always in one order."""
    order = np.random.default_rng(0).permutation(len(frames))
    return order[: 1 + np.searchsorted(np.cumsum(atom_counts(frames)[order]), atoms)]
