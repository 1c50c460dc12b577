"""The formats that ASE parses, each with what ASE would get wrong for training put right."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ase.db
import ase.io
from ase import Atoms
from ase.io.formats import get_ioformat
from ase.io.res import Res
from ase.units import GPa

from mbpot.data.formats.text import blocks, open_text, unpacked
from mbpot.data.options import ReadOptions
from mbpot.data.record import Record, atom_count, numbers_of_types
from mbpot.data.units import Units
from mbpot.errors import InputError

# These hold whatever numbers a user stored; ASE converts the other formats to eV and Å.
_CONTAINERS = {"traj", "json"}


def read(name: str, path: Path, options: ReadOptions) -> Iterator[Record]:
    """Any format of ASE's, by its name there."""
    kind = get_ioformat(name)
    with unpacked(path) as plain, ExitStack() as stack:
        is_text = kind.acceptsfd and not kind.isbinary
        file = stack.enter_context(open_text(plain)) if is_text else str(plain)
        for atoms in ase.io.iread(file, ":", name, parallel=False, do_not_split_by_at_sign=True):
            if name.startswith("lammps"):
                yield _lammps_record(atoms, options, has_elements=atoms.has("masses"))
            else:
                record = Record.of(atoms)
                record.units = None if name in _CONTAINERS else Units()
                yield record


def read_database(path: Path, options: ReadOptions) -> Iterator[Record]:
    """ASE's SQLite files, with the keys and data that ase.io.read leaves out."""
    with unpacked(path, always_copy=True) as copy:  # ASE adds its tables to any file it opens
        database = ase.db.connect(copy, type="db", serial=True)
        metadata = database.metadata  # where SchNetPack states its units
        units = {"length": metadata.get("_distance_unit")} | metadata.get("_property_unit_dict", {})
        stated = {f"{name}_unit": unit for name, unit in units.items() if isinstance(unit, str)}
        for row in database.select():
            atoms = row.toatoms()
            atoms.info |= {**stated, **row.data, **row.key_value_pairs}
            yield Record.of(atoms)


def read_lammps_dump(path: Path, options: ReadOptions) -> Iterator[Record]:
    style, frame = None, list[str]()
    for item in blocks(path, "ITEM:"):
        if item[0] == "ITEM: UNITS":  # printed once, for all frames that follow
            style = item[-1]
        elif item[0] != "ITEM: TIME":
            frame += item
        if item[0].startswith("ITEM: ATOMS"):
            yield _dump_record(frame, len(item) - 1, style, options)
            frame = []
    if frame:
        raise InputError("the frame ends before its atoms")


def _dump_record(lines: list[str], rows: int, style: str | None, options: ReadOptions) -> Record:
    if lines.count("ITEM: NUMBER OF ATOMS") != 1:
        raise InputError("the frame needs one 'ITEM: NUMBER OF ATOMS' and one 'ITEM: ATOMS'")
    count = atom_count(lines[lines.index("ITEM: NUMBER OF ATOMS") + 1])
    if rows != count:
        raise InputError(f"the frame ends after {rows} of {count} atoms")
    if style == "lj":  # the flags cannot express such units
        raise InputError(
            "the dump is in reduced Lennard-Jones units, which have no size in eV and Å"
        )
    atoms = _parse(lines, "lammps-dump-text", units=style or "metal")
    columns = set(lines[-rows - 1].split())
    record = _lammps_record(atoms, options, bool({"element", "mass"} & columns))
    record.units = Units() if style else None
    return record


def _lammps_record(atoms: Atoms, options: ReadOptions, has_elements: bool) -> Record:
    record = Record.of(atoms)
    record.info.pop("energy", None)  # ASE makes up a zero
    if not has_elements or (options.elements and atoms.has("type")):
        types = atoms.arrays.get("type", atoms.numbers)  # ASE takes types for atomic numbers
        record.numbers = numbers_of_types(types, options.elements, first=1)
    return record


def read_n2p2(path: Path, options: ReadOptions) -> Iterator[Record]:
    """input.data of n2p2 and RuNNer. ASE would assume atomic units, but n2p2 allows any."""
    from ase.io.runner.runneratoms import Units as RunnerUnits

    for block in blocks(path, "begin"):
        if block.count("end") != 1:
            raise InputError("the frame needs one 'begin' line and one 'end' line")
        block[0] = re.sub(r"\sset=\w+", "", block[0])  # n2p2's own split into training and test
        record = Record.of(_parse(block, "runnerdata", input_units=RunnerUnits.ASE))
        record.unstated = ("energy_unit", "length_unit")
        yield record


def read_res(path: Path, options: ReadOptions) -> Iterator[Record]:
    """AIRSS's SHELX files, alone or joined. ASE takes the title's enthalpy for the energy."""
    for block in blocks(path, "TITL"):
        if "END" not in block:
            raise InputError("the structure has no END line")
        structure = Res.from_string("\n".join(block))
        record = Record.of(structure.atoms)
        record.info, record.units = {}, Units()
        if structure.energy is not None:
            work = structure.pressure * GPa * structure.atoms.get_volume()
            record.info["energy"], record.note = structure.energy - work, "energy as enthalpy - PV"
        yield record


def _parse(block: list[str], name: str, **settings: Any) -> Atoms:
    stream = io.StringIO("\n".join(block) + "\n")
    return next(ase.io.iread(stream, ":", name, parallel=False, **settings))
