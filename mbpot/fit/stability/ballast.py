"""Stand-in frames for data that holds only crystals at rest, such as relaxations.

Such data leaves every disordered structure open. Functions chosen for it alone cancel each other
so finely that no later repair can tame them, so the guide's hot structures join the search.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from mbpot.data.frame import Frame
from mbpot.fit.problem.problem import Problem
from mbpot.fit.stability.stand_ins import stand_in_problem
from mbpot.fit.stability.stress_test import Run, StressTest
from mbpot.scoring.counts import FORCES, label_counts

COLD_COST = 3.3  # in units of Costs.unit; a dearer model would mostly refine the stand-ins
CONDITIONS = list(
    product((0.1, 0.15, 0.25, 0.4, 0.6, 0.9, 1.3), (1.15, 1.0, 0.88, 0.77, 0.68, 0.6))
)
WEIGHT = 3e-5  # of a stand-in frame, for each force label of the data


def runs(test: StressTest) -> list[Run]:
    condensed = (start for start in test.starts if start.atoms.pbc.all())
    return [test.run(start, *own) for start in condensed for own in CONDITIONS]


def weighed(problem: Problem, frames: Sequence[Frame]) -> Problem:
    labels = label_counts(problem.frames)[:, FORCES] @ problem.weights[:, FORCES]
    own = stand_in_problem(problem, [replace(frame, group="stand-ins") for frame in frames])
    return replace(own, weights=own.weights * WEIGHT * labels)


def joined(problem: Problem, extra: Problem) -> Problem:
    """Its frames go to the folds other than the referee, which judges by real labels alone."""
    others = np.delete(np.arange(problem.fold_count), problem.validation_fold)
    return replace(
        problem,
        frames=[*problem.frames, *extra.frames],
        folds=np.append(problem.folds, np.resize(others, len(extra.frames))),
        weights=np.vstack([problem.weights, extra.weights]),
    )
