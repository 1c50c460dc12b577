"""Gaussian's log.

Forces are printed in the axes of the input, not of the standard orientation. ASE and cclib pair
them with the latter where the former is missing, and neither reads jobs of different molecules.
"""

import numpy as np
from ase.units import Bohr, Hartree

from mbpot.arrays import Floats
from mbpot.data.codes.log import NUMBER, VECTOR, CutOff, Line, Log, number, on, vectors
from mbpot.data.record import Record

_LATTICE_VECTOR = -2  # in place of an atomic number; dummy atoms have -1 and ghosts 0

# What methods beyond SCF print. The last one before the forces is the method's own.
_LATER_ENERGIES = (
    r"E2\(\S+\)\s*=\s*\S+ E\(\S+\)",  # double hybrids
    r"E2\s*=\s*\S+ EUMP2",
    r"E3\s*=\s*\S+ EUMP3",
    r"E4\(\w+\)\s*=\s*\S+ UMP4\(\w+\)",
    r"DEMP5\s*=\s*\S+ MP5",
    r"Wavefunction amplitudes converged\. E\(C\w+\)",
    r"(?:CCSD|QCISD)\(T\)",
    r"Total Energy, E\(\S+\)",  # an excited state
    r"ONIOM: extrapolated energy",
    r"Counterpoise:? corrected energy",
    r"Recovered energy",  # from an external program
    r"Energy(?=.*NIter)",  # semi-empirical methods and force fields
)


class Gaussian(Log):
    def start_job(self) -> None:
        super().start_job()
        self.typed_positions: Floats | None = None  # as in the input file
        self.in_input_axes = False
        self.has_converged = True

    @on(r"Entering (?:Gaussian System|Link 1 =)|Link1: Proceeding")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on("Normal termination")
    def job_done(self, line: Line) -> None:
        self.end_job(is_complete=True)

    @on(r"Charge =.*Multiplicity =")
    def molecule(self, line: Line) -> None:
        if rows := self.rows(rf"\S+(?: -?\d+(?=\s))? {VECTOR}(?: [HML]\b.*)?", heading=0):
            self.typed_positions = vectors(rows)

    @on(r"(Input|Z-Matrix|Standard) orientation:")
    def orientation(self, line: Line) -> None:
        is_standard = line[1] == "Standard"
        if self.step.has_begun:
            self.move_atoms()
            self.typed_positions, self.in_input_axes = None, False
        if is_standard and self.in_input_axes:
            return
        rows = self.table(rf"\d+ (-?\d+)(?: -?\d+)? {VECTOR}")
        numbers, positions = np.array([int(row[0]) for row in rows]), vectors(rows)
        self.in_input_axes = not is_standard
        if is_standard and (typed := self.typed_positions) is not None:
            self.in_input_axes = _same_shape(typed, positions)
            positions = typed if self.in_input_axes else positions
        self.numbers, self.positions = numbers[numbers > 0], positions[numbers > 0]
        lattice = positions[numbers == _LATTICE_VECTOR]
        self.cell = np.vstack([lattice, np.zeros((3 - len(lattice), 3))])
        self.pbc = self.cell.any(axis=1)

    @on(r">+ Convergence criterion not met")
    def scf_gives_up(self, line: Line) -> None:
        self.has_converged = False

    @on("Convergence failure")
    def scf_failed(self, line: Line) -> None:
        self.set_converged(False)

    @on(rf"SCF Done: E\(\S+\)\s*=\s*{NUMBER}")
    def scf_energy(self, line: Line) -> None:
        if self.step.forces is not None:  # a displacement for numerical frequencies
            self.move_atoms()
        self.energy(line)
        self.set_converged(self.has_converged)
        self.has_converged = True  # SCF=XQC tries again

    @on(rf"(?:{'|'.join(_LATER_ENERGIES)})\s*=\s*{NUMBER}")
    def energy(self, line: Line) -> None:
        if self.step.forces is None:
            self.step.energy = number(line[1]) * Hartree

    @on(r"Center Atomic Forces \(Hartrees/Bohr\)")
    def forces(self, line: Line) -> None:
        rows = [row for row in self.table(rf"(?:\d+ )?(-?\d+) {VECTOR}") if int(row[0]) > 0]
        if self.numbers is None or len(rows) != len(self.numbers):
            raise CutOff
        if self.step.forces is None:
            self.step.forces = vectors(rows) * Hartree / Bohr

    def record(self) -> Record:
        record = super().record()
        if not self.in_input_axes and record.arrays.pop("forces", None) is not None:
            record.note = (
                "forces left out, as their axes are not printed without Geom=PrintInputOrient"
            )
        return record


def _same_shape(positions: Floats, others: Floats) -> bool:
    """Whether two structures differ only by a rotation and a shift."""
    if positions.shape != others.shape:
        return False
    a, b = positions - positions.mean(axis=0), others - others.mean(axis=0)
    return np.allclose(a @ a.T, b @ b.T, rtol=0, atol=2e-3)
