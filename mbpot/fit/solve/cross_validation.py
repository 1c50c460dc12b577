"""The errors of each frame under a fit that left its fold out."""

import numpy as np

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.engine.threads import in_parallel
from mbpot.fit.problem.problem import Problem
from mbpot.scoring.counts import label_counts
from mbpot.scoring.predict import predict, residuals_of
from mbpot.scoring.residuals import Errors, Residuals


def held_out_residuals(problem: Problem, basis: Basis, solutions: Floats) -> Residuals:
    """The errors of `solutions` (folds, elements + functions); a frame uses that of its fold."""
    totals = np.zeros((3, len(problem.frames), 3))

    def fill(fold: int) -> None:
        members = list(ranks.my_share(np.flatnonzero(problem.folds == fold).tolist()))
        frames = [problem.frames[k] for k in members]
        predicted = predict(problem.model(basis, solutions[fold]), frames, threads=1)
        totals[:, members] = residuals_of(frames, predicted)[1:]

    in_parallel(fill, np.unique(problem.folds).tolist())
    ranks.add_up(totals)
    return Residuals(label_counts(problem.frames), *totals)


def held_out_errors(problem: Problem, basis: Basis, solutions: Floats) -> Errors:
    return held_out_residuals(problem, basis, solutions).mean_errors(problem.frames)
