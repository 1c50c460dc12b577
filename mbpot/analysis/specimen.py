"""The crystal or molecule that a model is validated on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.data import atomic_numbers, covalent_radii, reference_states
from ase.filters import FrechetCellFilter
from ase.spacegroup.symmetrize import check_symmetry

from mbpot.analysis.findings import Findings
from mbpot.data.frame import Frame
from mbpot.data.geometry import nearest_neighbours
from mbpot.errors import InputError

# The lattice constant a over the distance of nearest neighbours
ELEMENTAL = {"bcc": 2 / 3**0.5, "fcc": 2**0.5, "hcp": 1.0, "diamond": 4 / 3**0.5}
BINARY = {"zincblende": 4 / 3**0.5, "rocksalt": 2.0, "cesiumchloride": 2 / 3**0.5}
# By space group and atoms in the conventional cell
KINDS = {(229, 2): "bcc", (225, 4): "fcc", (194, 2): "hcp", (227, 8): "diamond"}
KINDS |= {(216, 8): "zincblende", (225, 8): "rocksalt", (221, 2): "cesiumchloride"}
ALLOY, MOLECULE = "random alloy", "molecule"
ALLOY_ATOMS = 100  # at least
SYMMETRY = 1e-3  # Å


@dataclass(frozen=True)
class Specimen:
    """A relaxed molecule, or a relaxed crystal's conventional cell, with its calculator."""

    atoms: Atoms
    kind: str  # a value of KINDS, ALLOY, MOLECULE or "crystal"
    space_group: int = 1

    def copy(self, atoms: Atoms | None = None) -> Atoms:
        """Of these atoms or of others, with the calculator."""
        atoms = (self.atoms if atoms is None else atoms).copy()
        atoms.calc = self.atoms.calc
        return atoms

    def repeats(self, width: float) -> list[int]:
        """The cells along each vector that make a block at least `width` Å thick."""
        return np.ceil(width * self.atoms.cell.reciprocal().lengths()).astype(int).tolist()

    def supercell(self, width: float) -> Atoms:
        return self.copy(self.atoms.repeat(self.repeats(width)))

    @property
    def energy(self) -> float:
        """In eV per atom."""
        return self.copy().get_potential_energy() / len(self.atoms)


def usual_lattice(symbol: str) -> str | None:
    name = (reference_states[atomic_numbers[symbol]] or {}).get("symmetry")
    return name if name in ELEMENTAL else None


def build_crystal(lattice: str, symbols: Sequence[str]) -> Atoms:
    """An unrelaxed crystal. Several elements on a cubic elemental lattice make a random alloy."""
    if lattice not in ELEMENTAL | BINARY:
        raise InputError(f"unknown crystal {lattice}: use {', '.join(ELEMENTAL | BINARY)}")
    if (lattice in BINARY and len(symbols) != 2) or (lattice == "hcp" and len(symbols) != 1):
        raise InputError(f"cannot build {lattice} from {' '.join(symbols)}: give a structure file")
    if lattice in BINARY:
        bond = sum(covalent_radii[atomic_numbers[symbol]] for symbol in symbols)
        return bulk("".join(symbols), lattice, a=BINARY[lattice] * bond)
    a = ELEMENTAL[lattice] * float(np.mean([_bond(symbol) for symbol in symbols]))
    if len(symbols) == 1:
        return bulk(symbols[0], lattice, a=a)
    cube = bulk(symbols[0], lattice, a=a, cubic=True)
    cells = int(np.ceil((ALLOY_ATOMS / len(cube)) ** (1 / 3)))
    alloy = cube.repeat(cells)
    alloy.symbols = np.random.default_rng(0).permutation(np.resize(symbols, len(alloy))).tolist()
    alloy.info["cubes"] = cells**3
    return alloy


def _bond(symbol: str) -> float:
    number = atomic_numbers[symbol]
    state: Any = reference_states[number]
    if lattice := usual_lattice(symbol):
        return state["a"] / ELEMENTAL[lattice]
    return 2 * covalent_radii[number]


def relaxed(start: Atoms, calculator: Any, found: Findings) -> Specimen:
    """Relax `start`, and note its lattice constants."""
    atoms = Atoms(start.numbers, start.positions, cell=start.cell, pbc=start.pbc)
    atoms.calc = calculator
    if not atoms.pbc.any():
        found.relax(atoms, "molecule", 1e-3)
        return Specimen(atoms, MOLECULE)
    cubes = start.info.get("cubes")
    found.relax(FrechetCellFilter(atoms, hydrostatic_strain=bool(cubes)), "lattice", 2e-4)
    volume = atoms.get_volume()
    if cubes:
        specimen, constants = Specimen(atoms, ALLOY), {"a": (volume / cubes) ** (1 / 3)}
    else:
        specimen = _conventional(atoms)
        a, b, c = specimen.atoms.cell.lengths()
        group = specimen.space_group
        constants = {"a": a} | ({"b": b} if group < 75 else {}) | ({"c": c} if group < 195 else {})
    found.values |= constants | {"volume": volume / len(atoms)}
    if abs(volume / start.get_volume() - 1) > 0.35:
        found.warnings.append(
            f"lattice: the volume changed by {volume / start.get_volume() - 1:+.0%} in the "
            "relaxation: the start was far off, or the crystal is not stable"
        )
    return specimen


def _conventional(atoms: Atoms) -> Specimen:
    symmetry = check_symmetry(atoms, SYMMETRY)
    cell = Atoms(
        symmetry.std_types,
        scaled_positions=symmetry.std_positions,
        cell=symmetry.std_lattice,
        pbc=True,
        calculator=atoms.calc,
    )
    return Specimen(cell, KINDS.get((symmetry.number, len(cell)), "crystal"), symmetry.number)


def shortest_distance(atoms: Atoms, reach: float = 6.0) -> float:
    """In Å, or `reach` if no two atoms are that close."""
    return float(nearest_neighbours(Frame.of(atoms), reach)[2].min(initial=reach))
