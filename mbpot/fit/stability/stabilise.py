"""Closing a model's holes: solve with a cover of synthetic frames, hunt, add the finds, repeat."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mbpot import ranks
from mbpot.basis.basis import Basis
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.weights import negligible_loss
from mbpot.fit.progress import SILENT, Progress
from mbpot.fit.solve.penalties import first_penalty
from mbpot.fit.solve.ridge import ALLOWANCE, Ridge, Solution, ridge_of
from mbpot.fit.stability.conditions import conditioned
from mbpot.fit.stability.hunt import Path
from mbpot.fit.stability.synthetic import Synthetic
from mbpot.fit.stability.wall import FAR, NEAR, walls_for, within
from mbpot.model.model import Model

COVER_ATOMS, ATOMS_PER_FUNCTION = 1500, 2  # so that no basis can learn the cover by heart
FUNCTIONS_PER_STEP = 700  # a larger model has more room for holes, and its hunts more batches
HUNTS = 16  # at most: twice what InP takes, which has no thermal motion
REHEARSED_ATOMS, REHEARSED_HUNTS = 15_000, 3  # which make about as many atoms of synthetic frames
NEAR_MISS = 0.5  # of the depth of a hole
# After so many failed hunts the wall moves in, which costs no accuracy. After each further one,
# the allowance grows by one of the steps to 25% in the errors.
PATIENCE, STEPS, LARGEST_ALLOWANCE = 2, 7, 0.55
RARE = 0.02  # of the paths: so few holes are closed by their own frames, at first
MANY = 0.04  # of a small model's first paths in a hole: then a large one's would be hard to close


class Stabilised(NamedTuple):
    synthetic: Synthetic
    model: Model  # as it was last tested
    ridge: Ridge  # with the synthetic frames
    frames: Problem  # all of those
    weight: float  # by which theirs are multiplied
    penalty: float
    hunts: Sequence[list[Path]]

    def applied_to(self, ridge: Ridge) -> Ridge:
        """Another basis with the same synthetic frames."""
        ridge = conditioned(self.synthetic, ridge, self.model, self.penalty)
        return replace(ridge, total=ridge.total + self.weight * ridge.gram_of(self.frames))


def stabilise(
    synthetic: Synthetic,
    problem: Problem,
    ridge: Ridge,
    plain: Solution,
    progress: Progress,
    most: int = HUNTS,
) -> Stabilised:
    """`plain` is the solution of `ridge`, from the data alone."""
    progress.stage("stability test")
    basis, is_hard = ridge.basis, bool(problem.synthetic)
    walls = walls_for(basis, problem.frames, synthetic.crystals, [NEAR if is_hard else FAR, NEAR])
    cover = synthetic.cover(COVER_ATOMS + ATOMS_PER_FUNCTION * len(basis))
    frames = synthetic.problem(problem, within(walls[0], basis, cover))
    frames = frames.joined(problem.synthetic) if problem.synthetic else frames
    # A fit that all but meets its labels may lose more, up to what no one could tell from noise.
    trained = ridge.loss(plain.whole / ridge.scale[:-1], plain.penalty)
    largest = max(LARGEST_ALLOWANCE * max(plain.loss, trained), negligible_loss(problem)) / trained
    ridge = conditioned(synthetic, ridge, problem.model(basis, plain.whole), plain.penalty)
    gram = ridge.gram_of(frames)
    hunts, allowance, weight, failures, passes = list[list[Path]](), ALLOWANCE, 0.0, 0, 0
    while True:
        weight, scaled = ranks.agreed(ridge.admit(gram, plain.penalty, allowance, weight))
        model = problem.model(basis, scaled * ridge.scale[:-1])
        model = replace(model, wall=walls[failures >= PATIENCE])
        batches = 2 * (1 + is_hard + len(basis) // FUNCTIONS_PER_STEP)
        hunts.append(
            paths := synthetic.terrain.hunt(model, batches, seed=HUNTS * most + len(hunts))
        )
        depths = np.array([path.depth for path in paths])
        progress.say(f"  {np.sum(depths > 1)} of {len(paths)} structures end in a hole")
        share = np.mean(depths > 1)
        failures, passes = failures + bool(share), 0 if share else passes + 1
        if failures > PATIENCE and share > RARE * (len(hunts) < HUNTS / 2):
            allowance = min(allowance * (largest / ALLOWANCE) ** (1 / STEPS), largest)
        # A model that has had holes, or comes near to one, may pass once by luck.
        if passes > min(failures, PATIENCE) + (depths.max() > NEAR_MISS) or len(hunts) == most:
            ridge = replace(ridge, total=ridge.total + weight * gram)
            return Stabilised(synthetic, model, ridge, frames, weight, plain.penalty, hunts)
        if (low := synthetic.too_low(problem, paths)).frames:
            frames, gram = frames.joined(low), gram + ridge.gram_of(low)


def rehearsed(synthetic: Synthetic, problem: Problem, basis: Basis, progress: Progress) -> Problem:
    """The problem, with synthetic frames for the search if a small `basis` shows many holes.

    Functions chosen for such data alone cancel so finely that nothing tames them later.
    """
    progress.stage("looking for holes in a small model")
    ridge = ridge_of(sample := problem.sample(REHEARSED_ATOMS), basis)
    plain = ridge.fit(first_penalty(problem.settings))
    first = stabilise(synthetic, sample, ridge, plain, SILENT, 1)
    if np.mean([path.depth > 1 for path in first.hunts[0]]) < MANY:
        return problem
    progress.say("the data leaves many holes, so synthetic frames help to choose the functions")
    sample = replace(sample, synthetic=synthetic.too_low(problem, first.hunts[0]))
    frames = stabilise(synthetic, sample, ridge, plain, SILENT, REHEARSED_HUNTS).frames
    return replace(problem, synthetic=frames.sample(max(problem.atom_count // 2, 3 * COVER_ATOMS)))
