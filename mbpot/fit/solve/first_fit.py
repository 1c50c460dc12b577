"""Small first fits. They weigh the labels, check the stresses, and set the penalty on contrasts."""

from dataclasses import replace

import numpy as np

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.basis.index_sets import total_degree, with_contrasts
from mbpot.errors import InputError
from mbpot.fit.problem.problem import REPLAY, Problem
from mbpot.fit.problem.weights import balanced, given_balance, reweighed
from mbpot.fit.progress import Progress
from mbpot.fit.solve.cross_validation import held_out_residuals
from mbpot.fit.solve.penalties import first_penalty
from mbpot.fit.solve.ridge import ridge_of
from mbpot.scoring.counts import FORCES, STRESS, composition
from mbpot.scoring.residuals import Residuals

TELLING = 8  # frames with large stresses, at least, before the stresses are called wrong
CONTRASTS = 4  # element weightings in a small basis: all ones, and the periodic table's trends
CONTRAST_PENALTIES = 10.0 ** np.arange(-5, 0, 0.5)  # from no effect to no contrast left
BEARABLE = 1.3  # times the lowest loss: errors on the given mixtures grow by 14% at most
TRIAL_ATOMS = 15_000  # a second or two
# Degrees of the trial basis, with one contrast in a function and with any number.
TRIAL_DEGREES, PAIRED_DEGREES = {2: 9, 3: 8, 42: 6, 53: 3}, {2: 6, 3: 4, 42: 2}


def weigh(plain: Problem, trust: Floats, basis: Basis, progress: Progress) -> Problem:
    """The problem with its final weights, from two fits of `basis` unless all are given."""
    progress.stage("weighing the labels")
    settings, has = plain.settings, plain.weights.any(axis=0)
    problem = replace(plain, weights=plain.weights * trust[:, None])
    problem, is_checked = balanced(problem, given_balance(settings)), has[FORCES] and has[STRESS]
    if is_checked or settings.robust or np.isnan(settings.balance)[has].any():
        unstressed = replace(problem, weights=problem.weights * [1, 1, not is_checked])
        errors = _cross_validated(unstressed, basis)
        if is_checked and (complaint := _complaint_about_stresses(plain, trust, errors)):
            if settings.data.checks:
                raise InputError(f"{complaint}. If the data is right, give --no-checks")
            progress.say(f"warning: {complaint}")
        problem = reweighed(plain, _cross_validated(reweighed(plain, errors), basis))
    progress.say("weights: energy {:.3g}, forces {:.3g}, stress {:.3g}".format(*problem.balance))
    return problem


def _plain(problem: Problem) -> Problem:
    """The user's penalty suits the user's basis, and these fits have another."""
    return replace(problem, settings=replace(problem.settings, norm="roughness", penalty=None))


def _cross_validated(problem: Problem, basis: Basis) -> Residuals:
    problem = _plain(problem)
    solution = ridge_of(problem, basis).fit(first_penalty(problem.settings), tune=True)
    return held_out_residuals(problem, basis, solution.held_out)


def _complaint_about_stresses(plain: Problem, trust: Floats, errors: Residuals) -> str:
    """Compare the largest stresses with those that a fit to the other labels predicts."""
    virials = [0 if f.stress is None else f.stress * f.volume / len(f) for f in plain.frames]
    sizes = np.array([np.sum(np.square(virial)) for virial in virials])
    sizes = sizes * (trust > 0.5) * (plain.weights[:, STRESS] > 0)
    sizes *= [frame.group != REPLAY for frame in plain.frames]
    telling = np.flatnonzero(sizes > np.quantile(np.append(sizes[sizes > 0], 0), 0.75))
    if len(telling) < TELLING:
        return ""
    # |error| / |label| is near 0 if they agree, 2 if the sign is wrong, 1 if the label is huge.
    ratio = np.sqrt(errors.squared[telling, STRESS] / sizes[telling])
    if np.mean(abs(ratio - 2) < 0.4) > 0.6:
        return (
            "the stresses have the opposite sign to what the energies and forces imply: say "
            "what positive values mean with --stress-sign tension or compression"
        )
    if np.mean(abs(ratio - 1) < 0.03) > 0.8:
        return (
            "the stresses are far larger than the energies and forces imply: "
            "give their unit with --stress-unit"
        )
    return ""


def restrain_contrasts(problem: Problem, space: Basis, shell: int, progress: Progress) -> Problem:
    """Keep the elements alike, unless some frame mixes them all, or three of them.

    On a pure element, a contrast on the centre atom and the same contrast on a neighbour are one
    function, and binaries hardly tell them apart. Cross-validation cannot see what the difference
    does to a mixture that no frame has. So contrasts get the largest penalty that the data bears,
    which spreads each of them evenly over a body's atoms.
    """
    given = problem.settings.contrast_penalty
    most = (composition(problem.frames, problem.numbers) > 0).sum(axis=1).max()
    if given is not None or most >= min(3, len(problem.numbers)):
        return replace(problem, contrast_penalty=given or 0.0)
    weightings, trial = min(len(space.weights), CONTRASTS), _plain(problem.sample(TRIAL_ATOMS))
    single = with_contrasts(total_degree(TRIAL_DEGREES, 1, shell), weightings)
    functions = sorted({*single, *total_degree(PAIRED_DEGREES, weightings, shell)})
    ridge, usual = ridge_of(trial, space.with_functions(functions)), first_penalty(trial.settings)
    losses = [replace(ridge, contrast_penalty=p).fit(10 * usual).loss for p in CONTRAST_PENALTIES]
    penalty = float(CONTRAST_PENALTIES[np.array(losses) <= BEARABLE * min(losses)].max())
    progress.say(f"no frame mixes all elements: contrast_penalty {penalty:.2g}")
    return replace(problem, contrast_penalty=ranks.agreed(penalty))
