"""What frames hold, counted: labels of each kind, atoms of each element, members of each group."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mbpot.arrays import Ints
from mbpot.basis.elements import element_indices
from mbpot.data.frame import Frame

KINDS = ENERGY, FORCES, STRESS = range(3)


def label_counts(frames: Sequence[Frame]) -> Ints:
    """(frames, 3) how many numbers of each kind a frame has."""
    has = [(f.energy is not None, f.forces is not None, f.stress is not None) for f in frames]
    return np.reshape(has, (-1, 3)) * np.reshape([(1, 3 * len(f), 6) for f in frames], (-1, 3))


def composition(frames: Sequence[Frame], numbers: Sequence[int]) -> Ints:
    """(frames, elements) atom counts."""
    elements = (element_indices(frame.numbers, numbers) for frame in frames)
    return np.array([np.bincount(own, minlength=len(numbers)) for own in elements])


def members_of_groups(frames: Sequence[Frame]) -> dict[str, Ints]:
    members = defaultdict(list)
    for k, frame in enumerate(frames):
        members[frame.group].append(k)
    return {group: np.array(found) for group, found in members.items()}
