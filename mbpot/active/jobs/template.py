"""What the templates of all codes share."""

from pathlib import Path
from typing import Protocol

import numpy as np
from ase import Atoms

from mbpot.errors import InputError

PARALLEL = 0.95  # the cosine between two axes that count as the same
SLACK = 0.25  # of a k-point, so that a small strain does not change the mesh


class Template(Protocol):
    command: str  # the usual way to run the code

    def files(self, atoms: Atoms, start: Atoms) -> dict[str, str]:
        """A job's inputs by name. The template's k-points are for the cell of `start`."""


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read the template {path}: {error.strerror}") from None


def mesh_from(words: list[str], path: Path) -> list[int]:
    if len(words) < 3 or not all(word.isdecimal() and int(word) for word in words[:3]):
        raise InputError(f"{path}: the k-point mesh needs three counts, not {' '.join(words)!r}")
    return [int(word) for word in words[:3]]


def scaled_mesh(mesh: list[int], start: Atoms, atoms: Atoms) -> str:
    """The counts that are as dense for `atoms` as `mesh` is for `start`.

    Each axis keeps its own density, or if the cell is turned or recut, all get the mean.
    """
    old, new = (own.cell.complete().reciprocal() for own in (start, atoms))
    densities = mesh / old.lengths()
    if (np.vecdot(old, new) < PARALLEL * old.lengths() * new.lengths()).any():
        densities = np.cbrt(densities.prod())
    return " ".join(str(max(int(n), 1)) for n in np.ceil(densities * new.lengths() - SLACK))


def require_periodic(atoms: Atoms) -> None:
    if atoms.cell.rank < 3:
        raise InputError("a DFT input needs a cell in all three directions: put the start in a box")


def require_elements(atoms: Atoms, known: list[str], where: str) -> None:
    if missing := set(atoms.symbols) - set(known):
        raise InputError(f"{where} lacks {', '.join(sorted(missing))}")


def has_opposed_moments(atoms: Atoms, symbol: str) -> bool:
    moments = atoms.get_initial_magnetic_moments()[atoms.symbols == symbol]
    return bool((moments > 0).any() and (moments < 0).any())


def numbers_text(row: np.ndarray) -> str:
    return " ".join(f"{number:.10f}" for number in np.ravel(row))
