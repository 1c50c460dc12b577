"""Whether new frames have an old model's level of theory, and what follows if they do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.data.periodic_table import COHESIVE_ENERGIES
from mbpot.engine.design import system_of_frames
from mbpot.engine.uncertainty import Variances
from mbpot.fit.extend.replay import KNOWN
from mbpot.fit.problem.folds import assign_folds
from mbpot.fit.problem.labels import Labels
from mbpot.fit.problem.problem import Earlier, Problem
from mbpot.fit.solve.normal_equations import normal_equations
from mbpot.fit.solve.ridge import ridge_from
from mbpot.fit.stability.hull import DISTINCT
from mbpot.model.model import Model
from mbpot.scoring.counts import energies_of, fractions_of, random_frames
from mbpot.scoring.predict import predict

JUDGED_ATOMS = 3000  # their deviations take 100 force calls
FEWEST_ATOMS = 20  # that the model knows, before their forces say anything
FORCE_RATIO = 1.6  # of the typical error to the one expected, beyond which the theory differs
ENERGY_RATIO = 5  # the same for the energies' zeros: a mean over frames has no second chance
LEAST_SHIFT = 0.01  # eV/atom
USUAL = 0.6745  # the median of |x| for a standard normal x
WEIGHTS = 10 ** np.arange(0, -4.1, -0.5)  # of the old data; at the last, the new decide alone
AS_GOOD = 1.01  # times the least loss: of such weights, the largest forgets least


def shift_of(old: Model, frames: Sequence[Frame]) -> Floats:
    """(elements,) eV that bring the old model's energies to those of the frames."""
    if not (frames := [frame for frame in frames if frame.energy is not None]):
        return np.zeros(len(old.one_body))
    gaps = energies_of(frames) - energies_of(list(predict(old, frames)))
    x = fractions_of(frames, old.basis.numbers)
    shift = np.linalg.lstsq(x, gaps, rcond=DISTINCT)[0]
    if np.ptp(rest := gaps - x @ shift) > 10 * LEAST_SHIFT:  # then a defect does tell them apart
        shift += np.linalg.lstsq(x, rest)[0]
    return shift


def difference(old: Model, frames: Sequence[Frame]) -> str:
    """What shows that the frames have another level of theory; empty if nothing does.

    That is an error far beyond the model's error bars, which are wide for unfamiliar frames.
    """
    frames = [frames[k] for k in random_frames(frames, JUDGED_ATOMS)]
    variances, basis, forces, energies = Variances(old), old.basis, [np.zeros(0)], []
    for frame, predicted in zip(frames, predict(old, frames), strict=True):
        system = system_of_frames([frame], basis.numbers, basis.cutoff)
        of_energy, of_forces = variances.deviations(system)
        grades = variances.grades(system)
        if frame.forces is not None:
            # Forces that vanish by symmetry do so in any theory.
            is_telling = (grades < KNOWN) & (np.linalg.norm(frame.forces, axis=1) > of_forces[:, 0])
            forces.append((abs(frame.forces - predicted.forces) / of_forces)[is_telling].ravel())
        if frame.energy is not None and predicted.energy is not None:
            allowed = ENERGY_RATIO * of_energy * grades.max(initial=1) + LEAST_SHIFT * len(frame)
            energies.append(abs(frame.energy - predicted.energy) / allowed)
    ratios = np.concatenate(forces)
    if len(ratios) >= 3 * FEWEST_ATOMS and (ratio := np.median(ratios) / USUAL) > FORCE_RATIO:
        return f"forces on atoms that the model knows are off by {ratio:.2g} times its error bars"
    if energies and np.median(energies) > 1:
        return "the energies are off by far more than the model's error bars"
    return ""


def has_other_zeros(old: Model, frames: Sequence[Frame], numbers: Sequence[int]) -> bool:
    """For frames with new elements: whether no heat of formation could explain their energies."""
    frames = [frame for frame in frames if frame.energy is not None]
    if not frames:
        return False
    x, known = fractions_of(frames, numbers), np.searchsorted(numbers, old.basis.numbers)
    cohesive = COHESIVE_ENERGIES[list(numbers)]
    gaps = energies_of(frames) - x[:, known] @ (old.one_body - cohesive[known])
    free = np.delete(x, known, axis=1)
    return bool(np.median(abs(gaps - free @ np.linalg.lstsq(free, gaps)[0])) > cohesive.max())


def best_weight(old: Model, new: Labels, replay: Problem, penalty: float) -> tuple[float, float]:
    """The factor on the replay, and the penalty, that cross-validate best on the new frames."""
    settings, basis, fits = replay.settings, old.basis, list[tuple[float, float, float]]()
    problem = replace(
        replay.of(new.frames, new.weights * settings.balance),
        folds=assign_folds(new.frames, settings.folds),
        fold_count=settings.folds,
        earlier=Earlier(old, 1, 0),
    )
    grams, gram = normal_equations(problem, basis), normal_equations(replay, basis).sum(axis=0)
    for weight in WEIGHTS:
        solution = ridge_from(problem, basis, grams.copy(), weight * gram).fit(penalty, tune=True)
        fits.append((solution.loss, float(weight), penalty := solution.penalty))
    least = min(fits)[0]
    return ranks.agreed(next(fit[1:] for fit in fits if fit[0] <= AS_GOOD * least))
