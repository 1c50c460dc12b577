"""Dividing the frames into folds, and drawing a sample that stands for them all."""

from collections.abc import Sequence

import numpy as np

from mbpot.arrays import Ints
from mbpot.data.frame import Frame
from mbpot.fit.problem.problem import Problem
from mbpot.scoring.counts import (
    members_of_groups,
)

PIECES_PER_FOLD = 2


def assign_folds(frames: Sequence[Frame], count: int) -> Ints:
    """Cut each group into runs of consecutive frames, and deal the runs to the folds.

    Neighbours in a trajectory are nearly copies; in different folds they would hide overfitting.
    """
    folds, dealt = np.zeros(len(frames), int), 0
    for members in members_of_groups(frames).values():
        for run in np.array_split(members, min(len(members), PIECES_PER_FOLD * count)):
            folds[run], dealt = dealt % count, dealt + 1
    return folds


def sample(problem: Problem, atoms: int) -> Problem:
    """About `atoms` atoms that stand for all: large groups are thinned, and weigh more for it."""
    groups = list(members_of_groups(problem.frames).values())
    if len(groups) > len(problem.frames) / 20:  # a file for each frame, say: no groups to speak of
        groups = [np.arange(len(problem.frames))]
    sizes = np.array([sum(len(problem.frames[k]) for k in members) for members in groups])
    if sizes.sum() <= atoms:
        return problem
    rates = np.minimum(1, atoms / np.sqrt(sizes).sum() / np.sqrt(sizes))
    rates = np.minimum(1, rates * atoms / (rates @ sizes))
    rng, boost = np.random.default_rng(0), np.zeros(len(problem.frames))
    for members, rate in zip(groups, rates, strict=True):
        for fold in np.unique(problem.folds[members]):
            own = members[problem.folds[members] == fold]
            kept = rng.choice(own, int(np.ceil(rate * len(own))), replace=False)
            boost[kept] = len(own) / len(kept)
    return problem.subset(np.flatnonzero(boost), boost[boost > 0])
