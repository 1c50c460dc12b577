"""VASP's OUTCAR and vasprun.xml.

ASE, pymatgen and dpdata take the first run's atoms for all runs in a file, and each fails on some
of: a killed run, NWRITE = 0, columns that touch, and steps of VASP's own force field.
"""

import re
from collections import deque
from collections.abc import Iterator
from math import inf
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import numpy as np

from mbpot.arrays import Floats
from mbpot.data.codes.log import NUMBER, VECTOR, Line, Log, Step, number, on, vectors
from mbpot.data.formats.text import open_text
from mbpot.data.record import Flaw, Record, atom_count, floats, numbers_of_symbols
from mbpot.data.units import KBAR
from mbpot.errors import InputError

DEFAULT_EDIFF = 1e-4  # eV


def has_converged(iterations: int, most: float, last_change: float, tolerance: float) -> bool:
    """VASP 5 prints "EDIFF is reached" also when it gives up. EDIFF = 0 asks for all iterations."""
    return iterations < most or abs(last_change) <= (tolerance or DEFAULT_EDIFF)


class Outcar(Log):
    def start_job(self) -> None:
        super().start_job()
        self.species: list[str] = []
        self.most_iterations, self.tolerance = inf, DEFAULT_EDIFF
        self.iterations, self.last_change = 0, inf
        self.is_predicted = False

    def end_job(self, is_complete: bool = False) -> None:
        self.drop_prediction()
        if self.iterations and not is_complete:
            self.step.flaw = Flaw.UNFINISHED
        super().end_job(is_complete)

    @on(r"vasp\.\d.*(?:build|complex|gamma-only)")
    def new_job(self, line: Line) -> None:
        self.end_job()

    @on("General timing and accounting")
    def job_done(self, line: Line) -> None:
        self.end_job(is_complete=True)

    @on(r"POTCAR:\s*(?:(?:PAW\S*|US|NC) )?([A-Z][a-z]?)")
    def potential(self, line: Line) -> None:
        self.species.append(line[1])

    @on(r"ions per type =(.*)")
    def atom_counts(self, line: Line) -> None:
        counts = [atom_count(word) for word in line[1].split()]
        if len(self.species) < len(counts):
            raise InputError("the POTCAR lines that name the elements are missing")
        self.numbers = np.repeat(numbers_of_symbols(self.species[: len(counts)]), counts)

    @on(r"NELM\s*=\s*(\d+); NELMIN")
    def iteration_limit(self, line: Line) -> None:
        self.most_iterations = int(line[1])

    @on(rf"EDIFF\s*=\s*{NUMBER} stopping")
    def energy_tolerance(self, line: Line) -> None:
        self.tolerance = number(line[1])

    @on(r"-+ Iteration\s*[\d*]+\(\s*(\d+)\)")
    def iteration(self, line: Line) -> None:
        # On the fly, a prediction is also printed before each step that DFT then takes over.
        self.iterations, self.is_predicted = int(line[1]), False

    @on(rf"total energy-change \(2\. order\)\s*:\s*{NUMBER}\s*\(\s*{NUMBER}")
    def energy_change(self, line: Line) -> None:
        self.last_change = max(abs(number(line[1])), abs(number(line[2])))

    @on(r"-+ aborting loop (?:EDIFF was not|because hard stop)")
    def scf_failed(self, line: Line) -> None:
        self.set_converged(False)

    @on("in kB(.*)")
    def stress(self, line: Line) -> None:
        components = _fixed_columns(line[1])  # xx yy zz xy yz zx; a huge one is printed as stars
        self.step.stress = -KBAR * components[[0, 1, 2, 4, 5, 3]] if len(components) == 6 else None

    @on("direct lattice vectors")
    def lattice(self, line: Line) -> None:
        self.cell, self.pbc = None, np.ones(3, dtype=bool)
        rows = self.table(r"((?:\s*-?\d*\.\d+){6})", 3)
        self.cell = np.array([_fixed_columns(text)[:3] for (text,) in rows])

    @on("POSITION TOTAL-FORCE")
    def positions_and_forces(self, line: Line) -> None:
        rows = self.atom_table(rf"{VECTOR}\s*{VECTOR}(?:\s.*)?")
        self.positions, self.step.forces = vectors([row[:3] for row in rows]), vectors(rows)

    @on("FREE ENERGIE OF THE ION-ELECTRON")
    def energy(self, line: Line) -> None:
        ((energy,),) = self.table(rf"free energy TOTEN\s*=\s*{NUMBER} eV.*", 1)
        self.step.energy = number(energy)
        for (extrapolated,) in self.rows(rf".*?energy\(sigma->0\)\s*=\s*{NUMBER}.*", heading=0):
            self.step.extrapolated_energy = number(extrapolated)
        limits = self.most_iterations, self.last_change, self.tolerance
        if not has_converged(self.iterations, *limits):
            self.set_converged(False)
        self.move_atoms()
        self.iterations, self.last_change = 0, inf

    @on("ML FREE ENERGIE")
    def prediction(self, line: Line) -> None:
        self.drop_prediction()
        self.step, self.positions, self.is_predicted = Step(), None, True

    def drop_prediction(self) -> None:
        if self.is_predicted:
            self.step = Step(flaw=Flaw.PREDICTED)
            self.end_step()


