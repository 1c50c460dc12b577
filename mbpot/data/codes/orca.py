"""ORCA's output.

ASE's reader needs a population analysis, and cclib gives parts of the final energy, not its sum.
"""

import numpy as np
from ase.units import Bohr, Hartree

from mbpot.data.codes.log import NUMBER, VECTOR, Line, Log, number, numbers_of_labels, on, vectors
from mbpot.data.record import Record


class Orca(Log):
    def start_job(self) -> None:
        super().start_job()
        self.ghosts: list[int] = []

    @on(r"\* O R C A \*")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on(r"\*+ORCA TERMINATED NORMALLY")
    def job_done(self, line: Line) -> None:
        self.end_job(is_complete=True)

    @on(r"CARTESIAN COORDINATES \(ANGSTROEM\)")
    def structure(self, line: Line) -> None:
        self.move_atoms()
        rows = self.table(rf"([A-Za-z]\S*) {VECTOR}")
        self.numbers, self.positions = numbers_of_labels([row[0] for row in rows]), vectors(rows)
        self.ghosts = []

    @on(r"CARTESIAN COORDINATES \(A\.U\.\)")
    def nuclear_charges(self, line: Line) -> None:
        rows = self.rows(rf"(\d+) \S+ {NUMBER}\*? .*", heading=2)
        self.ghosts = [int(atom) for atom, charge in rows if not number(charge)]

    @on(r"\* SCF (NOT )?CONVERGED AFTER")
    def scf_ends(self, line: Line) -> None:
        self.set_converged(not line[1])

    @on(rf"FINAL SINGLE POINT ENERGY {NUMBER}(.*not fully converged)?")
    def energy(self, line: Line) -> None:
        if self.step.energy is not None:
            self.move_atoms()
        self.step.energy = number(line[1]) * Hartree
        if line[2]:
            self.set_converged(False)

    @on(r"CARTESIAN GRADIENT(?: \(NUMERICAL\))?$|The final MP2 gradient")
    def gradient(self, line: Line) -> None:
        rows = self.atom_table(rf"\d+(?: \S+?)?\s*:\s*{VECTOR}")
        self.step.forces = -vectors(rows) * Hartree / Bohr

    def record(self) -> Record:
        record = super().record()
        if self.ghosts and record.positions is not None:
            record.numbers = np.delete(record.numbers, self.ghosts)
            record.positions = np.delete(record.positions, self.ghosts, axis=0)
            record.arrays = {k: np.delete(v, self.ghosts, axis=0) for k, v in record.arrays.items()}
        return record
