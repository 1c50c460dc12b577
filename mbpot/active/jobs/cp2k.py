"""CP2K: an input file with one FORCE_EVAL."""

import re
from copy import deepcopy
from pathlib import Path

from ase import Atoms
from ase.calculators.cp2k import InputSection, parse_input

from mbpot.active.jobs.template import (
    has_opposed_moments,
    mesh_from,
    numbers_text,
    require_elements,
    scaled_mesh,
    text_of,
)
from mbpot.errors import InputError

SIZE = "ABC", "A", "B", "C", "ALPHA_BETA_GAMMA", "ANGLES", "MULTIPLE_UNIT_CELL", "SYMMETRY"
SIZE_FILE = "CELL_FILE_NAME", "CELL_FILE_FORMAT"


class Cp2k:
    command = "srun cp2k.psmp -i cp2k.inp > cp2k.out"

    def __init__(self, path: Path) -> None:
        self.path, text = path, re.sub("#.*", "", text_of(path)).expandtabs(1)
        if re.search(r"^\s*@", text, re.M):
            raise InputError(f"{path} has @ directives: give the input that they expand to")
        opened, closed = (len(re.findall(rf"(?im)^\s*&{end}", text)) for end in ("(?!END)", "END"))
        if opened != closed or len(re.findall(r"(?im)^\s*&FORCE_EVAL", text)) != 1:
            raise InputError(f"{path} needs one &FORCE_EVAL, and an &END for each section")
        try:
            self.root = parse_input(text)
            self._prepare()
        except Exception as error:  # ASE raises a bare Exception for a repeated section
            raise InputError(f"{path} is no input of CP2K: {error}") from None

    def _prepare(self) -> None:
        """What all jobs share: a single point that prints all that a label needs."""
        root, method = self.root, self.root.get_subsection("FORCE_EVAL")
        _drop(root, "MOTION", "EXT_RESTART")
        _set(root.get_subsection("GLOBAL"), "RUN_TYPE ENERGY_FORCE", "PRINT_LEVEL MEDIUM")
        _drop(method.get_subsection("PRINT"), "FORCES", "STRESS_TENSOR")
        _drop(method.get_subsection("SUBSYS"), "COORD", "TOPOLOGY", "VELOCITY")
        _drop(method.get_subsection("SUBSYS/CELL"), *SIZE, *SIZE_FILE)
        method.get_subsection("PRINT/FORCES").params = "ON"
        stress = _words(method, "STRESS_TENSOR") or ["ANALYTICAL"]
        _set(method, f"STRESS_TENSOR {stress[0]}")
        if stress[0].upper() != "NONE":
            method.get_subsection("PRINT/STRESS_TENSOR").params = "ON"
        # Names that are no files beside the template are those of CP2K's own data.
        dft = method.get_subsection("DFT")
        for k, (key, *name) in enumerate(line.split(maxsplit=1) for line in dft.keywords):
            file = self.path.absolute().parent / "".join(name).strip("\"'")
            if key.upper().endswith("_FILE_NAME") and file.is_file():
                dft.keywords[k] = f'{key} "{file}"'

    def files(self, atoms: Atoms, start: Atoms) -> dict[str, str]:
        root = deepcopy(self.root)
        system = root.get_subsection("FORCE_EVAL/SUBSYS")
        kinds = [str(own.params).capitalize() for own in system.subsections if own.name == "KIND"]
        require_elements(atoms, kinds, f"&KIND of {self.path}")
        if any(has_opposed_moments(atoms, symbol) for symbol in set(atoms.symbols)):
            raise InputError("inputs for CP2K have one KIND for each element: no opposed moments")
        vectors = zip("ABC", atoms.cell, strict=True)
        _set(system.get_subsection("CELL"), *(f"{axis} {numbers_text(v)}" for axis, v in vectors))
        coordinates = [f"{atom.symbol} {numbers_text(atom.position)}" for atom in atoms]
        system.get_subsection("COORD").keywords = coordinates
        for section in root.get_subsection("FORCE_EVAL/DFT").subsections:
            scheme = _words(section, "SCHEME") if section.name == "KPOINTS" else []
            if scheme and scheme[0].upper() in ("MONKHORST-PACK", "MACDONALD"):
                mesh = scaled_mesh(mesh_from(scheme[1:], self.path), start, atoms)
                _set(section, " ".join(["SCHEME", scheme[0], mesh, *scheme[4:]]))
        return {"cp2k.inp": "\n".join(root.write()) + "\n"}


def _words(section: InputSection, key: str) -> list[str]:
    lines = (line.split() for line in section.keywords)
    return next((words[1:] for words in lines if words[0].upper() == key), [])


def _drop(section: InputSection, *names: str) -> None:
    """Keywords and subsections."""
    section.keywords = [k for k in section.keywords if k.split()[0].upper() not in names]
    section.subsections = [own for own in section.subsections if own.name not in names]


def _set(section: InputSection, *lines: str) -> None:
    _drop(section, *(line.split()[0] for line in lines))
    section.keywords += lines
