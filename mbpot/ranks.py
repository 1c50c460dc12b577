"""Sharing the frames among MPI ranks. Without a launcher there is one rank, and no MPI."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from mbpot.arrays import Floats
from mbpot.errors import InputError

_IF_SEPARATE = "If they are meant to be separate runs, set MBPOT_INDEPENDENT_TASKS=1"


def _number_in(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def _launched() -> int | None:
    """The fewest processes that the launcher can have started, or None if only MPI can tell.

    Open MPI, MPICH, Intel MPI and srun's pmi2 state a size, but PMIx only a rank. srun always
    states the tasks of its step. SLURM_NTASKS would not do: a batch script has it too.
    lammps_plugin/guards.cpp counts in the same way.
    """
    if _number_in("MBPOT_INDEPENDENT_TASKS"):
        return 1
    # Of the tasks of `srun --pty bash`, only the one with the terminal runs what is typed.
    tasks = min(_number_in("SLURM_STEP_NUM_TASKS"), 1 if os.isatty(2) else sys.maxsize)
    size = max(_number_in("OMPI_COMM_WORLD_SIZE"), _number_in("PMI_SIZE"), tasks)
    if not size and os.environ.get("PMIX_RANK") == "0":
        return None
    return max(size, _number_in("PMIX_RANK") + 1)


@cache
def world() -> Any:
    """MPI's world if the process was launched as one of several, or None."""
    if (launched := _launched()) == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # RuntimeError: it finds no MPI library
        raise InputError(
            "to share work among the processes of mpiexec or srun, install the extra '.[mpi]' and "
            f"load an MPI library ({str(error).splitlines()[0]}). {_IF_SEPARATE}"
        ) from None
    everyone = MPI.COMM_WORLD
    if everyone.size == 1 and launched:
        raise InputError(
            "several processes were started, but MPI has not joined them, so each would do all the "
            f"work and write the same files. mpi4py has loaded {MPI.get_vendor()[0]}: use that "
            f"library's mpiexec, or an srun --mpi= that it supports. {_IF_SEPARATE}"
        )
    if len(set(everyone.allgather((Path.cwd(), *sys.argv[1:])))) > 1:
        raise InputError(
            "the MPI ranks share one fit, but were started with different arguments or in "
            f"different folders. {_IF_SEPARATE}"
        )
    return everyone if everyone.size > 1 else None


def require_one_process(job: str) -> None:
    """For work that is not shared among ranks."""
    if (_launched() or (world() and world().size) or 1) > 1:
        raise InputError(
            f"{job} runs as one process, but several were started: start it without mpiexec or "
            f"srun. {_IF_SEPARATE}"
        )


def abort_at_exit() -> None:
    """After an error on this rank. The others would wait for it until the job's time is up."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.COMM_WORLD.size > 1:
        from mpi4py.run import set_abort_status

        set_abort_status(1)


def is_first() -> bool:
    return world() is None or world().rank == 0


def my_share[Item](items: Sequence[Item]) -> Sequence[Item]:
    return items if world() is None else items[world().rank :: world().size]


def add_up(array: Floats) -> None:
    """Replace a contiguous array by its sum over the ranks."""
    if world() is not None:
        from mpi4py import MPI

        world().Allreduce(MPI.IN_PLACE, array)


def agreed[Item](value: Item) -> Item:
    """The first rank's value. Ranks on different CPUs may round a close decision differently."""
    return value if world() is None else world().bcast(value)
