"""What the readers of all codes share: one pass over the lines, and when a step counts.

A reader is a `Log` whose methods, marked by `on`, each take one kind of line. They fill in the
present structure and step, in eV and Å, and say where steps and jobs end. Nothing else is kept, so
memory does not grow with the file.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from ase.io.espresso import label_to_symbol

from mbpot.arrays import Bools, Floats, Ints
from mbpot.data.formats.text import open_text
from mbpot.data.options import ReadOptions
from mbpot.data.record import Flaw, Record, numbers_of_symbols
from mbpot.data.units import Units
from mbpot.errors import InputError

type Line = re.Match[str]

NUMBER = r"([-+]?(?>\d+\.?\d*|\.\d+)(?>[eEdD][-+]?\d+)?+)"
VECTOR = r"(?:\s++|(?=-))".join([NUMBER] * 3)  # a minus sign may fill the gap between columns
HEADING_LINES = 8  # the most that stand between a table's title and its first row


def on[Method](pattern: str) -> Callable[[Method], Method]:
    """Marks the method that takes lines which start with `pattern`."""

    def mark(method: Any) -> Any:
        method.pattern = _compiled(pattern)
        return method

    return mark


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """In a pattern, a space stands for any run of white space."""
    return re.compile(pattern.replace(" ", r"\s++"))


def number(word: str) -> float:
    return float(word.lower().replace("d", "e"))


def vectors(rows: list[tuple[str, ...]]) -> Floats:
    """The last three words of each row, (rows, 3)."""
    return np.array([[number(word) for word in row[-3:]] for row in rows]).reshape(-1, 3)


def numbers_of_labels(labels: list[str]) -> Ints:
    """Atomic numbers of species named like Fe, Fe1 or Fe_up."""
    try:
        return numbers_of_symbols([label_to_symbol(label) for label in labels])
    except KeyError as error:
        raise InputError(f"a species is not named after its element ({error.args[0]})") from None


@dataclass(slots=True)
class Step:
    """The labels of one SCF cycle."""

    energy: float | None = None  # the one whose gradient the forces are
    extrapolated_energy: float | None = None  # to zero smearing
    forces: Floats | None = None
    stress: Floats | None = None  # positive under tension
    fixed: Bools | None = None  # (atoms, 3): force components that the code may have zeroed
    flaw: Flaw | None = None
    index: int | None = None  # the code's own number for the step

    @property
    def has_begun(self) -> bool:
        return self.energy is not None or self.forces is not None or self.flaw is not None


class CutOff(Exception):
    """A table ends early, or holds something else than numbers."""


class Log:
    """The steps of one output file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._finished: list[Record] = []
        self._unread: str | None = None
        self._line_is_whole = True
        self._opening = getattr(getattr(self, "new_job", None), "pattern", None)
        self.start_job()

    @classmethod
    def read(cls, path: Path, options: ReadOptions | None = None) -> Iterator[Record]:
        return cls(path).records()

    def start_job(self) -> None:
        """Forget the last job. Readers add their own state."""
        self.numbers: Ints | None = None
        self.positions: Floats | None = None
        self.is_fractional = False  # the positions are in units of the cell
        self.cell: Floats | None = None
        self.pbc: Bools | None = None  # None: periodic if there is a cell
        self.step = Step()

    def records(self) -> Iterator[Record]:
        rules = self._rules()
        any_rule = re.compile("|".join(f"(?:{rule.pattern.pattern})" for rule in rules))
        with open_text(self.path) as stream:
            self._lines = self._filled_lines(stream)
            for text in filter(any_rule.match, self._lines):
                rule, line = next((r, m) for r in rules if (m := r.pattern.match(text)))
                try:
                    rule(self, line)
                except CutOff:
                    self.step.flaw = Flaw.UNFINISHED
                except InputError:
                    if self._line_is_whole:  # else half a word is to blame
                        raise
                    self.step.flaw = Flaw.UNFINISHED
                yield from self.hand_over()
        self.end_job()
        yield from self.hand_over()

    def hand_over(self) -> list[Record]:
        """The steps that have ended since the last call."""
        finished, self._finished = self._finished, []
        return finished

    @classmethod
    def _rules(cls) -> list[Any]:
        return [method for method in vars(cls).values() if hasattr(method, "pattern")]

    def _filled_lines(self, stream: TextIO) -> Iterator[str]:
        for line in stream:
            if text := line.strip():
                # A killed job may be followed by the next in the middle of a line.
                if self._opening and (opening := self._opening.search(text)):
                    text = text[opening.start() :]
                self._line_is_whole = line[-1] == "\n"
                yield text
                while self._unread:
                    text, self._unread = self._unread, None
                    yield text

    def rows(self, pattern: str, heading: int = HEADING_LINES) -> list[tuple[str, ...]]:
        """The groups of `pattern` in the next run of lines that it matches in full."""
        row, rows = _compiled(pattern), list[tuple[str, ...]]()
        for text in self._lines:
            line = row.fullmatch(text)
            if line and (
                self._line_is_whole or (rows and _digits(line.groups()) == _digits(rows[0]))
            ):
                rows.append(line.groups())
            elif rows or heading == 0 or (self._opening and self._opening.match(text)):
                self._unread = text
                break
            else:
                heading -= 1
        return rows

    def table(self, pattern: str, count: int | None = None) -> list[tuple[str, ...]]:
        """Like `rows`, for a table without which the step is unfinished."""
        rows = self.rows(pattern)
        if not rows or len(rows) != (count or len(rows)):
            raise CutOff
        return rows

    def atom_table(self, pattern: str) -> list[tuple[str, ...]]:
        """A table with one row for each atom."""
        rows = self.table(pattern, None if self.numbers is None else len(self.numbers))
        *digits, last = map(_digits, rows)
        if len(digits) > 1 and last < min(digits) == max(digits):  # cut, then appended to
            raise CutOff
        return rows

    def read_cell(self, pattern: str, unit: float) -> None:
        """If its table is damaged, the last cell must not pass for this one."""
        self.cell, self.pbc = None, np.ones(3, dtype=bool) if self.pbc is None else self.pbc
        self.cell = unit * vectors(self.table(pattern, 3))

    def end_step(self) -> None:
        """Pair the step with the present structure, if it holds anything."""
        if self.step.has_begun:
            self._finished.append(self.record())
        self.step = Step()

    def move_atoms(self) -> None:
        """End the step. Until positions are printed again, no label has any."""
        self.end_step()
        self.positions = None

    def end_job(self, is_complete: bool = False) -> None:
        """The last step of a killed job may yet have had corrections coming to its energy."""
        step = self.step
        if step.has_begun and not is_complete and (step.energy is None or step.forces is None):
            step.flaw = step.flaw or Flaw.UNFINISHED
        self.end_step()
        self.start_job()

    def record(self) -> Record:
        step, positions = self.step, self.positions
        if self.numbers is None or (self.cell is None and self.pbc is not None):
            positions = None
        if positions is not None and self.is_fractional:
            positions = None if self.cell is None else positions @ self.cell
        flaw = step.flaw or (Flaw.UNPLACED if positions is None else None)
        values = {
            "free_energy": step.energy,
            "energy": step.extrapolated_energy or step.energy,
            "stress": step.stress,
            "step": step.index,
        }
        info = {key: value for key, value in values.items() if value is not None}
        arrays = {} if step.forces is None else {"forces": step.forces}
        structure = self.numbers, positions, self.cell, self.pbc
        return Record(*structure, info, arrays, Units(), fixed=step.fixed, flaw=flaw)

    def set_converged(self, converged: bool) -> None:
        if self.step.flaw in (None, Flaw.UNCONVERGED):
            self.step.flaw = None if converged else Flaw.UNCONVERGED


def _digits(row: tuple[str, ...]) -> int:
    """The decimals of a row's last number, which tell whether it is printed in full."""
    return len((row[-1] or "").partition(".")[2])
