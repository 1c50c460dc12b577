"""ABINIT's main output.

ASE's reader gives one frame of all data sets and steps, with rprim for its cell.
"""

import numpy as np
from ase.units import Bohr, Hartree

from mbpot.data.codes.log import NUMBER, VECTOR, Line, Log, Step, number, on, vectors
from mbpot.errors import InputError


class Abinit(Log):
    def start_job(self) -> None:
        super().start_job()
        self.variables: dict[str, list[float]] = {}
        self.latest_energy: float | None = None  # of any iteration
        self.atoms_move = False

    @on(r"\.Version \S+ of ABINIT")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on(r"== END DATASET")
    def job_done(self, line: Line) -> None:
        self.end_data_set()

    @on(r"((?:typat|znucl)\d*)((?: [\d.]+)+)$")
    def variable(self, line: Line) -> None:
        more = [text for (text,) in self.rows(r"([\d.\s]+)", heading=0)]
        self.variables[line[1]] = [float(word) for word in " ".join([line[2], *more]).split()]

    @on(r"== DATASET\s*(\d+)")
    def data_set(self, line: Line) -> None:
        self.end_data_set()
        types, charges = (
            self.variables.get(name + line[1])
            or self.variables.get(name, [1.0] * (name == "typat"))
            for name in ("typat", "znucl")
        )
        if max(types) > len(charges):
            raise InputError("typat and znucl, which give the elements, do not fit together")
        self.numbers = np.array(charges, dtype=int)[np.array(types, dtype=int) - 1]

    def end_data_set(self) -> None:
        if self.atoms_move or self.positions is None:  # a summary, or no ground state at all
            self.step = Step()
        self.move_atoms()
        self.latest_energy, self.atoms_move = None, False

    @on(r"Real\(R\)\+Recip\(G\) space primitive vectors")
    def first_cell(self, line: Line) -> None:
        if self.step.energy is not None:  # the next image of a path
            self.move_atoms()
        self.read_cell(rf"R\(\d\)=\s*{VECTOR} G.*", Bohr)

    @on(r"Real space primitive translations \(rprimd\) \[bohr\]")
    def new_cell(self, line: Line) -> None:
        self.read_cell(VECTOR, Bohr)

    @on(rf"ETOT\s*\d+ {NUMBER}")
    def iteration(self, line: Line) -> None:
        self.latest_energy = number(line[1]) * Hartree

    @on(r"nstep=.* was not enough SCF cycles")
    def scf_failed(self, line: Line) -> None:
        self.set_converged(False)

    @on(r"Cartesian components of stress tensor \(hartree/bohr\^3\)")
    def stress(self, line: Line) -> None:
        rows = self.table(rf"sigma\(\d \d\)=\s*{NUMBER} sigma\(\d \d\)=\s*{NUMBER}", 3)
        self.step.stress = vectors(list(zip(*rows, strict=True))).ravel() * Hartree / Bohr**3

    @on(r"Cartesian coordinates \(xcart\) \[bohr\]")
    def step_positions(self, line: Line) -> None:
        self.atoms_move = True
        self.positions = Bohr * vectors(self.atom_table(VECTOR))

    @on(r"Cartesian forces \(fcart\) \[Ha/bohr\]")
    def step_forces(self, line: Line) -> None:
        self.step.forces = vectors(self.atom_table(VECTOR)) * Hartree / Bohr

    @on(rf"Total energy \(etotal\) \[Ha\]=\s*{NUMBER}(?<=E[-+]\d\d)")
    def step_energy(self, line: Line) -> None:
        self.step.energy = number(line[1]) * Hartree
        self.move_atoms()

    @on(r"cartesian coordinates \(angstrom\) at end")
    def last_positions(self, line: Line) -> None:
        if self.latest_energy is not None and not self.atoms_move:
            self.positions = vectors(self.atom_table(rf"\d+ {VECTOR}"))
            self.step.energy = self.latest_energy

    @on(r"cartesian forces \(hartree/bohr\) at end")
    def last_forces(self, line: Line) -> None:
        if self.step.energy is not None:
            self.step.forces = vectors(self.atom_table(rf"\d+ {VECTOR}")) * Hartree / Bohr
