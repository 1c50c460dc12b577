"""The crystal or molecule that a model is validated on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.cell import Cell
from ase.data import atomic_numbers, chemical_symbols, covalent_radii, reference_states
from ase.filters import FrechetCellFilter
from ase.geometry import complete_cell
from ase.optimize import LBFGS
from ase.spacegroup.symmetrize import check_symmetry
from ase.stress import voigt_6_to_full_3x3_strain

from mbpot.analysis.findings import Findings, Point
from mbpot.arrays import Floats
from mbpot.basis.elements import element_indices
from mbpot.data.frame import Frame
from mbpot.data.geometry import nearest_neighbours
from mbpot.data.read import read_frames
from mbpot.errors import InputError

# The lattice constant a over the distance of nearest neighbours
ELEMENTAL = {"bcc": 2 / 3**0.5, "fcc": 2**0.5, "hcp": 1.0, "diamond": 4 / 3**0.5}
BINARY = {"zincblende": 4 / 3**0.5, "rocksalt": 2.0, "cesiumchloride": 2 / 3**0.5}
# By space group and atoms in the conventional cell
KINDS = {(229, 2): "bcc", (225, 4): "fcc", (194, 2): "hcp", (227, 8): "diamond"}
KINDS |= {(216, 8): "zincblende", (225, 8): "rocksalt", (221, 2): "cesiumchloride"}
ALLOY, MOLECULE, FIXED = "random alloy", "molecule", "fixed cell"
ALLOY_ATOMS = 100  # at least
SYMMETRY = 1e-3  # Å
STRAIN = 0.005
COOLING_STEPS = 15  # take most of a liquid's heat out, and are too few for it to freeze
DISORDERED = 12  # kinds of site; a structure with more has no usual defects or phonons


@dataclass(frozen=True)
class Specimen:
    """A relaxed molecule, or a relaxed crystal's conventional cell, with its calculator."""

    atoms: Atoms
    kind: str  # a value of KINDS, ALLOY, MOLECULE, FIXED or "crystal"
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

    def strained(self, strain: Floats) -> Atoms:
        """By a strain (6,) in Voigt's order."""
        atoms = self.copy()
        atoms.set_cell(atoms.cell @ voigt_6_to_full_3x3_strain(strain), scale_atoms=True)
        return atoms

    @cached_property
    def sites(self) -> dict[int, int]:
        """One atom of each set that symmetry makes equal, with the size of the set."""
        return Counter(check_symmetry(self.atoms, SYMMETRY).equivalent_atoms.tolist())

    @property
    def is_ordered(self) -> bool:
        return self.kind not in (MOLECULE, ALLOY) and len(self.sites) <= DISORDERED

    @property
    def energy(self) -> float:
        """In eV per atom."""
        return self.copy().get_potential_energy() / len(self.atoms)


def usual_lattice(symbol: str) -> str | None:
    name = (reference_states[atomic_numbers[symbol]] or {}).get("symmetry")
    return name if name in ELEMENTAL else None


def start_structure(
    numbers: Sequence[int],
    structure: Atoms | str | Path | None,
    crystal: str | None,
    cubic: bool = False,
) -> Atoms:
    """The user's structure, or these elements on a lattice; by default, an element's usual one."""
    if structure is None:
        symbols = [chemical_symbols[number] for number in numbers]
        lattice = crystal or (usual_lattice(symbols[0]) if len(symbols) == 1 else None)
        if lattice is None:
            raise InputError(
                f"no usual crystal is known for {' '.join(symbols)}: give --crystal, such "
                "as bcc or zincblende, or --structure with a file of a crystal or molecule"
            )
        return build_crystal(lattice, symbols, cubic)
    if crystal:
        raise InputError("give a structure or a crystal, not both")
    if not isinstance(structure, Atoms):
        structure = read_frames([structure], labelled=False)[0].to_atoms()
    element_indices(structure.numbers, tuple(numbers))
    if len(structure) < 2 - structure.pbc.any():
        raise InputError("the structure must be periodic, or a molecule of two atoms or more")
    return structure


