"""Which format a file has, and which reader goes with it."""

import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from ase.io.formats import UnknownFileTypeError, filetype, ioformats

from mbpot.data.codes import abacus, abinit, aims, castep, cp2k, espresso, gaussian, orca, vasp
from mbpot.data.formats import arrays, by_ase, pymatgen, trainers, xyz
from mbpot.data.formats.text import head_of, plain_name, unpacked
from mbpot.data.options import ReadOptions
from mbpot.data.record import Record
from mbpot.errors import InputError

type Reader = Callable[[Path, ReadOptions], Iterator[Record]]

DFT_OUTPUT: dict[str, Reader] = {
    "vasp-out": vasp.Outcar.read,
    "vasp-xml": vasp.Vasprun.read,
    "espresso-out": espresso.Espresso.read,
    "aims-output": aims.Aims.read,
    "castep-castep": castep.Castep.read,
    "gaussian-out": gaussian.Gaussian.read,
    "orca-output": orca.Orca.read,
    "cp2k-out": cp2k.Cp2k.read,
    "cp2k-xyz": cp2k.read_trajectory,
    "abacus-out": abacus.Abacus.read,
    "abinit-out": abinit.Abinit.read,
}
_DATA_SETS: dict[str, Reader] = {
    "extxyz": xyz.read,
    "xyz": xyz.read,
    "db": by_ase.read_database,
    "lammps-dump-text": by_ase.read_lammps_dump,
    "n2p2": by_ase.read_n2p2,
    "runnerdata": by_ase.read_n2p2,
    "res": by_ase.read_res,
    "npz": arrays.read_npz,
    "deepmd": arrays.read_deepmd,
    "mlip": trainers.read_mlip,
    "fitsnap": trainers.read_fitsnap,
    "ml-ab": trainers.read_ml_ab,
    "pymatgen": pymatgen.read,
}
_NOT_FILES = {"mysql", "postgresql", "bundletrajectory"}
_BY_ASE = {name: partial(by_ase.read, name) for name in ioformats if name not in _NOT_FILES}
READERS: dict[str, Reader] = {**_BY_ASE, **_DATA_SETS, **DFT_OUTPUT}

# What DFT codes and LAMMPS read, or write beside their output. None of it holds labels.
STRUCTURE_FORMATS = {name for name in ioformats if name.endswith(("-in", "-input"))} | {
    "aims",
    "castep-cell",
    "cif",
    "cp2k-dcd",
    "cp2k-restart",
    "cube",
    "lammps-data",
    "proteindatabank",
    "vasp",
    "vasp-xdatcar",
}

_SUFFIXES = {".xyz": "extxyz", ".extxyz": "extxyz", ".npz": "npz", ".traj": "traj"}
_SIGNATURES = {
    "db": r"\ASQLite format 3",
    "mlip": r"^[ \t]*BEGIN_CFG",
    "n2p2": r"^[ \t]*begin\b.*\n(.*\n){0,20}?[ \t]*(atom|lattice)\s+[-\d]",
    "fitsnap": r'"Dataset"\s*:\s*\{',
    "pymatgen": r'\A\s*[\[{](?s:.*?)("@module"\s*:\s*"pymatgen|"sites"\s*:\s*\[)',
    "ml-ab": r"\A\s*\S+ Version\s+\*{10}",
    "vasp-out": r"\A\s*vasp\.\d",
    "vasp-xml": r"<modeling>\s*<generator>",
    "espresso-out": r"^[ \t]*Program PWSCF",
    "aims-output": r"^[ \t]*(Invoking FHI-aims|\| Atomic structure:)",
    "castep-castep": r"^[ \t]*\|\s+CCC\s+AA\s+SSS\s+TTTTT",
    "gaussian-out": r"^[ \t]*Entering (Gaussian System|Link 1 =)",
    "orca-output": r"^[ \t]*\* O\s+R\s+C\s+A \*",
    "cp2k-out": r"^[ \t]*CP2K\| version string",
    "cp2k-xyz": r"\A\s*\d+\s+i =\s*\d+,.*E =",
    "abacus-out": r"^[ \t]*(WELCOME TO ABACUS|ABACUS v\d)(?s:.*?)READING (GENERAL|UNITCELL)",
    "abinit-out": r"^[ \t]*\.Version \S+ of ABINIT",
    "lammps-dump-text": r"^[ \t]*ITEM: TIMESTEP",
    "lammps-data": r"^[ \t]*\d+[ \t]+atom types\b",
    "extxyz": r"\A\s*\d+[ \t]*\n.*\n\s*([A-Za-z]{1,2}([ \t]+[-+.\deE]+){3}|.*(?i:properties))"
    r"|\A\s*\d+\s+.*(?i:properties)\s*=",
}
# ASE also goes by suffixes like .out, .md and .in, which most files in a folder have by chance.
_SURE_SUFFIXES = {".castep", ".cif", ".pdb", ".poscar", ".pwo", ".res", ".vasp", ".xsf"}


def check_format_name(name: str | None) -> None:
    if name and name not in READERS:
        names = ", ".join(DFT_OUTPUT | _DATA_SETS)
        raise InputError(f"--file-format {name}: expected {names} or another of ASE's formats")


def format_of(path: Path, options: ReadOptions, named: bool) -> str | None:
    """The file's format. For one in a folder, None unless it is surely data."""
    if path.is_dir():
        return "deepmd"
    if not path.is_file():
        if named:
            raise InputError(f"{path} is not a regular file")
        return None
    if named and options.file_format:
        return options.file_format
    if not (head := head_of(path)).strip():
        if named:
            raise InputError(f"{path} is empty")
        return None
    suffix = plain_name(path).suffix.lower()
    matches = (name for name, pattern in _SIGNATURES.items() if re.search(pattern, head, re.M))
    if name := next(matches, None) or _SUFFIXES.get(suffix) or _ase_format(path, head, named):
        return name
    if named:
        raise InputError(f"{path}: unknown format; if ASE reads it, name it with --file-format")
    return None


def _ase_format(path: Path, head: str, named: bool) -> str | None:
    try:
        # ASE does not open zstd.
        with (
            unpacked(path)
            if path.suffix.lower() == ".zst"
            else nullcontext(path.absolute()) as file
        ):
            name = filetype(str(file))
    except UnknownFileTypeError:
        return None
    if name not in READERS or not ioformats[name].can_read:
        return None
    kind, plain = ioformats[name], plain_name(path)
    matches = kind.match_name(plain.name) or kind.match_magic(head.encode())
    is_sure = matches or plain.suffix.lower() in _SURE_SUFFIXES
    return name if is_sure or (named and name not in DFT_OUTPUT) else None
