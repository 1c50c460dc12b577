"""Structures with all that a calculator may read from them, which a `Frame` does not hold."""

import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
from ase import Atoms
from ase.geometry import get_distances
from ase.io.formats import ioformats, open_with_compression

from mbpot.active.candidates import is_crushed
from mbpot.active.settings import Learning
from mbpot.data.convert import frame_from_atoms
from mbpot.data.frame import Frame
from mbpot.data.options import ReadOptions
from mbpot.data.read import iter_frames
from mbpot.data.sources import find_sources
from mbpot.errors import InputError
from mbpot.files import write_atomically

type Structures = Atoms | str | Path | Sequence[Atoms | str | Path]

MAX_ATOMS = 5000
SAME_PLACE = 2e-3  # Å; DFT codes print few digits
# Factors for the energy, forces and stress of a group's frames. Elastic constants and the energies
# of defects are differences far below a fit's usual errors, and would otherwise be lost in them.
ELASTIC, RELAXED = "elastic", "relaxed"
LABEL_WEIGHTS = {ELASTIC: (100.0, 30.0, 300.0), RELAXED: (200.0, 1.0, 1.0)}
USUAL_ATOMS = 80

# Keys of the start that would be stale on another geometry, and could pass for its labels.
_STALE = re.compile(
    r"energ|force|stress|virial|weight|^(numbers|positions|momenta|config_type|unit_cell)$"
    r"|^spacegroup_kinds$",
    re.I,
)
_SETUP_WORDS = re.compile(rb"magmom|charge|masses|move_mask|tags|spin", re.I)


def starts_from(structures: Structures, learning: Learning) -> list[Atoms]:
    several = [structures] if isinstance(structures, Atoms | str | Path) else structures
    if not (starts := [_start_from(structure, learning.fit.data) for structure in several]):
        raise InputError("give a structure to start from")
    for start in starts:
        if not 1 + (not start.pbc.any()) <= len(start) <= MAX_ATOMS:
            raise InputError(
                f"a start has {len(start)} atom(s): give 2 to {MAX_ATOMS}, or a crystal"
            )
        if not start.pbc.all() and (learning.has_pressure or learning.pressure):
            raise InputError(
                "a pressure needs a structure that is periodic in all three directions"
            )
        if is_crushed(Frame.of(start)):
            raise InputError(
                f"atoms of {start.get_chemical_formula()} nearly overlap: check its units and sites"
            )
    return starts


def _start_from(structure: Atoms | str | Path, options: ReadOptions) -> Atoms:
    """A checked copy, with its moments, charges, masses, tags, constraints and so on."""
    if isinstance(structure, Atoms):
        frame, given = frame_from_atoms(structure, labelled=False), structure.copy()
    else:
        frames = iter_frames([structure], options, labelled=False)
        frame = next(frames)
        if next(frames, None):
            raise InputError(f"{structure} holds several structures: give one to start from")
        source = find_sources(structure, options)[0][0]
        given = _read_by_ase(source.path, source.format, frame)
    start = frame.to_atoms()
    start.arrays |= {key: value for key, value in given.arrays.items() if _is_kept(key, value, 2)}
    start.info = {key: value for key, value in given.info.items() if _is_kept(key, value, 0)}
    start.constraints = given.constraints
    start.set_positions(start.positions.copy())  # some constraints take their measure at first use
    if not (np.isfinite(start.get_masses()) & (start.get_masses() > 0)).all():
        raise InputError("the masses of the structure must be positive")
    return start


def _is_kept(key: str, value: Any, dimensions: int) -> bool:
    """Numbers and single words, which extended XYZ gives back as they were."""
    if _STALE.search(key) or not (np.isscalar(value) or isinstance(value, np.ndarray)):
        return False
    array = np.asarray(value)
    is_words = array.dtype.kind == "U" and all(word.split() == [word] for word in array.flat)
    return array.ndim <= dimensions and (is_words or array.dtype.kind in "biuf")