def build_crystal(lattice: str, symbols: Sequence[str], cubic: bool = False) -> Atoms:
    """An unrelaxed crystal. Several elements on a cubic elemental lattice make a random alloy.

    With `cubic`, a cubic lattice comes in its conventional cell.
    """
    if lattice not in ELEMENTAL | BINARY:
        raise InputError(f"unknown crystal {lattice}: use {', '.join(ELEMENTAL | BINARY)}")
    if (lattice in BINARY and len(symbols) != 2) or (lattice == "hcp" and len(symbols) != 1):
        raise InputError(f"cannot build {lattice} from {' '.join(symbols)}: give a structure file")
    if lattice in BINARY:
        bond = sum(covalent_radii[atomic_numbers[symbol]] for symbol in symbols)
        return bulk("".join(symbols), lattice, a=BINARY[lattice] * bond, cubic=cubic)
    a = ELEMENTAL[lattice] * float(np.mean([_bond(symbol) for symbol in symbols]))
    if len(symbols) == 1:
        return bulk(symbols[0], lattice, a=a, cubic=cubic and lattice != "hcp")
    cube = bulk(symbols[0], lattice, a=a, cubic=True)
    cells = int(np.ceil((ALLOY_ATOMS / len(cube)) ** (1 / 3)))
    alloy = random_alloy(cube.repeat(cells), symbols)
    alloy.info["cubes"] = cells**3
    return alloy


def random_alloy(sites: Atoms, symbols: Sequence[str], seed: int = 0) -> Atoms:
    """Equal shares of the elements, at random on these sites."""
    alloy = sites.copy()
    alloy.symbols = np.random.default_rng(seed).permutation(np.resize(symbols, len(sites))).tolist()
    return alloy


def _bond(symbol: str) -> float:
    number = atomic_numbers[symbol]
    state: Any = reference_states[number]
    if lattice := usual_lattice(symbol):
        return state["a"] / ELEMENTAL[lattice]
    return 2 * covalent_radii[number]


def boxed(atoms: Atoms, cutoff: float) -> Atoms:
    """Periodic in all directions, with so much vacuum along the open ones that no image is felt."""
    atoms = atoms.copy()
    atoms.cell = complete_cell(atoms.cell * atoms.pbc[:, None])
    atoms.center(max(2 * cutoff, 10), axis=tuple(np.flatnonzero(~atoms.pbc)))
    atoms.pbc = True
    return atoms


def relaxed(start: Atoms, calculator: Any, found: Findings, fixed_cell: bool = False) -> Specimen:
    """Relax `start`, and note its lattice constants."""
    atoms = Atoms(start.numbers, start.positions, cell=start.cell, pbc=start.pbc)
    atoms.calc = calculator
    if not atoms.pbc.any():
        found.relax(atoms, "molecule", 1e-3)
        return Specimen(atoms, MOLECULE)
    if fixed_cell:
        if Specimen(atoms, FIXED).is_ordered:
            found.relax(atoms, "lattice", 1e-3)
        else:
            LBFGS(atoms, logfile=None, maxstep=0.1).run(1e-3, COOLING_STEPS)
        found.measure([atoms], lambda points: {"energy": points[0].energy / len(atoms)})
        return Specimen(atoms, FIXED)
    cubes = start.info.get("cubes")
    found.relax(FrechetCellFilter(atoms, hydrostatic_strain=bool(cubes)), "lattice", 2e-4)
    volume = atoms.get_volume()
    specimen = Specimen(atoms, ALLOY) if cubes else conventional(atoms)
    _measure_lattice(specimen, cubes, found)
    if abs(volume / start.get_volume() - 1) > 0.35:
        found.warnings.append(
            f"lattice: the volume changed by {volume / start.get_volume() - 1:+.0%} in the "
            "relaxation: the start was far off, or the crystal is not stable"
        )
    return specimen


def _measure_lattice(specimen: Specimen, cubes: int | None, found: Findings) -> None:
    """Under another stress, the cell would give way along its axes by Hooke's law."""
    atoms, group = specimen.copy(), specimen.space_group
    own = atoms.get_stress()[:3]
    stiffness = [specimen.strained(e).get_stress()[:3] - own for e in STRAIN * np.eye(3, 6)]
    compliance = STRAIN * np.linalg.pinv(stiffness, rcond=1e-6)

    def constants(points: list[Point]) -> dict[str, float]:
        cell = Cell(atoms.cell * (1 - (points[0].stress[:3] - own) @ compliance))
        a, b, c = cell.lengths()
        lengths = {"a": a} | ({"b": b} if group < 75 else {}) | ({"c": c} if group < 195 else {})
        lengths = {"a": (cell.volume / cubes) ** (1 / 3)} if cubes else lengths
        return lengths | {"volume": cell.volume / len(atoms)}

    found.measure([atoms], constants)


def conventional(atoms: Atoms) -> Specimen:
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
