"""CP2K's log, and the files of its trajectories.

cp2kdata and dpdata need h5py, join a run's files by position and not by step, and do not read the
forces of CP2K 2025. The log prints only the first positions, so it lends a trajectory what the
trajectory lacks: convergence, stress, and perhaps forces and cell. The two match by energy.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ase.units import Bohr, Hartree

from mbpot.arrays import Floats
from mbpot.data.codes.log import NUMBER, VECTOR, Line, Log, number, numbers_of_labels, on, vectors
from mbpot.data.formats.text import head_of, open_text, plain_name, sibling
from mbpot.data.options import ReadOptions
from mbpot.data.record import Flaw, Record, floats
from mbpot.data.units import stated_factor
from mbpot.errors import InputError

_RUN_FILE = re.compile(r"(.*)-(pos|frc|vel)-(\d+)\.xyz(.*)")


class Cp2k(Log):
    def start_job(self) -> None:
        super().start_job()
        self.has_converged = True
        self.cell_changes = False
        self.is_strained = False  # for a numerical stress

    @on(r"CP2K\| version string")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on(r"[*\s]*PROGRAM ENDED AT")
    def job_done(self, line: Line) -> None:
        self.end_job(is_complete=True)

    @on(r"GLOBAL\| Run type CELL_OPT|MD\| Ensemble [Tt]ype (?:NP|MSST|HYDRO|REFTRAJ)")
    def variable_cell(self, line: Line) -> None:
        self.cell_changes = True

    @on(r"CELL\| Volume")
    def lattice(self, line: Line) -> None:
        if self.step.has_begun:
            self.move_atoms()
        rows = self.table(rf"CELL\| Vector [abc] \[(\w+)\]?:?\s*{VECTOR}\s*\|.*", 3)
        self.cell = vectors(rows) * stated_factor("length", rows[0][0])

    @on(r"(?:CELL|POISSON)\| Periodicity ([XYZ]+|NONE)$")
    def periodicity(self, line: Line) -> None:
        self.pbc = np.array([axis in line[1] for axis in "XYZ"])

    @on(r"MODULE QUICKSTEP: ATOMIC COORDINATES IN (\w+)")
    def structure(self, line: Line) -> None:
        self.move_atoms()
        rows = self.table(rf"\d+ \d+ \S+ (\d+) {VECTOR} \S+ \S+")
        self.numbers = np.array([int(row[0]) for row in rows])
        self.positions = vectors(rows) * stated_factor("length", line[1])

    @on(r"(?:\*+|outer) (?:WARNING.*?)?SCF (run converged|run NOT converged|loop FAILED)")
    def scf_ends(self, line: Line) -> None:
        self.has_converged = line[1] == "run converged"  # of several inner loops, the last counts

    @on(r"\*+ NUMERICAL STRESS( END)?")
    def numerical_stress(self, line: Line) -> None:
        self.is_strained = not line[1]

    @on(rf"ENERGY\| Total FORCE_EVAL \(.*?\) energy [(\[](\S+?)[)\]]:?\s*{NUMBER}")
    def energy(self, line: Line) -> None:
        if self.is_strained:
            return
        if self.step.has_begun:
            self.move_atoms()
        self.step.energy = number(line[2]) * _atomic_or_stated("energy", line[1], Hartree)
        self.set_converged(self.has_converged)
        self.has_converged = True

    @on(r"(?:ATOMIC FORCES in|FORCES\| Atomic forces) \[(\S+)\]")
    def forces(self, line: Line) -> None:
        rows = self.atom_table(rf"(?:\d+ \d+ \S+|FORCES\| \d+) {VECTOR}(?: \S+)?")
        self.step.forces = vectors(rows) * _atomic_or_stated("force", line[1], Hartree / Bohr)

    @on(r"(?:(?:NUMERICAL )?STRESS TENSOR|STRESS\| \w+ stress tensor) \[(\S+)\]")
    def stress(self, line: Line) -> None:
        rows = self.table(rf"(?:STRESS\| )?[XYZxyz] {VECTOR}", 3)
        self.step.stress = -vectors(rows) * stated_factor("stress", line[1])

    def record(self) -> Record:
        record = super().record()
        if self.cell_changes and self.positions is None:
            record.cell = None
        return record


def _atomic_or_stated(quantity: str, unit: str, atomic_unit: float) -> float:
    return atomic_unit if unit == "a.u." else stated_factor(quantity, unit)


class _Xyz(Log):
    """A file of positions or forces, with the numbers as printed in place of positions."""

    def start_job(self) -> None:
        super().start_job()
        self.count = 0

    @on(r"\d+$")
    def atom_count(self, line: Line) -> None:
        self.move_atoms()
        self.count = int(line[0])

    @on(rf"i =\s*(\d+),.*E =\s*{NUMBER}")
    def frame(self, line: Line) -> None:
        self.move_atoms()
        self.step.index, self.step.energy = int(line[1]), number(line[2]) * Hartree
        rows = self.table(rf"([A-Za-z]\S*) {VECTOR}", self.count)
        self.numbers, self.positions = numbers_of_labels([row[0] for row in rows]), vectors(rows)
        self.move_atoms()


def read_trajectory(path: Path, options: ReadOptions) -> Iterator[Record]:
    """PROJECT-pos-1.xyz, with PROJECT-frc-1.xyz, PROJECT-1.cell and the log if they are there."""
    forces_file = cell_file = None
    if name := _RUN_FILE.fullmatch(plain_name(path).name):
        if name[2] != "pos":
            raise InputError("CP2K's forces and velocities are no structure: give the -pos- file")
        forces_file = sibling(path, name.expand(r"\1-frc-\3.xyz\4"))
        cell_file = sibling(path, name.expand(r"\1-\3.cell\4"))
    logs = [file for file in sorted(path.parent.iterdir()) if _trajectory_of_log(file) == path]
    logged = _ByEnergy([step for log in logs for step in Cp2k.read(log)])
    forces = _ByEnergy(list(_Xyz.read(forces_file)) if forces_file else [])
    cells = _Cells(cell_file, logged.records)
    last_forces = max((step.info["step"] for step in forces.records), default=-1)
    for record in _Xyz.read(path):
        if not record.flaw:
            if step := logged.find(record):
                record.arrays, record.info = step.arrays, step.info | record.info
                record.flaw = step.flaw if step.flaw == Flaw.UNCONVERGED else None
            if (step := forces.find(record)) and not step.flaw:
                record.arrays = {"forces": step.positions * Hartree / Bohr}
                record.fixed = np.repeat(~step.positions.any(axis=1, keepdims=True), 3, axis=1)
            elif forces_file and not record.arrays and record.info["step"] >= last_forces:
                record.flaw = Flaw.UNFINISHED
            cells.fill_in(record)
        yield record


class _ByEnergy:
    """Steps are matched by energy, since a restart repeats their numbers."""

    def __init__(self, records: list[Record]) -> None:
        self.records = [record for record in records if "energy" in record.info]
        self.by_energy = {self._key(record): record for record in self.records}

    def _key(self, record: Record) -> int:
        return round(record.info["energy"] / Hartree * 1e10)  # a trajectory has ten decimals

    def find(self, record: Record) -> Record | None:
        key = self._key(record)
        return next(
            (self.by_energy[k] for k in (key, key - 1, key + 1) if k in self.by_energy), None
        )


class _Cells:
    """The cell of each step, from the .cell file or else from the log of a run in a fixed cell."""

    def __init__(self, file: Path | None, logged: list[Record]) -> None:
        self.pbc = logged[0].pbc if logged else None
        self.of_step: dict[int, list[Floats]] = defaultdict(list)
        self.visits: Counter[int] = Counter()
        if file:
            with open_text(file) as stream:
                for words in map(str.split, stream):
                    if len(words) == 12 and words[0].isdecimal():  # step, time, cell, volume
                        self.of_step[int(words[0])].append(floats(words[2:11], "the cell", (3, 3)))
        cells = [cell for cells in self.of_step.values() for cell in cells]
        cells = cells or [record.cell for record in logged]
        is_fixed = all(cell is not None and np.array_equal(cell, cells[0]) for cell in cells)
        self.fixed = cells[0] if cells and is_fixed else None
        if self.fixed is None and not self.of_step:
            raise InputError(
                "a CP2K trajectory does not hold its cell: keep beside it the run's .cell file or, "
                "if the cell was fixed, its log"
            )

    def fill_in(self, record: Record) -> None:
        index = record.info["step"]
        printed = self.of_step[index][self.visits[index] :]  # a restart prints a step again
        self.visits[index] += 1
        record.cell, record.pbc = printed[0] if printed else self.fixed, self.pbc
        if record.cell is None:
            record.flaw = Flaw.UNPLACED


def trajectory_of(path: Path) -> Path | None:
    """The -pos- file through which this file of a CP2K run is read, if there is one."""
    if name := _RUN_FILE.fullmatch(plain_name(path).name):
        return sibling(path, name.expand(r"\1-pos-\3.xyz\4"))
    return _trajectory_of_log(path)


def _trajectory_of_log(path: Path) -> Path | None:
    head = head_of(path) if path.is_file() else ""
    project = re.search(r"GLOBAL\| Project name\s+(\S+)", head)
    if not project or re.search(r"GLOBAL\| Run type\s+ENERGY", head):
        return None
    return sibling(path, f"{Path(project[1]).name}-pos-1.xyz")
