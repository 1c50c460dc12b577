"""Sharing the frames among MPI ranks. Without `mpiexec` there is one rank, and no MPI."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from mbpot.arrays import Floats
from mbpot.errors import InputError


@cache
def world() -> Any:
    """MPI's world if the process was launched as one of several, or None."""
    sizes = (os.environ.get(name, "1") for name in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"))
    if all(size == "1" for size in sizes):
        return None
    try:
        from mpi4py import MPI
    except ImportError:
        raise InputError("running under mpiexec needs mpi4py: install the extra '.[mpi]'") from None
    return MPI.COMM_WORLD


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
