"""The core's multiply-add peak, and the multiply-adds that a model asks for."""

from functools import cache

import numpy as np
from ase import Atoms
from numba import njit
from rows import seconds

from mbpot import Frame, Model
from mbpot.engine.lanes import LANES, lane_of, splat
from mbpot.fit.census import Census
from mbpot.fit.cost import RunTime
from mbpot.fit.survey import survey

ROUNDS = 50_000_000
# For each unit of work in mbpot/fit/cost.py, forward and reverse together.
MULTIPLY_ADDS = {"slot": 25, "channel": 5, "harmonic": 7, "sum": 3, "entry": 2, "dot": 1}


@njit
def _chains(rounds: int, x: float) -> float:
    """Twelve independent chains keep the multiply-add units full."""
    a, b, c, d, e, f = (
        splat(x),
        splat(x + 1),
        splat(x + 2),
        splat(x + 3),
        splat(x + 4),
        splat(x + 5),
    )
    g, h, i, j, k, l = a + 6.0, b + 6.0, c + 6.0, d + 6.0, e + 6.0, f + 6.0
    for _ in range(rounds):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
        g, h, i, j, k, l = g * x + x, h * x + x, i * x + x, j * x + x, k * x + x, l * x + x
    total = a + b + c + d + e + f + g + h + i + j + k + l
    return sum([lane_of(total, lane) for lane in range(LANES)])


@cache
def peak() -> float:
    """Multiply-adds of doubles in a µs."""
    return 12 * LANES * ROUNDS / seconds(lambda: _chains(ROUNDS, 0.5), runs=3) / 1e6


def share_of_peak(model: Model, atoms: Atoms, microseconds: float) -> float:
    frame = Frame.of(atoms)
    seen = survey([frame], model.basis.numbers, np.ones(1))
    work = RunTime(Census(model.basis, seen)).total_work(model.basis.functions)
    return sum(count * work[kind] for kind, count in MULTIPLY_ADDS.items()) / microseconds / peak()
