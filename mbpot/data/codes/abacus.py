"""ABACUS's running_*.log, with MD_dump for the positions of molecular dynamics.

dpdata needs h5py and the run's input files, and pairs tables with steps by counting them.
"""

import numpy as np
from ase.geometry import find_mic
from ase.units import Bohr

from mbpot.data.codes.log import NUMBER, VECTOR, Line, Log, number, numbers_of_labels, on, vectors
from mbpot.data.formats.text import sibling
from mbpot.data.record import Record
from mbpot.data.units import KBAR


class Abacus(Log):
    def start_job(self) -> None:
        super().start_job()
        self.lattice_constant = 0.0
        self.latest_energy: float | None = None  # of any iteration
        self.dumped: dict[int, Record] | None = None  # by the log's step numbers
        self.dumped_labels: Record | None = None

    @on(r"WELCOME TO ABACUS|ABACUS v\d")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on(r"!FINAL_ETOT_IS|Finish Time")
    def job_done(self, line: Line) -> None:
        self.end_step()

    @on(rf"[Ll]attice constant \(Bohr\) =\s*{NUMBER}")
    def length_unit(self, line: Line) -> None:
        self.lattice_constant = number(line[1]) * Bohr

    @on(r"(DIRECT|CARTESIAN) COORDINATES")
    def structure(self, line: Line) -> None:
        self.move_atoms()
        count = None if self.numbers is None else len(self.numbers)  # the digits vary here
        rows = self.table(rf"(?:tau[cd]_)?([A-Z]\S*) {VECTOR}(?:\s.*)?", count)
        self.numbers = numbers_of_labels([row[0] for row in rows])
        self.is_fractional = line[1] == "DIRECT"
        self.positions = vectors(rows) * (1 if self.is_fractional else self.lattice_constant)

    @on(r"Lattice vectors: \(Cartesian coordinate: in unit of a_0\)")
    def lattice(self, line: Line) -> None:
        if self.step.has_begun:
            self.move_atoms()
        self.read_cell(VECTOR, self.lattice_constant)

    @on(r"STEP OF (?:ION )?RELAXATION|RELAX (?:CELL|IONS|STEP)\s*:")
    def relaxation_step(self, line: Line) -> None:
        if self.step.has_begun:
            self.move_atoms()

    @on(r"STEP OF MOLECULAR DYNAMICS\s*:\s*(\d+)")
    def dynamics_step(self, line: Line) -> None:
        index = int(line[1])
        if self.dumped is None:
            self.dumped = self.read_dump(index)
        else:
            self.move_atoms()
        if dumped := self.dumped.pop(index, None):
            self.positions, self.cell, self.is_fractional = dumped.positions, dumped.cell, False
            self.dumped_labels = dumped

    def read_dump(self, first: int) -> dict[int, Record]:
        """Some versions count the log's steps from 1: the first structure tells which."""
        file, start = sibling(self.path, "MD_dump"), super().record().positions
        if not file or start is None:
            return {}
        steps = {record.info["step"]: record for record in _Dump.read(file) if not record.flaw}
        for shift in (1, 0) if first else (0,):
            if (step := steps.get(first - shift)) and step.positions.shape == start.shape:
                _, distances = find_mic(step.positions - start, step.cell)
                if distances.max() < 1e-4 * np.abs(step.cell).max():
                    return {index + shift: record for index, record in steps.items()}
        return {}

    @on(rf"E_KohnSham {NUMBER} {NUMBER}")
    def iteration(self, line: Line) -> None:
        if self.step.forces is not None:
            self.move_atoms()
        self.latest_energy = number(line[2])

    @on(r"[!\s]*(?i:convergence has not been achieved|SCF is not converged)")
    def scf_failed(self, line: Line) -> None:
        self.step.energy = self.latest_energy
        self.set_converged(False)

    @on(rf"(?:final etot is|#TOTAL ENERGY#)\s*{NUMBER} eV")
    def energy(self, line: Line) -> None:
        if self.step.forces is not None:
            self.move_atoms()
        self.step.energy = number(line[1])

    @on(r"#?\s*TOTAL-FORCE \(eV/Angstrom\)")
    def forces(self, line: Line) -> None:
        self.step.forces = vectors(self.atom_table(rf"[A-Z]\S* {VECTOR}"))

    @on(r"#?\s*TOTAL-STRESS \((?i:kbar)\)")
    def stress(self, line: Line) -> None:
        self.step.stress = -KBAR * vectors(self.table(VECTOR, 3))

    def end_step(self) -> None:
        """Some versions print the forces and stress of molecular dynamics only in MD_dump."""
        if self.dumped_labels and self.step.energy is not None:
            if self.step.forces is None:
                self.step.forces = self.dumped_labels.arrays.get("forces")
            if self.step.stress is None:
                self.step.stress = self.dumped_labels.info.get("stress")
        self.dumped_labels = None
        super().end_step()


class _Dump(Log):
    def start_job(self) -> None:
        super().start_job()
        self.lattice_constant = self.position_unit = 1.0

    @on(r"MDSTEP:\s*(\d+)")
    def new_step(self, line: Line) -> None:
        self.move_atoms()
        self.step.index = int(line[1])

    @on(rf"LATTICE_CONSTANT:\s*{NUMBER}( Angstrom)?")
    def length_unit(self, line: Line) -> None:
        """Before version 3.1.4 it is in bohr, and the positions are multiples of it."""
        self.lattice_constant = number(line[1]) * (1 if line[2] else Bohr)
        self.position_unit = 1 if line[2] else self.lattice_constant

    @on("LATTICE_VECTORS")
    def lattice(self, line: Line) -> None:
        self.read_cell(VECTOR, self.lattice_constant)

    @on("VIRIAL")
    def stress(self, line: Line) -> None:
        self.step.stress = -KBAR * vectors(self.table(VECTOR, 3))

    @on("INDEX LABEL POSITION(.*FORCE)?")
    def atoms(self, line: Line) -> None:
        columns = rf"{VECTOR} {VECTOR}" if line[1] else VECTOR
        rows = self.atom_table(rf"\d+ (\S+) {columns}(?:\s.*)?")
        self.numbers = numbers_of_labels([row[0] for row in rows])
        self.positions = self.position_unit * vectors([row[:4] for row in rows])
        self.step.energy, self.step.forces = 0.0, vectors(rows) if line[1] else None
        self.end_step()  # the energy is only a placeholder: the log has it