def _fixed_columns(text: str) -> Floats:
    """Numbers that may touch, told apart by all having as many decimals as the last."""
    decimals = len(text.rpartition(".")[2])
    return np.array(re.findall(rf"-?\d*\.\d{{{decimals}}}", text), dtype=float)


class Vasprun(Log):
    """A step is whole once the energy after its forces is; the rest of the XML need not be."""

    def start_job(self) -> None:
        super().start_job()
        self.parser: XMLPullParser = XMLPullParser(["end"])
        self.settings: dict[str, float] = {}
        self.iterations: list[dict[str, float]] = []  # the energies of each

    def end_job(self, is_complete: bool = False) -> None:
        if self.iterations:
            self.step.flaw = Flaw.UNFINISHED
        super().end_job(is_complete)

    def records(self) -> Iterator[Record]:
        with open_text(self.path) as stream:
            for line_number, line in enumerate(stream, 1):
                if "<?xml" in line:  # of joined files, the one before may end anywhere
                    self.end_job()
                    continue
                self.parser.feed(line)
                try:
                    for *_, element in self.parser.read_events():
                        assert isinstance(element, Element)
                        self.take(element)
                except ParseError:
                    raise InputError(f"the XML is damaged in line {line_number}") from None
                yield from self.hand_over()
        self.end_job()
        yield from self.hand_over()

    def take(self, element: Element) -> None:
        match element.tag, element.get("name"):
            case "parameters", _:
                for name in ("NELM", "EDIFF", "PSTRESS"):
                    if text := element.findtext(f".//i[@name='{name}']"):
                        self.settings[name] = float(floats(text, name, ()))
            case "array", "atoms":
                symbols = [row.findtext("c", "").strip() for row in element.iter("rc")]
                self.numbers = numbers_of_symbols(symbols)
            case "scstep", _:
                self.iterations.append(_energies(element))
            case "structure", _:
                self.cell = _rows(element.find("crystal/varray[@name='basis']"))
                self.positions = _rows(element.find("varray[@name='positions']"))
                self.is_fractional = True
            case "varray", "forces":
                self.step.forces = _rows(element)
            case "varray", "stress":
                stress = _rows(element)
                self.step.stress = None if stress is None else -KBAR * stress
            case "energy", _ if self.step.forces is not None:
                self.energy(_energies(element))
            case "calculation", _:
                if self.iterations and self.step.forces is None and self.positions is not None:
                    self.step.flaw = Flaw.UNFINISHED
                self.move_atoms()
                self.iterations = []
            case "r", _:  # eigenvalues and densities of states are most of the file
                pass
            case _:
                return
        element.clear()

    def tables_are_whole(self) -> bool:
        tables = self.numbers, self.positions, self.step.forces
        return len({None if table is None else len(table) for table in tables}) == 1

    def energy(self, energies: dict[str, float]) -> None:
        if not self.iterations:
            self.step.flaw = Flaw.PREDICTED
        elif "e_fr_energy" in energies and self.cell is not None and self.tables_are_whole():
            # Here, unlike in the iterations and in OUTCAR, it includes PV.
            work = self.settings.get("PSTRESS", 0) * KBAR * abs(np.linalg.det(self.cell))
            self.step.energy = energies["e_fr_energy"] - work
            *_, before, last = [inf] + [scf.get("e_fr_energy", inf) for scf in self.iterations]
            # VASP 5 prints a wrong e_0_energy after the forces.
            if "e_0_energy" in (scf := self.iterations[-1]):
                self.step.extrapolated_energy = self.step.energy + scf["e_0_energy"] - last
            limits = self.settings.get("NELM", inf), last - before, self.settings.get("EDIFF", 0)
            self.set_converged(has_converged(len(self.iterations), *limits))
        else:
            self.step.flaw = Flaw.UNFINISHED
        self.move_atoms()
        self.iterations = []


def _energies(element: Element) -> dict[str, float]:
    texts = {item.get("name", ""): item.text or "*" for item in element.iter("i")}
    return {name: float(text) for name, text in texts.items() if "*" not in text}


def _rows(varray: Element | None) -> Floats | None:
    """None where a number did not fit its column."""
    text = "*" if varray is None else " ".join(varray.itertext())
    return None if "*" in text else np.array(text.split(), dtype=float).reshape(-1, 3)


def is_closed(vasprun: Path) -> bool:
    with open_text(vasprun) as stream:
        return "</modeling>" in "".join(deque(filter(str.strip, stream), maxlen=1))
