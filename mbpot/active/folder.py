"""The folder of a learning run, which is all of its memory. docs/active-learning.md has its format.

Each file appears whole or not at all, and a request exists only once run.json counts it.
So a kill at any moment leaves a folder from which the run goes on.
"""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from ase import Atoms
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from mbpot.active.structures import frame_of, is_same, read_request, write_request
from mbpot.data.convert import write_frames
from mbpot.data.frame import Frame
from mbpot.data.read import file_of, iter_frames
from mbpot.errors import InputError
from mbpot.files import write_atomically

VERSION = 2


@dataclass(frozen=True)
class Round:
    """One fit and the dynamics that tried it."""

    labels: int  # that the model was fitted to
    time: float  # ps of the schedule that passed before the grade was first exceeded
    grade: float  # the highest met
    requests: NonNegativeInt  # the frames that it asked for


@dataclass(frozen=True)
class _Header:
    format: int


@dataclass(frozen=True)
class State(_Header):
    rounds: list[Round] = field(default_factory=list)
    oracle: str = ""  # the calculator last used
    electrons: str = ""  # the moments and charges of the structure last used, in words
    passed: str = ""  # a digest of the structure, settings and labels with which the run passed
    # Up to format 1 every label had the cell of the start, and the oracle's k-points were for that.
    start_only: bool = False
    task: str = ""  # of a distillation: a digest of what its labels are for


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.model = path, path / "model.mbsg"
        self.state = State(VERSION)
        if not (file := path / "run.json").exists():
            self.update()
        try:
            version = TypeAdapter(_Header).validate_json(file.read_bytes()).format
            if not 1 <= version <= VERSION:
                raise InputError(f"{file} has format {version}, not {VERSION}: upgrade mbpot")
            self.state = TypeAdapter(State).validate_json(file.read_bytes())
        except ValidationError as error:
            raise InputError(f"{file} is damaged: {error.errors()[0]['msg']}") from None
        if version == 1:
            self.state = replace(self.state, format=VERSION, start_only=True)
        for name in ("requests", "labels", "failures"):
            (path / name).mkdir(exist_ok=True)

    def update(self, **changes: object) -> None:
        self.state = replace(self.state, **changes)  # type: ignore[arg-type]
        text = TypeAdapter(State).dump_json(self.state, indent=1).decode()
        write_atomically(self.path / "run.json", text + "\n")

    @property
    def requested(self) -> int:
        return sum(past.requests for past in self.state.rounds)

    def file(self, kind: str, number: int) -> Path:
        return self.path / kind / f"{number:05d}.{'txt' if kind == 'failures' else 'extxyz'}"

    def job(self, number: int) -> Path:
        """Where a DFT code keeps the files of this request."""
        return self.path.absolute() / "jobs" / f"{number:05d}"

    def _numbers(self, kind: str) -> set[int]:
        return {k for k in range(1, self.requested + 1) if self.file(kind, k).exists()}

    def answered(self) -> set[int]:
        return self._numbers("labels") - self._numbers("requests")

    def failed(self) -> list[int]:
        return sorted(self._numbers("failures") - self.answered())

    def pending(self) -> list[int]:
        return sorted(self._numbers("requests") - self._numbers("failures"))

    def structure(self, number: int) -> Atoms:
        return read_request(self.file("requests", number))

    def labels(self) -> list[Frame]:
        """Also those in any other file that the user has put among them."""
        files = sorted(p for p in (self.path / "labels").iterdir() if p.name[0] != ".")
        return list(iter_frames(files)) if files else []

    def ask(self, structures: Sequence[Atoms], outcome: Round) -> None:
        for number, atoms in enumerate(structures, self.requested + 1):
            _set_aside(self.file("failures", number))
            write_request(atoms, self.file("requests", number))
        self.update(rounds=[*self.state.rounds, outcome], passed="")
        self.tidy()

    def save_label(self, number: int, frame: Frame) -> None:
        _set_aside(self.file("labels", number))
        write_frames([frame], self.file("labels", number))
        self.file("requests", number).unlink(missing_ok=True)

    def save_failure(self, number: int, cause: str) -> None:
        """The structure moves next to its cause, so that requests/ holds only what is to do."""
        _set_aside(self.file("labels", number))
        write_atomically(self.file("failures", number), cause + "\n")
        self.file("requests", number).replace(self.failed_structure(number))

    def failed_structure(self, number: int) -> Path:
        return self.file("failures", number).with_suffix(".extxyz")

    def tidy(self) -> None:
        """Finish what a kill, a user's note of a failure or a user's labels left half done."""
        for number in self._numbers("failures") & self._numbers("requests"):
            self.file("requests", number).replace(self.failed_structure(number))
        self._settle_requests()
        pending = {self.file("requests", number) for number in self.pending()}
        for file in set(self.path.glob("requests/" + "[0-9]" * 5 + ".extxyz")) - pending:
            file.unlink()

    def _settle_requests(self) -> None:
        """A label answers the request that has its geometry. Its file's name proves nothing."""
        requests = {number: self.file("requests", number) for number in self.pending()}
        requests |= {number: self.failed_structure(number) for number in self._numbers("failures")}
        requests = {number: file for number, file in requests.items() if file.exists()}
        labels = self.labels() if requests else []
        labels = [f for f in labels if f.energy is not None and f.forces is not None]
        for number, request in requests.items():
            asked, namesake = frame_of(read_request(request)), self.file("labels", number)
            files = {Path(file_of(label)).name for label in labels if is_same(asked, label)}
            if namesake.name not in files:
                _set_aside(namesake)
            if files:
                self.file("requests", number).unlink(missing_ok=True)


def _set_aside(file: Path) -> None:
    """Free a name that the run needs, if the user has put a file there."""
    if file.exists():
        names = (file.with_stem(f"{file.stem}-by-hand-{k}") for k in count(1))
        file.rename(next(name for name in names if not name.exists()))


@contextmanager
def opened(path: Path) -> Iterator[Folder]:
    """A new or an existing run, which no other process may open meanwhile."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not (path / "run.json").exists() and any(p.name[0] != "." for p in path.iterdir()):
            raise InputError(f"{path} is neither empty nor a learning run: choose another folder")
        lock = (path / ".lock").open("w")
    except OSError as error:
        raise InputError(f"cannot use {path} as a folder: {error.strerror}") from None
    with lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise InputError(f"cannot lock {path}: is another run using it? ({error})") from None
        folder = Folder(path)
        folder.tidy()
        yield folder
