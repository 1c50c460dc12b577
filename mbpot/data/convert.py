"""Frames from ASE's Atoms, and frames to clean extended XYZ."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols
from ase.stress import voigt_6_to_full_3x3_stress

from mbpot.arrays import Floats
from mbpot.data.formats.text import plain_name
from mbpot.data.frame import Frame
from mbpot.data.labels import Labeller, has_labels
from mbpot.data.options import ReadOptions
from mbpot.data.read import DEFAULTS, Paths, Say, file_of, read_frames, silent
from mbpot.data.record import Record
from mbpot.data.sources import input_files
from mbpot.errors import InputError
from mbpot.files import write_atomically


def frame_from_atoms(atoms: Atoms, options: ReadOptions = DEFAULTS, labelled: bool = True) -> Frame:
    """Labels come from `atoms.calc.results`, `atoms.info` or `atoms.arrays`; none is computed."""
    labeller = Labeller(options, "default", labelled)
    frame = labeller.frame(Record.of(atoms), source="")
    if not labelled:
        return frame
    # A calculator shared by several structures holds the results of the last one only.
    last = getattr(atoms.calc, "atoms", None)
    if last is not None and getattr(atoms.calc, "results", None) and last != atoms:
        raise InputError("the calculator's results belong to another structure: compute them anew")
    if not has_labels(frame):
        raise InputError(labeller.no_labels())
    return frame


def write_frames(frames: Iterable[Frame], path: str | Path) -> None:
    """Write extended XYZ that reads back to the same numbers, here and in ASE."""
    frames = list(frames)
    check_output(Path(path), {Path(name) for name in set(map(file_of, frames)) if name})
    write_atomically(Path(path), "".join(map(_extxyz, frames)))


def convert(
    paths: Paths,
    output: str | Path,
    options: ReadOptions = DEFAULTS,
    say: Say = silent,
    labelled: bool = True,
) -> list[Frame]:
    """Write the frames of `paths` to one extended XYZ file, and return them."""
    check_output(Path(output), {file for path in paths for file in input_files(path, options)})
    frames = read_frames(paths, options, say, labelled)
    write_frames(frames, output)
    return frames


def check_output(path: Path, inputs: set[Path]) -> None:
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if plain_name(path).name != path.name:
        raise InputError(f"cannot write {path}: the output is plain text; compress it afterwards")
    for file in inputs if path.exists() else ():
        if file.exists() and (path.samefile(file) or path.resolve().is_relative_to(file.resolve())):
            raise InputError(f"{path} is one of the inputs: choose another name for the output")


def _extxyz(frame: Frame) -> str:
    columns, layout = frame.positions, "species:S:1:pos:R:3"
    if frame.forces is not None:
        columns, layout = np.hstack([columns, frame.forces]), layout + ":forces:R:3"
    pairs = [f'Lattice="{_digits(frame.cell)}"'] if frame.cell.any() else []
    pairs.append(f"Properties={layout}")
    if frame.energy is not None:
        pairs.append(f"energy={float(frame.energy)!r}")
    if frame.stress is not None:
        pairs.append(f'stress="{_digits(voigt_6_to_full_3x3_stress(frame.stress))}"')
    group = " ".join(frame.group.split()).replace("\\", "\\\\").replace('"', '\\"')
    pairs.append(f'config_type="{group}"')
    if frame.weight != 1:
        pairs.append(f"config_weight={float(frame.weight)!r}")
    for label, weight in zip(("energy", "forces", "stress"), frame.label_weights, strict=True):
        if weight != 1:
            pairs.append(f"config_{label}_weight={float(weight)!r}")
    pairs.append('pbc="{}"'.format(" ".join("T" if periodic else "F" for periodic in frame.pbc)))
    atoms = zip(frame.numbers, columns, strict=True)
    rows = [f"{chemical_symbols[number]} {_digits(row)}" for number, row in atoms]
    return "\n".join([str(len(frame)), " ".join(pairs), *rows, ""])


def _digits(array: Floats) -> str:
    """The shortest text that gives the same doubles back; ASE's writer keeps eight decimals."""
    return " ".join(map(repr, array.ravel().tolist()))
