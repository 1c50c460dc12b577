"""VASP: a folder with INCAR, POTCAR and perhaps KPOINTS."""

import io
import re
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.io.vasp import write_vasp

from mbpot.active.jobs.template import mesh_from, require_elements, scaled_mesh, text_of
from mbpot.errors import InputError

SINGLE_POINT = {"NSW": "0", "IBRION": "-1", "ISIF": "2"}
BY_ATOM = "MAGMOM", "NELECT", "NBANDS", "NUPDOWN"  # their values are for the template's atoms


class Vasp:
    command = "srun vasp_std"

    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"VASP's template is a folder with INCAR and POTCAR, not {folder}")
        self.folder = folder
        lines = text_of(folder / "INCAR").replace("\\\n", " ").splitlines()
        statements = (part for line in lines for part in re.split("[#!]", line)[0].split(";"))
        pairs = (statement.partition("=") for statement in statements if "=" in statement)
        self.tags = {key.strip().upper(): value.strip() for key, _, value in pairs}
        datasets = re.findall(r"(?s).*?End of Dataset[^\n]*\n?", text_of(folder / "POTCAR"))
        titles = [re.search(r"TITEL\s*=\s*\S+\s+([A-Z][a-z]?)", own) for own in datasets]
        self.potentials = {t[1]: own for t, own in zip(titles, datasets, strict=True) if t}
        if len(self.potentials) != len(datasets) or not datasets:
            raise InputError(f"{folder / 'POTCAR'} must hold one whole dataset for each element")
        self.kpoints = None
        if (path := folder / "KPOINTS").exists():
            self.kpoints = lines = [*text_of(path).splitlines(), "", "", "", ""]
            if lines[1].split()[:1] != ["0"] or lines[2].strip()[:1].upper() not in tuple("GMA"):
                raise InputError(f"{path} must be a Gamma, Monkhorst-Pack or Auto mesh")

    def files(self, atoms: Atoms, start: Atoms) -> dict[str, str]:
        order = list(self.potentials)
        require_elements(atoms, order, str(self.folder / "POTCAR"))
        atoms = atoms[np.argsort([order.index(symbol) for symbol in atoms.symbols], kind="stable")]
        is_present = [symbol in atoms.symbols for symbol in order]
        write_vasp(poscar := io.StringIO(), atoms, direct=True)
        tags = self._tags(atoms, start, is_present)
        files = {
            "POSCAR": poscar.getvalue(),
            "POTCAR": "".join(self.potentials[s] for s in order if s in atoms.symbols),
            "INCAR": "".join(f"{key} = {value}\n" for key, value in tags.items()),
        }
        if self.kpoints:
            lines = self.kpoints.copy()
            if not lines[2].strip().upper().startswith("A"):  # Auto is a density already
                mesh = mesh_from(lines[3].split(), self.folder / "KPOINTS")
                lines[3] = scaled_mesh(mesh, start, atoms)
            files["KPOINTS"] = "\n".join(lines).rstrip() + "\n"
        return files

    def _tags(self, atoms: Atoms, start: Atoms, is_present: list[bool]) -> dict[str, str]:
        tags = self.tags | SINGLE_POINT
        if (moments := atoms.get_initial_magnetic_moments()).any():
            tags = {"ISPIN": "2"} | tags | {"MAGMOM": " ".join(f"{m:g}" for m in moments.ravel())}
        stale = [key for key in BY_ATOM[bool(moments.any()) :] if key in tags]
        if stale and atoms.symbols.formula != start.symbols.formula:
            raise InputError(
                f"{self.folder / 'INCAR'} sets {stale[0]}, which does not fit cells of other "
                "sizes: remove it. Initial moments are taken from the structure"
            )
        for key in tags.keys() & {"LDAUL", "LDAUU", "LDAUJ", "RWIGS", "POMASS"}:
            if not all(is_present):
                if len(words := tags[key].split()) != len(is_present):
                    raise InputError(f"{self.folder / 'INCAR'}: give {key} for each element")
                tags[key] = " ".join(np.compress(is_present, words))
        return tags
