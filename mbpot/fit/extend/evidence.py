"""What each replay frame weighs, so that together they know what the old data knew.

The file does not hold the old normal matrix M, only K samples of N(0, M⁻¹). The weights under which
those are likeliest give each frame's labels the variances that the samples give them. So each
weight is multiplied by the ratio of the two variances, a few times.
"""

from dataclasses import replace

import numpy as np

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.engine.threads import serial_blas
from mbpot.fit.problem.problem import Problem, Rows
from mbpot.fit.solve.normal_equations import stream
from mbpot.fit.solve.posterior import posterior_sketch
from mbpot.fit.solve.ridge import factor_of, ridge_of

POWERS = 1, 2, 1  # of the ratios in each round: like frames make up for each other, which is slow


@serial_blas()
def matched(replay: Problem, basis: Basis, sketch: Floats, penalty: float) -> Problem:
    """`sketch` (elements + functions, K) is the old model's posterior."""
    for power in POWERS:
        ridge = ridge_of(replay, basis)
        present = posterior_sketch(replay, ridge, factor_of(ridge, penalty)).matrix
        now, wanted = _variances(replay, basis, [present, sketch])
        ratios = np.divide(now, wanted, np.ones_like(now), where=wanted > 1e-9 * wanted.mean(0))
        replay = replace(replay, weights=replay.weights * ratios**power)
    return replay


def _variances(replay: Problem, basis: Basis, sketches: list[Floats]) -> Floats:
    """(sketches, frames, 3) summed over each frame's labels of each kind."""

    def of(rows: Rows) -> tuple[Rows, Floats]:
        variances = [((sketch.T @ rows.matrix[:-1]) ** 2).sum(axis=0) for sketch in sketches]
        return rows._replace(matrix=np.zeros(0)), np.array(variances)

    totals = np.zeros((len(sketches), *replay.weights.shape))
    for group in stream(replay, basis, of, None):
        for _, (rows, variances) in group:
            for total, each in zip(totals, variances, strict=True):
                np.add.at(total, (rows.frame, rows.kind), each)
    ranks.add_up(totals)
    return totals
