"""The output of Quantum ESPRESSO's pw.x.

ASE's reader takes the wrong energy for hybrid functionals, and fails on many tables of bands.
"""

from math import inf

from ase.data import atomic_numbers
from ase.units import Bohr, Rydberg

from mbpot.data.codes.log import NUMBER, VECTOR, Line, Log, number, numbers_of_labels, on, vectors
from mbpot.data.record import Flaw


class Espresso(Log):
    def start_job(self) -> None:
        super().start_job()
        self.alat = 0.0
        self.elements: dict[str, str] = {}  # of species, by their pseudopotentials
        self.tolerance = inf
        self.latest_energy: float | None = None  # of any iteration

    @on(r"Program PWSCF")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on("JOB DONE")
    def job_done(self, line: Line) -> None:
        self.end_job(is_complete=True)

    @on(rf"celldm\(1\)=\s*{NUMBER}")
    def lattice_parameter(self, line: Line) -> None:
        self.alat = number(line[1]) * Bohr

    @on(rf"(?:scf )?convergence threshold =\s*{NUMBER}")
    def scf_tolerance(self, line: Line) -> None:
        self.tolerance = number(line[1])

    @on("crystal axes:")
    def first_cell(self, line: Line) -> None:
        self.move_atoms()
        self.read_cell(rf"a\(\d\) = \(\s*{VECTOR}\s*\)", self.alat)

    @on("atomic species valence mass")
    def species(self, line: Line) -> None:
        rows = self.rows(r"(\S+) [\d.]+ [\d.]+ (\w*)\s*\(.*", heading=0)
        self.elements = {name: symbol for name, symbol in rows if atomic_numbers.get(symbol)}

    @on(r"site n\. atom positions \((?:alat|a_0) units\)")
    def first_positions(self, line: Line) -> None:
        self.move_atoms()
        rows = self.table(rf"\d+ (\S+) tau\(\s*\d+\) = \(\s*{VECTOR}\s*\)")
        self.numbers = numbers_of_labels([self.elements.get(row[0], row[0]) for row in rows])
        self.positions, self.is_fractional = self.alat * vectors(rows), False

    @on(rf"CELL_PARAMETERS\s*\((alat|bohr|angstrom)(?:=\s*{NUMBER})?")
    def new_cell(self, line: Line) -> None:
        self.move_atoms()
        unit = number(line[2]) * Bohr if line[2] else self.length(line[1])
        self.read_cell(VECTOR, unit)

    @on(r"ATOMIC_POSITIONS\s*\((alat|bohr|angstrom|crystal)\)")
    def new_positions(self, line: Line) -> None:
        self.move_atoms()
        rows = self.atom_table(rf"[A-Za-z]\S* {VECTOR}(?: [01] [01] [01])?")
        self.positions = self.length(line[1]) * vectors(rows)
        self.is_fractional = line[1] == "crystal"

    def length(self, unit: str) -> float:
        return {"alat": self.alat, "bohr": Bohr}.get(unit, 1.0)

    @on(rf"(!*)\s*total energy =\s*{NUMBER} Ry")
    def energy(self, line: Line) -> None:
        """A hybrid functional ends many SCF cycles with "!"; the last goes with the forces."""
        if self.step.forces is not None:
            self.move_atoms()
        self.latest_energy = number(line[2]) * Rydberg
        self.step.energy = self.latest_energy if line[1] else None
        self.step.flaw = None if line[1] else Flaw.UNFINISHED

    @on(rf"estimated scf accuracy <\s*{NUMBER}")
    def accuracy(self, line: Line) -> None:
        """With scf_must_converge off, pw.x claims convergence anyway. Both numbers are rounded."""
        self.set_converged(number(line[1]) <= 2 * self.tolerance)

    @on("convergence NOT achieved")
    def scf_failed(self, line: Line) -> None:
        self.step.energy, self.step.flaw = self.latest_energy, Flaw.UNCONVERGED

    @on("EXX: now go back")
    def exchange_unfinished(self, line: Line) -> None:
        self.step.flaw = Flaw.UNFINISHED

    @on("Forces acting on atoms")
    def forces(self, line: Line) -> None:
        rows = self.atom_table(rf"atom\s*\d+ type\s*\d+ force =\s*{VECTOR}")
        self.step.forces = vectors(rows) * Rydberg / Bohr

    @on(r"total stress \(Ry/bohr\*\*3\)")
    def stress(self, line: Line) -> None:
        self.step.stress = -vectors(self.table(rf"{VECTOR}[-\s*].*", 3)) * Rydberg / Bohr**3
