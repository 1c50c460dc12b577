"""Dividing the frames into folds, so that near-copies do not validate each other."""

from collections.abc import Sequence

import numpy as np

from mbpot.arrays import Ints
from mbpot.data.frame import Frame
from mbpot.data.identity import duplicate_frames
from mbpot.scoring.counts import members_of_groups

RUNS_PER_FOLD = 2  # from each group: with one, a fold would hold just one end of a trajectory


def assign_folds(frames: Sequence[Frame], count: int) -> Ints:
    """Cut each group into runs of consecutive frames, and deal the runs to the folds.

    Neighbours in a trajectory are nearly copies; in different folds they would hide overfitting.
    For the same reason, a frame that repeats another joins its fold.
    """
    originals = {copy: first for first, copy in duplicate_frames(frames) if copy is not first}
    distinct = [frame for frame in dict.fromkeys(frames) if frame not in originals]
    folds, dealt = dict[Frame, int](), 0
    for members in members_of_groups(distinct).values():
        for run in np.array_split(members, min(len(members), RUNS_PER_FOLD * count)):
            folds.update((distinct[k], dealt % count) for k in run)
            dealt += 1
    return np.array([folds[originals.get(frame, frame)] for frame in frames])