def _read_by_ase(path: Path, kind: str, frame: Frame) -> Atoms:
    """The file of `frame` again: mbpot's readers keep only the geometry."""
    if path.is_dir():
        return frame.to_atoms()
    try:
        known = kind if kind in ioformats else None
        atoms = ase.io.read(path, -1, known, do_not_split_by_at_sign=True)
        assert isinstance(atoms, Atoms)
        # Integer types may be named by an option, and so may the unit of length.
        if len(atoms) != len(frame) or not (
            (atoms.numbers == frame.numbers).all() or np.allclose(atoms.positions, frame.positions)
        ):
            raise ValueError("it finds other atoms")
    except Exception as error:  # ASE's readers raise anything at all
        with open_with_compression(str(path), "rb") as stream:
            if not _SETUP_WORDS.search(stream.read()):
                return frame.to_atoms()
        raise InputError(
            f"ASE cannot read {path} ({error}), so its moments, charges, masses or constraints "
            "would be lost: save the structure with ASE, as .extxyz or .traj"
        ) from None
    # A finished calculation has moments where an input has initial ones.
    moments = getattr(atoms.calc, "results", {}).get("magmoms")
    if np.any(moments) and not atoms.get_initial_magnetic_moments().any():
        atoms.set_initial_magnetic_moments(None)
        atoms.set_initial_magnetic_moments(moments)
    return atoms


def setup_of(start: Atoms) -> str:
    """All that `start` has beside its geometry, as text to compare; "" if there is nothing."""
    arrays = {k: v for k, v in sorted(start.arrays.items()) if k not in ("numbers", "positions")}
    constraints = [(type(rule).__name__, vars(rule)) for rule in start.constraints]
    with np.printoptions(threshold=sys.maxsize):
        return "".join(repr(part) for part in (arrays, start.info, constraints) if part)


def electrons_of(start: Atoms) -> str:
    """In words, what selects the electronic state; "" for nothing."""
    parts = [f"{key}={start.info[key]}" for key in ("charge", "spin") if start.info.get(key)]
    if start.get_initial_magnetic_moments().any():
        parts.append("initial magnetic moments")
    if (charges := start.get_initial_charges()).any():
        parts.append(f"initial charges that sum to {round(charges.sum(), 3) + 0:g}")
    return ", ".join(parts)


def request_for(system: Atoms, group: str) -> Atoms:
    """A copy to label.

    It has no constraints. They cannot change a single point, but several codes print zeros in
    place of the forces on fixed atoms.
    """
    atoms = system.copy()
    atoms.set_constraint()
    atoms.set_array("momenta", None)
    atoms.info["config_type"] = group
    return atoms


def write_request(atoms: Atoms, path: Path) -> None:
    ase.io.write(text := io.StringIO(), atoms, "extxyz")
    write_atomically(path, text.getvalue())


def read_request(path: Path) -> Atoms:
    try:
        atoms = ase.io.read(path, 0, "extxyz", do_not_split_by_at_sign=True)
    except Exception as error:  # ASE's readers raise anything at all
        raise InputError(f"cannot read {path}: {error}") from None
    assert isinstance(atoms, Atoms)
    return atoms


def frame_of(request: Atoms) -> Frame:
    group = str(request.info.get("config_type", "default"))
    energy, forces, stress = LABEL_WEIGHTS.get(group, (1.0, 1.0, 1.0))
    if group == RELAXED:  # a fit weighs energies per atom, which would dilute a defect's
        energy *= max(len(request) / USUAL_ATOMS, 1) ** 2
    return Frame.of(request, group=group, label_weights=(energy, forces, stress))


def is_same(asked: Frame, given: Frame, within: float = SAME_PLACE) -> bool:
    """The same cell and atoms, in any order and wrapped or not. A molecule may have been moved."""
    pbc = asked.pbc
    if len(asked) != len(given) or abs(asked.cell - given.cell)[pbc].max(initial=0) > within:
        return False
    shift = 0 if pbc.any() else asked.positions.mean(axis=0) - given.positions.mean(axis=0)
    for number, position in zip(given.numbers, given.positions + shift, strict=True):
        alike = asked.positions[asked.numbers == number]
        if not len(alike) or get_distances(position, alike, asked.cell, pbc)[1].min() > within:
            return False
    return True
