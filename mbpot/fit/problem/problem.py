"""The least-squares problem: frames, their folds, and what each label weighs.

loss = Σ_frames  w_E (ΔE/N)² + w_F Σ ΔF² + w_S Σ (Δvirial/N)²
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Bools, Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.engine.design import Design
from mbpot.errors import InputError
from mbpot.fit.problem.folds import assign_folds
from mbpot.fit.problem.labels import Labels
from mbpot.fit.problem.survey import Survey
from mbpot.fit.settings import Settings
from mbpot.model.model import Model
from mbpot.scoring.counts import (
    ENERGY,
    FORCES,
    STRESS,
    atom_counts,
    composition,
    label_counts,
    members_of_groups,
)

GROUP_SIZE = 20  # frames, on average; smaller groups, such as a file for each frame, mean nothing
REPLAY = "replay of the old model"  # the group of the frames that stand for its data


class Rows(NamedTuple):
    """Design rows of a batch, per atom for energies and virials."""

    matrix: Floats  # (elements + functions + 1, rows): one-body counts, functions, target
    frame: Ints  # (rows,) index into the problem's frames
    kind: Ints  # (rows,)


class Earlier(NamedTuple):
    model: Model
    weight: float  # the factor on its data, which is part of the replay's weights
    atoms: float  # of that data, each counted by its weight


@dataclass(frozen=True, eq=False)
class Problem:
    settings: Settings
    frames: Sequence[Frame]
    numbers: tuple[int, ...]  # the elements
    folds: Ints  # (frames,)
    fold_count: int
    weights: Floats  # (frames, 3) by kind; zero where a label is missing
    one_body: Floats  # (elements,) subtracted from the energies, which keeps the sums small
    is_fixed: Bools  # (elements,) whether `one_body` is final, or the fit may correct it
    baseline: float  # eV/atom that a baseline has taken off the energies
    balance: tuple[float, ...] = ()  # w_E, w_F and w_S, once they are part of `weights`
    contrast_penalty: float = 0.0  # the least penalty on functions that tell elements apart
    synthetic: Problem | None = None  # frames that help to choose functions, and validate nothing
    earlier: Earlier | None = None  # if a model is extended, and keeps its basis

    @property
    def validation_fold(self) -> int:
        """The fold that has no say in which functions are chosen."""
        return self.fold_count // 2

    @property
    def atom_count(self) -> int:
        return sum(map(len, self.frames))

    @property
    def label_count(self) -> int:
        """How many numbers the fit sees."""
        return int((label_counts(self.frames) * (self.weights > 0)).sum())

    def subset(self, chosen: Ints, boost: Floats | float = 1.0) -> Problem:
        frames = [self.frames[k] for k in chosen]
        weights = self.weights[chosen] * np.reshape(boost, (-1, 1))
        return replace(self, frames=frames, folds=self.folds[chosen], weights=weights)

    def of(self, frames: Sequence[Frame], weights: Floats) -> Problem:
        """Other frames, all in one fold."""
        folds = np.zeros(len(frames), int)
        return replace(
            self,
            frames=frames,
            folds=folds,
            fold_count=1,
            weights=weights,
            synthetic=None,
            earlier=None,
        )

    def joined(self, other: Problem) -> Problem:
        folds, weights = (
            np.append(self.folds, other.folds),
            np.vstack([self.weights, other.weights]),
        )
        return replace(self, frames=[*self.frames, *other.frames], folds=folds, weights=weights)

    def validation_frames(self) -> Problem:
        return self.subset(np.flatnonzero(self.folds == self.validation_fold))

    def replay_frames(self) -> Problem:
        return self.subset(np.flatnonzero([frame.group == REPLAY for frame in self.frames]))

    def new_frames(self) -> Problem:
        """All but the replay, which means all unless a model is extended."""
        return self.subset(np.flatnonzero([frame.group != REPLAY for frame in self.frames]))

    def sample(self, atoms: int) -> Problem:
        """About `atoms` atoms that stand for all: large groups are thinned, and weigh more."""
        groups = list(members_of_groups(self.frames).values())
        if len(groups) > len(self.frames) / GROUP_SIZE:
            groups = [np.arange(len(self.frames))]
        sizes = np.array([sum(len(self.frames[k]) for k in members) for members in groups])
        if sizes.sum() <= atoms:
            return self
        rates = np.minimum(1, atoms / np.sqrt(sizes).sum() / np.sqrt(sizes))
        rates = np.minimum(1, rates * atoms / (rates @ sizes))
        rng, boost = np.random.default_rng(0), np.zeros(len(self.frames))
        for members, rate in zip(groups, rates, strict=True):
            for fold in np.unique(self.folds[members]):
                in_fold = members[self.folds[members] == fold]
                kept = rng.choice(in_fold, int(np.ceil(rate * len(in_fold))), replace=False)
                boost[kept] = len(in_fold) / len(kept)
        return self.subset(np.flatnonzero(boost), boost[boost > 0])

    def model(self, basis: Basis, solution: Floats) -> Model:
        """`solution` lists the one-body corrections, then the coefficients."""
        corrections, coefficients = np.split(solution, [len(self.numbers)])
        return Model(basis, coefficients, self.one_body + corrections)

    def rows(self, design: Design, members: Ints) -> Rows:
        """The target is what the functions must fit: label - core - `one_body`.

        Forces and virials are left out if no frame of the batch has such a label.
        """
        frames, elements = [self.frames[k] for k in members], len(self.one_body)
        sizes = atom_counts(frames)
        frame = np.concatenate([np.repeat(members, 3 * sizes), members, np.repeat(members, 6)])
        kind = np.repeat([FORCES, ENERGY, STRESS], [3 * sizes.sum(), len(frames), 6 * len(frames)])
        target = labels_of(frames)
        if any(f.forces is not None or f.stress is not None for f in frames):
            matrix = design.rows(frames, elements)
        else:
            frame, target, kind = members, target[kind == ENERGY], kind[kind == ENERGY]
            matrix = design.values(frames, np.repeat(np.arange(len(frames)), sizes), elements)
        first, counts = np.count_nonzero(kind == FORCES), composition(frames, self.numbers).T
        energies = slice(first, first + len(frames))
        matrix[:elements, energies] = counts * ~self.is_fixed[:, None]
        matrix[-1] = target - matrix[-1]
        matrix[-1, energies] -= self.one_body @ counts
        matrix[:, first:] /= np.concatenate([sizes, np.repeat(sizes, 6)])[: len(kind) - first]
        return Rows(matrix, frame, kind)


def labels_of(frames: Sequence[Frame]) -> Floats:
    """Labels in the order of `Design.rows`, with zeros for those that have no weight anyway."""
    forces = [np.zeros(3 * len(f)) if f.forces is None else f.forces.ravel() for f in frames]
    virials = [np.zeros(6) if f.stress is None else f.stress * f.volume for f in frames]
    return np.concatenate([*forces, [f.energy or 0.0 for f in frames], *virials])


def pose(labels: Labels, survey: Survey, settings: Settings) -> Problem:
    """The problem with the user's weights only."""
    frames, numbers, weights, isolated, baseline = labels
    folds = assign_folds(frames, settings.folds)
    if not folds.any():
        raise InputError("a fit needs at least two different structures: all frames are copies")
    means = zip(numbers, survey.element_energies, strict=True)
    one_body = np.array([isolated.get(z, mean) for z, mean in means])
    is_fixed = np.isin(numbers, list(isolated))
    return Problem(
        settings,
        frames,
        numbers,
        folds,
        int(folds.max()) + 1,
        weights,
        one_body,
        is_fixed,
        baseline,
    )
