"""CASTEP's .castep file.

ASE's reader keeps only the last run and drops the dispersion energy; castep-outputs stops at
unfinished runs. The trajectories .geom and .md are left to ASE.
"""

import numpy as np

from mbpot.arrays import Floats
from mbpot.data.codes.log import NUMBER, VECTOR, Line, Log, number, numbers_of_labels, on, vectors
from mbpot.data.record import Flaw
from mbpot.data.units import stated_factor

_COMPONENT = rf"{NUMBER}\s*(\(cons'd\))?\s*"


class Castep(Log):
    def start_job(self) -> None:
        super().start_job()
        self.is_fractional = True
        self.is_placed = False  # the positions were printed after the last labels
        self.cutoff_changes = False
        self.has_converged = True

    @on(r"\| CCC AA SSS TTTTT")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on("Total time =")
    def job_done(self, line: Line) -> None:
        self.end_job(is_complete=True)

    @on(r"Real Lattice\s*\((\w+)\)")
    def lattice(self, line: Line) -> None:
        cell = vectors(self.rows(rf"{VECTOR}[-\s].*")) * stated_factor("length", line[1])
        self.end_step_if_changed(cell, self.cell)
        self.cell = cell if len(cell) == 3 else None

    @on("x Element Atom Fractional coordinates")
    def contents(self, line: Line) -> None:
        rows = self.rows(rf"x ([A-Za-z]\S*) \d+ {VECTOR} x")
        self.end_step_if_changed(vectors(rows), self.positions)
        self.positions, self.is_placed = None, True
        if self.numbers is None or len(rows) == len(self.numbers):
            self.numbers = numbers_of_labels([row[0] for row in rows])
            self.positions = vectors(rows)

    def end_step_if_changed(self, new: Floats, old: Floats | None) -> None:
        """A relaxation prints its last structure again, and only then that structure's forces."""
        is_cut_off = old is not None and len(new) != len(old)
        if is_cut_off and self.step.has_begun and self.step.forces is None:
            self.step.flaw = Flaw.UNFINISHED
        if old is None or not np.array_equal(new, old):
            self.end_step()

    @on("Calculating total energy with cut-off")
    def finite_basis_series(self, line: Line) -> None:
        self.cutoff_changes = True  # the last of the series has the run's own cut-off

    @on(r"\*Warning\* max\. SCF cycles performed")
    def scf_gives_up(self, line: Line) -> None:
        self.has_converged = False

    @on(r"(?i:warning)\W+electronic minimisation did not converge")
    def scf_failed(self, line: Line) -> None:
        self.set_converged(False)

    @on(rf"(Final|Current total) energy(?:, E)?\s*=\s*{NUMBER} (\S+)")
    def energy(self, line: Line) -> None:
        if self.is_placed and self.step.energy is not None:
            self.end_step()
        elif not self.is_placed and not self.cutoff_changes:
            self.move_atoms()
        self.step.energy = number(line[2]) * stated_factor("energy", line[3])
        self.set_converged(self.has_converged and line[1] == "Final")
        self.is_placed, self.cutoff_changes, self.has_converged = False, False, True

    @on(
        r"(?:(?:Final|Current) free|Dispersion corrected (?:final|current)(?: free)?) energy"
        rf"[^=]*=\s*{NUMBER} (\S+)"
    )
    def corrected_energy(self, line: Line) -> None:
        """Each of these adds a term to the one before: smearing, then dispersion."""
        self.step.energy = number(line[1]) * stated_factor("energy", line[2])

    @on(r"\*+ (?:(?:Unconstrained|Constrained|Symmetrised) )*Forces \*")
    def forces(self, line: Line) -> None:
        unit, self.is_placed = self.unit("force"), False
        rows = self.atom_table(rf"\* [A-Za-z]\S* \d+ {_COMPONENT * 3}\*")
        fixed = np.array([row[1::2] for row in rows], dtype=bool)
        if self.step.forces is None or not fixed.any():
            self.step.forces, self.step.fixed = unit * vectors([row[::2] for row in rows]), fixed

    @on(r"\*+ (?:Symmetrised )?Stress Tensor \*")
    def stress(self, line: Line) -> None:
        self.step.stress = self.unit("stress") * vectors(self.table(rf"\* [xyz] {VECTOR} \*", 3))

    def unit(self, quantity: str) -> float:
        ((name,),) = self.table(r"\* Cartesian components \((.*)\) \*", 1)
        return stated_factor(quantity, name)
