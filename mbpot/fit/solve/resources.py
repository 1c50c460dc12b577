"""What a fit will take, worked out before it starts."""

import psutil

from mbpot import ranks
from mbpot.engine.design import BATCH_ATOMS
from mbpot.engine.threads import thread_count
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.normal_equations import BATCHES_PER_THREAD

MAX_FUNCTIONS = 30_000
_GRAM_RATE, _ROW_RATE = 4e10, 9e6  # multiply-adds, and functions × atoms, a second on a core


def atom_count(problem: Problem) -> int:
    return sum(map(len, problem.frames))


def seconds(atoms: int, functions: int) -> float:
    """For one pass that builds the normal equations."""
    return (
        1.5 * atoms * functions**2 / _GRAM_RATE + atoms * functions / _ROW_RATE
    ) / thread_count()


def memory(problem: Problem, functions: int) -> float:
    """Bytes for the folds' Gram matrices, their working copies, and the batches under way."""
    sizes = sorted(map(len, problem.frames))[-BATCHES_PER_THREAD * thread_count() :]
    rows = sum(3 * (size + BATCH_ATOMS) for size in sizes)
    return 3e8 + 8 * functions * ((problem.fold_count + 4) * functions + rows)


def shortage(problem: Problem, functions: int) -> str:
    """Empty if a fit of this size has room in memory, and otherwise what to do about it."""
    needed, available = memory(problem, functions), ranks.agreed(psutil.virtual_memory().available)
    if needed <= available:
        return ""
    return (
        f"a fit with {functions} functions needs {needed / 1e9:.1f} GB of memory, and "
        f"{available / 1e9:.1f} GB is free. Lower --max-cost or the degree, use fewer folds, "
        "threads or ranks, or leave out the largest frames"
    )
