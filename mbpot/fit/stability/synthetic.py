"""Synthetic frames: the prior potential's labels where the data is silent, and what they weigh."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from ase.calculators.calculator import BaseCalculator
from ase.units import GPa

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.basis.angles import Bond, Function
from mbpot.basis.radial import Core
from mbpot.data.frame import Frame
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.survey import Survey
from mbpot.fit.progress import Progress
from mbpot.fit.search.shells import cutoff_ladder, empty_basis
from mbpot.fit.stability import structures
from mbpot.fit.stability.hull import Hull, hull_of
from mbpot.fit.stability.hunt import GUESSED, HOLE, Path, Terrain
from mbpot.fit.stability.prior import Prior, fit_prior
from mbpot.fit.stability.teacher import Teacher
from mbpot.model.model import Model
from mbpot.scoring.counts import (
    ENERGY,
    STRESS,
    atom_counts,
    composition,
    energies_of,
    label_counts,
    random_frames,
)

# An energy is trusted to this share of the binding energy, plus this share of its height.
TOLERANCE, SHARE_OF_HEIGHT = 0.015, 0.2
KIND_WEIGHTS = np.array([1, 0.003, 0.001])  # holes are a matter of energies
LONE_WEIGHT = 6000  # so that a lone atom, though far above the hull, counts as many frames
MARGIN = 0.03  # in binding energies: no label lies nearer to the hull, or errors would dig holes
# A cluster of n atoms lies at least this times n^(-1/3) binding energies above bulk matter. Metals
# have about 0.8, and silicon 0.45, where its prior gives 0.15. A fit ends a quarter below this.
SURFACE = 0.55
TOO_LOW = 1.5  # tolerances below its label, a structure from a hunt joins the synthetic frames
PRIOR_ATOMS = 1200  # of the data: plenty for a few numbers
PRIOR_WEIGHTS = 0.3, 3, 30  # times KIND_WEIGHTS, so that all three kinds count for the prior
LIFTS, LIFTED = 3, 20  # times that so many of the prior's own holes are raised, at most


class Synthetic(NamedTuple):
    terrain: Terrain
    prior: Prior
    crystals: Sequence[Frame]  # the data's lowest frames
    pressure: float | None  # GPa, that the data is taken to have on average
    teacher: Teacher | None = None  # which labels in the prior's place

    def cover(self, atoms: int) -> list[Frame]:
        terrain, rng = self.terrain, np.random.default_rng(atoms)
        scans = structures.scans(np.array(terrain.survey.numbers), terrain.contacts, self.crystals)
        return [*scans, *terrain.random_structures(atoms, rng)]

    def problem(self, data: Problem, frames: Sequence[Frame]) -> Problem:
        """The frames with the prior's labels. One that it puts too low gets only an energy."""
        rough = list(self.prior.labelled(frames))
        rough = self.teacher.relabelled(rough) if self.teacher else rough
        lowest = np.maximum(_least(self.terrain, frames), self._least_of_clusters(frames))
        labelled = [
            frame
            if frame.energy >= least
            else replace(frame, energy=least, forces=None, stress=None)
            for frame, least in zip(rough, lowest, strict=True)
        ]
        weights = _weights(self.terrain, labelled)
        weights[[frame.group == structures.LONE for frame in frames]] *= LONE_WEIGHT
        return data.of(labelled, weights)

    def _least_of_clusters(self, frames: Sequence[Frame]) -> Floats:
        """By the liquid-drop model. Molecules and a hull of clusters have no surface to pay for."""
        survey, sizes = self.terrain.survey, atom_counts(frames)
        is_bulk = not survey.is_molecular and all(frame.pbc.any() for frame in self.crystals)
        pays = [is_bulk and len(frame) > 1 and not frame.pbc.any() for frame in frames]
        surface = SURFACE * survey.binding * sizes ** (2 / 3)
        return np.where(pays, self.terrain.hull(frames)[0] * sizes + surface, -np.inf)

    def crumbles(self, paths: Sequence[Path]) -> bool:
        """Whether a cluster ends far lower than its surface allows, so that particles shed such."""
        ends = [path.frames[-1] for path in paths]
        gaps = self._least_of_clusters(ends) / atom_counts(ends) - energies_of(ends)
        return bool((gaps > HOLE).any())

    def too_low(self, data: Problem, paths: Sequence[Path]) -> Problem:
        """What the model underrates: of the ways into holes, and a few states of other paths."""
        frames = [
            f for p in paths for f in p.frames[:: -2 if p.depth > 0 else -(len(p.frames) // 2)]
        ]
        found = self.problem(data, frames)
        gaps = (energies_of(found.frames) - energies_of(frames)) * found.weights[:, ENERGY] ** 0.5
        return found.subset(np.flatnonzero(gaps > TOO_LOW))


def _least(terrain: Terrain, frames: Sequence[Frame]) -> Floats:
    floors, guessed = terrain.hull(frames)
    return (floors + MARGIN * terrain.survey.binding + GUESSED / 2 * guessed) * atom_counts(frames)


def _weights(terrain: Terrain, frames: Sequence[Frame]) -> Floats:
    floors, guessed = terrain.hull(frames)
    heights = np.nan_to_num(energies_of(frames) - floors).clip(0) + GUESSED * guessed
    tolerances = TOLERANCE * terrain.survey.binding + SHARE_OF_HEIGHT * heights
    return (label_counts(frames) > 0) * KIND_WEIGHTS / tolerances[:, None] ** 2


def synthetic_for(
    problem: Problem, survey: Survey, core: Core, progress: Progress, known: Floats | None = None
) -> Synthetic:
    """`known` are further points of the hull, from data that is not at hand."""
    progress.stage("fitting the prior potential")
    isolated = np.where(problem.is_fixed, problem.one_body, np.nan)
    hull, lone = hull_of(problem.frames, survey, isolated, problem.baseline)
    if known is not None:
        hull = Hull(hull.numbers, np.vstack([hull.points, known]))
    terrain, pressure = Terrain(survey, core, hull), problem.settings.pressure
    if pressure is None and survey.has_one_volume and not problem.weights[:, STRESS].any():
        progress.say(
            "the data has one volume and no stresses: assuming that it is at zero pressure on "
            "average. The setting `pressure` gives another"
        )
        pressure = 0.0
    space = empty_basis(survey, core, cutoff_ladder(survey)[-2:-1])
    bare = Model(space.with_functions([Function(2, (Bond(0, 0),), 0)]), np.zeros(1), lone)
    prior = _lifted_prior(problem.sample(PRIOR_ATOMS), terrain, bare, pressure)
    return Synthetic(terrain, ranks.agreed(prior), _crystals(problem, terrain), pressure)


def taught(
    synthetic: Synthetic, problem: Problem, calculator: BaseCalculator, progress: Progress
) -> Synthetic:
    """With this calculator as the teacher."""
    progress.stage("aligning the teacher's energies with the data")
    terrain, frames = synthetic.terrain, problem.frames
    frames = list(compress(frames, problem.weights[:, ENERGY])) or frames
    data = [frames[k] for k in random_frames(frames, PRIOR_ATOMS // 2)]
    rough = terrain.random_structures(PRIOR_ATOMS / 6, np.random.default_rng(0))
    teacher = Teacher(calculator, problem.settings.baseline, terrain.hull, 0 * problem.one_body)
    teacher = teacher.aligned(data, list(synthetic.prior.labelled(rough)))
    shifts = zip(synthetic.prior.bare.basis.symbols, teacher.shift, strict=True)
    progress.say(f"the teacher is shifted by {', '.join(f'{s} {e:+.4f}' for s, e in shifts)} eV")
    return synthetic._replace(teacher=teacher)


def _lifted_prior(sample: Problem, terrain: Terrain, bare: Model, pressure: float | None) -> Prior:
    """Fitted to the sample, and to the least energies of random structures that it puts lower."""
    frames, is_label = list(sample.frames), sample.weights > 0
    if pressure is not None:
        stress = -pressure * GPa * np.repeat([1, 0], 3)
        frames = [replace(f, stress=stress) if f.pbc.all() else f for f in frames]
        is_label[:, STRESS] = True
    weights = _weights(terrain, frames) * is_label * PRIOR_WEIGHTS
    weights[:, [ENERGY, STRESS]] *= atom_counts(frames)[:, None]
    trials = terrain.random_structures(PRIOR_ATOMS / 2, np.random.default_rng(0))
    least = _least(terrain, trials)
    for _ in range(1 + LIFTS):
        prior = fit_prior(bare, terrain.survey.bonds, frames, weights)
        gaps = energies_of(list(prior.labelled(trials))) - least / atom_counts(trials)
        lowest = [
            k for k in gaps.argsort()[:LIFTED] if gaps[k] < -3 * MARGIN * terrain.survey.binding
        ]
        if not (low := [replace(trials[k], energy=least[k]) for k in lowest]):
            break
        frames, weights = frames + low, np.vstack([weights, _weights(terrain, low)])
    return prior


def _crystals(problem: Problem, terrain: Terrain) -> list[Frame]:
    """The frame nearest to the hull for each of a few sets of elements; a small one if it can."""
    counts = composition(problem.frames, problem.numbers)
    heights = (
        energies_of(problem.frames) - terrain.hull(problem.frames)[0]
    ) / terrain.survey.binding
    order = np.argsort(heights + TOLERANCE * np.log(counts.sum(axis=1)), kind="stable")
    firsts = np.sort(np.unique(counts[order] > 0, axis=0, return_index=True)[1])
    return [Frame.of(problem.frames[k].to_atoms()) for k in order[firsts[: counts.shape[1] + 1]]]
