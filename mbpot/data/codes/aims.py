"""The output of FHI-aims.

Molecular dynamics prints a step's positions after its forces, and the cell only once. ASE's reader
gets both wrong, and pyfhiaims refuses older versions.
"""

from mbpot.data.codes.log import (
    NUMBER,
    VECTOR,
    Line,
    Log,
    Step,
    number,
    numbers_of_labels,
    on,
    vectors,
)
from mbpot.data.record import Flaw


class Aims(Log):
    def start_job(self) -> None:
        super().start_job()
        self.has_constraints = False
        self.has_converged = False
        self.mixer_restarts = False

    @on(r"Invoking FHI-aims")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on("Have a nice day")
    def job_done(self, line: Line) -> None:
        self.end_job(is_complete=True)

    @on(r"constrain_relaxation (?!\.false)|Found relaxation constraint")
    def constraint(self, line: Line) -> None:
        self.has_constraints = True

    @on(r"\| Unit cell:")
    def first_cell(self, line: Line) -> None:
        self.read_cell(rf"\|\s*{VECTOR}", 1.0)

    @on(r"\| Atomic structure:")
    def first_positions(self, line: Line) -> None:
        rows = self.table(rf"\|\s*\d+: Species (\S+) {VECTOR}")
        self.numbers, self.positions = numbers_of_labels([row[0] for row in rows]), vectors(rows)

    @on("Updated atomic structure:")
    def next_structure(self, line: Line) -> None:
        self.end_step()
        self.structure(line)

    @on(r"(?:Final a|A)tomic structure .*used in the preceding time step")
    def structure(self, line: Line) -> None:
        self.positions = None
        rows = self.table(rf"(atom|velocity|lattice_vector) {VECTOR}(?: [A-Za-z]\S*)?")
        cell = vectors([row for row in rows if row[0] == "lattice_vector"])
        positions = vectors([row for row in rows if row[0] == "atom"])
        if self.numbers is None or len(positions) != len(self.numbers) or len(cell) not in (0, 3):
            self.step.flaw = Flaw.UNFINISHED
        else:
            self.positions, self.cell = positions, cell if len(cell) else self.cell

    @on("Begin self-consistency loop")
    def scf_begins(self, line: Line) -> None:
        if self.mixer_restarts:  # at the same positions, after a summary that counts for nothing
            self.step = Step()
        elif self.step.has_begun:
            self.move_atoms()
        self.has_converged = self.mixer_restarts = False

    @on(r"Self-consistency cycle (converged|not yet converged - restarting)")
    def scf_ends(self, line: Line) -> None:
        self.has_converged = line[1] == "converged"
        self.mixer_restarts = not self.has_converged

    @on(r"[*\s]*(?:WARNING! )?SELF-CONSISTENCY CYCLE DID NOT CONVERGE")
    def scf_failed(self, line: Line) -> None:
        self.has_converged = self.mixer_restarts = False
        self.set_converged(False)

    @on("Energy and forces in a compact form")
    def energy(self, line: Line) -> None:
        ((energy,),) = self.table(rf"\| Electronic free energy\s*:\s*{NUMBER} eV.*", 1)
        self.step.energy = number(energy)
        self.set_converged(self.has_converged)

    @on("Total atomic forces")
    def forces(self, line: Line) -> None:
        self.step.forces = vectors(self.atom_table(rf"\|\s*\d+ {VECTOR}"))
        if self.has_constraints:
            self.step.fixed = self.step.forces == 0

    @on(r"\| (?:Analytical stress tensor - Symmetrized|Numerical stress tensor)")
    def stress(self, line: Line) -> None:
        self.step.stress = vectors(self.table(rf"\| [xyz] {VECTOR}\s*\|", 3))
