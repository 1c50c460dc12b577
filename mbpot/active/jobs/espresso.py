"""Quantum ESPRESSO: an input of pw.x.

ASE's writer numbers the species anew, which would move their magnetisations and Hubbard terms.
"""

import io
import re
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols
from ase.io.espresso import Namelist, read_fortran_namelist

from mbpot.active.jobs.template import (
    has_opposed_moments,
    mesh_from,
    numbers_text,
    require_elements,
    scaled_mesh,
    text_of,
)
from mbpot.data.codes.log import numbers_of_labels
from mbpot.errors import InputError

CARD = re.compile(
    r"ATOMIC_[A-Z]+|(ADDITIONAL_)?K_POINTS|CELL_PARAMETERS|HUBBARD|OCCUPATIONS|CONSTRAINTS"
    r"|SOLVENTS",
    re.I,
)
KEPT_CARDS = "ATOMIC_SPECIES", "HUBBARD", "SOLVENTS", "K_POINTS"
LATTICE = re.compile(r"celldm.*|[abc]|cos[abc]{2}|space_group")
BY_ATOM = "nbnd", "tot_magnetization", "tot_charge"  # their values are for the template's atoms


class Espresso:
    command = "srun pw.x -in pw.in > pw.out"

    def __init__(self, path: Path) -> None:
        self.path = path
        # ASE would end a namelist at the / of a "path", and take `a=1 b=2` for one setting.
        text = re.sub("!.*", "", text_of(path)).replace('"', "'")
        text = re.sub(r"[ \t]+(?=[A-Za-z]\w*(\([\d, ]*\))?[ \t]*=)", "\n", text)
        namelists, lines = read_fortran_namelist(io.StringIO(text))
        self.namelists = {
            name: {key.lower().replace(" ", ""): value for key, value in own.items()}
            for name, own in namelists.items()
        }
        self.cards, card = dict[str, list[str]](), list[str]()
        for line in lines:
            if name := CARD.match(line):
                self.cards[name[0].upper()] = card = []
            card.append(line)
        if "system" not in self.namelists or "ATOMIC_SPECIES" not in self.cards:
            raise InputError(f"{path} is no input of pw.x: it needs &SYSTEM and ATOMIC_SPECIES")
        self.species = [line.split()[0] for line in self.cards["ATOMIC_SPECIES"][1:]]
        self.symbols = [chemical_symbols[z] for z in numbers_of_labels(self.species)]
        kind = self.cards.setdefault("K_POINTS", ["K_POINTS gamma"])[0].lower()
        if "gamma" not in kind and "automatic" not in kind:
            raise InputError(f"{path}: K_POINTS must be automatic or gamma")

    def files(self, atoms: Atoms, start: Atoms) -> dict[str, str]:
        require_elements(atoms, self.symbols, f"ATOMIC_SPECIES of {self.path}")
        cards = {name: self.cards[name] for name in KEPT_CARDS if name in self.cards}
        if "automatic" in cards["K_POINTS"][0].lower():
            words = " ".join(cards["K_POINTS"][1:2]).replace(",", " ").split()
            mesh = scaled_mesh(mesh_from(words, self.path), start, atoms)
            cards["K_POINTS"] = ["K_POINTS automatic", " ".join([mesh, *words[3:6]])]
        labels = zip(self._labels(atoms), atoms.positions, strict=True)
        lines = [
            *(line for card in cards.values() for line in card),
            *("CELL_PARAMETERS angstrom", *map(numbers_text, atoms.cell)),
            *("ATOMIC_POSITIONS angstrom", *(f"{name} {numbers_text(x)}" for name, x in labels)),
        ]
        return {"pw.in": self._namelists(atoms, start).to_string() + "\n".join(lines) + "\n"}

    def _namelists(self, atoms: Atoms, start: Atoms) -> Namelist:
        control = {"tstress": True} | self.namelists.get("control", {})
        # Jobs run side by side, and each in a folder of its own.
        control |= {"calculation": "scf", "tprnfor": True, "outdir": "scratch"}
        control = {k: v for k, v in control.items() if k not in ("wfcdir", "restart_mode")}
        if "pseudo_dir" in control:
            control["pseudo_dir"] = str(self.path.absolute().parent / str(control["pseudo_dir"]))
        system = {k: v for k, v in self.namelists["system"].items() if not LATTICE.fullmatch(k)}
        stale = [key for key in BY_ATOM if system.get(key)]
        if stale and atoms.symbols.formula != start.symbols.formula:
            raise InputError(
                f"{self.path} sets {stale[0]}, which does not fit cells of other sizes: remove it"
            )
        system |= {"ibrav": 0, "nat": len(atoms), "ntyp": len(self.species)}
        electrons = self.namelists.get("electrons", {})
        return Namelist({"control": control, "system": system, "electrons": electrons})

    def _labels(self, atoms: Atoms) -> list[str]:
        """An element's one species, or else the one whose magnetisation has the atom's sign."""
        system, choices = self.namelists["system"], dict[tuple[str, float], list[str]]()
        for k, (name, symbol) in enumerate(zip(self.species, self.symbols, strict=True), 1):
            sign = np.sign(system.get(f"starting_magnetization({k})", 0))
            choices.setdefault((symbol, sign), []).append(name)
        labels = []
        for atom in atoms:
            names = [self.species[self.symbols.index(atom.symbol)]]
            if self.symbols.count(atom.symbol) > 1 or has_opposed_moments(atoms, atom.symbol):
                names = choices.get((atom.symbol, np.sign(np.sum(atom.magmom))), [])
            if len(names) != 1:
                raise InputError(
                    f"{self.path} needs one species of {atom.symbol}, or one for each sign of the "
                    "structure's initial moments, with a starting_magnetization of that sign"
                )
            labels += names
        return labels
