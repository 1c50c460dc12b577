"""The core's multiply-add peak, and the multiply-adds that a model asks for."""

from functools import cache

from ase import Atoms
from llvmlite.binding import get_host_cpu_features
from numba import njit
from rows import seconds

from mbpot import Frame, Model
from mbpot.engine.lanes import LANES, lane_sum, registers, splat
from mbpot.engine.vectors import inner
from mbpot.fit.problem.survey import survey_of
from mbpot.fit.search.census import Census
from mbpot.fit.search.work import WorkCount

ROUNDS = 50_000_000
HAS_AVX512 = get_host_cpu_features().get("avx512f", False)
CHAINS = 12 if HAS_AVX512 else 6  # enough to keep the units full, few enough for the registers
# For each unit of work in mbpot/fit/search/work.py, forward and reverse together.
MULTIPLY_ADDS = {
    **{"slot": 25, "channel": 5, "harmonic": 2, "run": 5},
    **{"sum": 3, "entry": 2, "complex": 5, "dot": 1},
}


@njit
def _chains(rounds: int, x: float) -> float:
    chains = registers()
    for k in range(CHAINS):
        chains[k] = splat(x + k)
    for _ in range(rounds):
        for k in range(CHAINS):
            chains[k] = chains[k] * x + x
    return lane_sum(inner(CHAINS, chains, chains))


@cache
def peak() -> float:
    """Multiply-adds of doubles in a µs."""
    return CHAINS * LANES * ROUNDS / seconds(lambda: _chains(ROUNDS, 0.5), runs=3) / 1e6


def share_of_peak(model: Model, atoms: Atoms, microseconds: float) -> float:
    frame = Frame.of(atoms)
    seen = survey_of([frame], model.basis.numbers)
    work = WorkCount(Census(model.basis, seen)).total_work(model.basis.functions)
    return sum(count * work[kind] for kind, count in MULTIPLY_ADDS.items()) / microseconds / peak()
