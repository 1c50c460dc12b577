"""The time and memory that normal equations take, worked out before they are built."""

import psutil

from mbpot import ranks
from mbpot.engine.design import BATCH_ATOMS
from mbpot.engine.threads import thread_count
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.normal_equations import BATCHES_PER_THREAD

GRAM_RATE, ROW_RATE = 2.7e10, 9e6  # atoms × functions², and atoms × functions, a second on a core
INTERPRETER = 3e8  # bytes for Python and the libraries
COPIES = 4  # of one Gram matrix, in the selection or a solve, beside those of the folds


def seconds(atoms: int, functions: int) -> float:
    """For one pass over the data, on the reference core."""
    return atoms * functions * (functions / GRAM_RATE + 1 / ROW_RATE) / thread_count()


def memory(problem: Problem, functions: int) -> float:
    """Bytes for the folds' Gram matrices, their working copies, and the batches under way."""
    sizes = sorted(map(len, problem.frames))[-BATCHES_PER_THREAD * thread_count() :]
    rows = sum(3 * (size + BATCH_ATOMS) for size in sizes)
    return INTERPRETER + 8 * functions * ((problem.fold_count + COPIES) * functions + rows)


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
