"""Closing a model's holes: solve with a cover of synthetic frames, hunt, add the finds, repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.weights import negligible_loss
from mbpot.fit.progress import Progress
from mbpot.fit.solve.penalties import first_penalty
from mbpot.fit.solve.ridge import ALLOWANCE, Ridge, Solution, ridge_of
from mbpot.fit.stability.conditions import conditioned
from mbpot.fit.stability.floors import bearing, floors_for
from mbpot.fit.stability.hunt import NEAR_MISS, Path, holes_among
from mbpot.fit.stability.synthetic import Synthetic
from mbpot.fit.stability.wall import FAR, NEAR, walls_for, within
from mbpot.model.model import Model

COVER_ATOMS, ATOMS_PER_FUNCTION = 1500, 2  # so that no basis can learn the cover by heart
FUNCTIONS_PER_STEP = 700  # a larger model has more room for holes, and its hunts more batches
HUNTS = 24  # at most: half as many again as a garnet of four elements takes
REHEARSED_ATOMS, REHEARSED_HUNTS = 15_000, 3  # which make about as many atoms of synthetic frames
PATIENCE = 2  # failed hunts, after which the wall moves in: that costs no accuracy
LARGEST_ALLOWANCE = 0.55  # of the cross-validated loss, for labels and floors: 25% in the errors
# Labels get more only below this share of it, which is where a model overfits its own frames.
CHEAP = 0.05
FIRMNESS = 0.01  # the share of it that a floor costs at first, if missed by a binding energy
RARE, EARLY = 0.02, 8  # in so many hunts, holes on this share of the paths are left to their frames
MANY = 0.04  # of a small model's first paths in a hole: then a large one's would be hard to close


class Stabilised(NamedTuple):
    synthetic: Synthetic
    model: Model  # as it was last tested
    ridge: Ridge  # with the synthetic frames and the floors
    frames: Problem  # the synthetic ones
    weight: float  # by which theirs are multiplied
    floors: Problem | None  # those that bear the model
    penalty: float
    hunts: Sequence[list[Path]]

    def applied_to(self, ridge: Ridge) -> Ridge:
        """Another basis with the same synthetic frames."""
        ridge = conditioned(self.synthetic, self.frames, ridge, self.model, self.penalty)
        total = ridge.total + self.weight * ridge.gram_of(self.frames)
        return replace(ridge, total=total + ridge.gram_of(self.floors) if self.floors else total)


def stabilise(
    synthetic: Synthetic, problem: Problem, ridge: Ridge, plain: Solution, progress: Progress
) -> Stabilised:
    """`plain` is the solution of `ridge`, from the data alone."""
    progress.stage("stability test")
    for state in islice(_attempts(synthetic, problem, ridge, plain, seed=256), HUNTS):
        paths = state.hunts[-1]
        progress.say(f"  {len(holes_among(paths))} of {len(paths)} structures end in a hole")
    return state


def rehearsed(synthetic: Synthetic, problem: Problem, basis: Basis, progress: Progress) -> Problem:
    """The problem, with synthetic frames for the search if a small `basis` shows many holes.

    Functions chosen for such data alone cancel so finely that nothing tames them later.
    """
    progress.stage("looking for holes in a small model")
    ridge = ridge_of(sample := problem.sample(REHEARSED_ATOMS), basis)
    plain = ridge.fit(first_penalty(problem.settings))
    attempts = _attempts(synthetic, sample, ridge, plain, seed=16)
    if _share((first := next(attempts)).hunts[0]) < MANY:
        return problem
    progress.say("the data leaves many holes, so synthetic frames help to choose the functions")
    *_, last = first, *islice(attempts, REHEARSED_HUNTS)
    atoms = max(problem.atom_count // 2, 3 * COVER_ATOMS)
    return replace(problem, synthetic=last.frames.sample(atoms))


def _share(paths: Sequence[Path]) -> float:
    return len(holes_among(paths)) / len(paths)


def _attempts(
    synthetic: Synthetic, problem: Problem, ridge: Ridge, plain: Solution, seed: int
) -> Iterator[Stabilised]:
    """Each model in turn with its hunt, until one has passed."""
    basis, penalty, is_hard = ridge.basis, plain.penalty, bool(problem.synthetic)
    walls = walls_for(basis, problem.frames, synthetic.crystals, [NEAR if is_hard else FAR, NEAR])
    cover = synthetic.cover(COVER_ATOMS + ATOMS_PER_FUNCTION * len(basis))
    frames = synthetic.problem(problem, within(walls[0], basis, cover))
    frames = frames.joined(problem.synthetic) if problem.synthetic else frames
    # A fit that all but meets its labels may lose more, up to what no one could tell from noise.
    scaled: Floats = plain.whole / ridge.scale[:-1]
    trained = ridge.loss(scaled, penalty)
    largest = max(LARGEST_ALLOWANCE * max(plain.loss, trained), negligible_loss(problem))
    ridge = conditioned(synthetic, problem, ridge, problem.model(basis, plain.whole), penalty)
    gram, floors = ridge.gram_of(frames), None
    is_roomy = is_hard or len(basis.numbers) > 2  # each further element brings new compounds
    batches = 2 * (1 + is_roomy + len(basis) // FUNCTIONS_PER_STEP)
    hunts, allowance, failures, passes = list[list[Path]](), ALLOWANCE, 0, 0
    weight, firmness = 0.0, 0.0
    while True:
        weight, labelled = ranks.agreed(ridge.admit(gram, penalty, allowance, weight))
        solved = replace(ridge, total=ridge.total + weight * gram)
        if firmness:
            every = floors_for(synthetic.terrain, problem, chain(*hunts), firmness * largest)
            floors = bearing(solved, every, penalty, scaled)
            solved = replace(solved, total=solved.total + ridge.gram_of(floors))
        scaled = ranks.agreed(solved.solve(solved.total, penalty)[0]) if firmness else labelled
        model = problem.model(basis, scaled * ridge.scale[:-1])
        model = replace(model, wall=walls[failures >= PATIENCE])
        hunts = [*hunts, paths := synthetic.terrain.hunt(model, batches, seed + len(hunts))]
        yield Stabilised(synthetic, model, solved, frames, weight, floors, penalty, hunts)
        share = _share(paths)
        failures, passes = failures + bool(share), 0 if share else passes + 1
        # A model that has had holes, or comes near to one, may pass once by luck.
        is_suspect = bool(failures) or synthetic.crumbles(paths)
        if passes > PATIENCE * is_suspect + any(path.depth > NEAR_MISS for path in paths):
            return
        if share and firmness:
            spent = ridge.loss(scaled, penalty) - ridge.loss(labelled, penalty)
            firmness *= 2 if spent < largest / 2 else 1
        elif failures >= PATIENCE and share > RARE * (len(hunts) < EARLY):
            if allowance * trained < CHEAP * largest:
                allowance *= 2
            elif share > _share(hunts[-2]) / 2:
                firmness = FIRMNESS  # labels have stopped helping
        if (low := synthetic.too_low(problem, paths)).frames:
            frames, gram = frames.joined(low), gram + ridge.gram_of(low)
