"""Keeping the elements alike where the data never mixes them all.

On a pure element, a contrast on the centre atom and the same contrast on a neighbour are one
function, and binaries hardly tell them apart. Cross-validation cannot see what the difference
does to a mixture that no frame has. So contrasts get the largest penalty that the data bears,
which spreads each of them evenly over a body's atoms.
"""

import numpy as np

from mbpot import ranks
from mbpot.basis.basis import Basis
from mbpot.basis.index_sets import total_degree, with_contrasts
from mbpot.fit.problem.folds import sample
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.ridge import FIRST_PENALTY, ridge_of
from mbpot.scoring.counts import composition

PENALTIES = 10.0 ** np.arange(-5, 0, 0.5)
BEARABLE = 1.3  # times the lowest cross-validated loss
TRIAL_ATOMS = 15_000
TRIAL_DEGREES, PAIRED_DEGREES = {2: 9, 3: 8, 42: 6, 53: 3}, {2: 6, 3: 4, 42: 2}


def contrast_penalty(problem: Problem, space: Basis, shell: int) -> float:
    """Zero if some frame holds all elements, or three of them: that data speaks for itself."""
    most = (composition(problem.frames, problem.numbers) > 0).sum(axis=1).max()
    if most >= min(3, len(problem.numbers)):
        return 0.0
    weightings = min(len(space.weights), 4)
    single = with_contrasts(total_degree(TRIAL_DEGREES, 1, shell), weightings)
    basis = space.with_functions(
        sorted({*single, *total_degree(PAIRED_DEGREES, weightings, shell)})
    )
    ridge, losses = ridge_of(sample(problem, TRIAL_ATOMS), basis), []
    for penalty in PENALTIES:
        ridge.contrast_penalty = penalty
        losses.append(ridge.fit(range(len(basis)), 10 * FIRST_PENALTY, tune=False).loss)
    return ranks.agreed(float(PENALTIES[np.array(losses) <= BEARABLE * min(losses)].max()))
