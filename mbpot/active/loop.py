"""The learning loop: fit, run the schedule, label what extrapolates, and again."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator

from mbpot import ranks
from mbpot.active.choice import Selection
from mbpot.active.exploring import distortions, explore
from mbpot.active.folder import Folder, Round, opened
from mbpot.active.labelling import compute_pending, take_results
from mbpot.active.selection import select_frames
from mbpot.active.settings import Learning, as_values, learning_from
from mbpot.active.starter import starter_basis
from mbpot.active.structures import (
    electrons_of,
    frame_of,
    request_for,
    setup_of,
    start_from,
    write_request,
)
from mbpot.data.frame import Frame
from mbpot.data.identity import data_hash
from mbpot.data.read import Paths, Say, iter_frames, silent
from mbpot.errors import InputError, UnstableWarning
from mbpot.fit.fitting import DEFAULTS, fit_model
from mbpot.model.file import save_model
from mbpot.model.model import Model
from mbpot.scoring.baseline import calculator_of

FIRST_LABELS, FEWEST_LABELS = 8, 4  # distortions asked for at first, and needed for a fit
FUNCTIONS_PER_ELEMENT = 100
MAX_ATOMS = 5000


class Outcome(NamedTuple):
    status: Literal["passed", "waiting", "out of labels"]
    labels: int
    failures: int
    requests: list[Path]  # the structures that it waits for
    model: Path  # the last one fitted; missing until the first labels are in


def learn(
    structure: Atoms | str | Path,
    folder: str | Path,
    learning: Learning,
    oracle: BaseCalculator | None = None,
    results: Paths = (),
    skip_missing: bool = False,
    say: Say = silent,
) -> Outcome:
    """Start the run in `folder`, or go on with it.

    With neither `oracle` nor `learning.oracle` it stops whenever it needs labels, and takes them
    from `results` on a later call. `skip_missing` records the requests still open as failed.
    """
    ranks.require_one_process("the learning loop")
    learning = learning_from(as_values(learning))
    start = _start(structure, learning)
    if oracle is None and learning.oracle:
        oracle = calculator_of(learning.oracle)
    with opened(Path(folder)) as run:
        if oracle is not None:
            _note_oracle(run, oracle)
        _note_electrons(run, start, say)
        if results:
            take_results(run, results, learning.fit.data, say)
        for number in run.pending() if skip_missing else ():
            run.save_failure(number, "no result was given")
        status = None
        while status is None:
            if oracle is not None:
                compute_pending(run, oracle, say)
            status = "waiting" if run.pending() else _round(run, start, learning, say)
        requests = [run.file("requests", number) for number in run.pending()]
        return Outcome(status, len(run.labels()), len(run.failed()), requests, run.model)


def _start(structure: Atoms | str | Path, learning: Learning) -> Atoms:
    start = start_from(structure, learning.fit.data)
    if not 2 <= len(start) <= MAX_ATOMS:
        raise InputError(
            f"every label has the {len(start)} atom(s) of the start: give 2 to {MAX_ATOMS}, "
            "such as a supercell of 30 to 100"
        )
    if not start.pbc.all() and learning.has_pressure:
        raise InputError("a pressure needs a structure that is periodic in all three directions")
    return start


def _note_oracle(run: Folder, oracle: BaseCalculator) -> None:
    name = type(oracle).__name__
    if run.state.oracle not in ("", name) and run.labels():
        raise InputError(
            f"{run.path} has labels from {run.state.oracle}, which {name}'s would not match: "
            "choose another folder"
        )
    run.update(oracle=name)


def _note_electrons(run: Folder, start: Atoms, say: Say) -> None:
    """After a change of the start's moments or charges, open requests get the new ones."""
    before, now = run.state.electrons, electrons_of(start)
    if before == now:
        return
    if answered := run.answered():
        say(
            f"warning: the {len(answered)} label(s) so far were asked for with "
            f"{before or 'no moments or charges'}, and the structure now has {now or 'none'}. If "
            "that is another electronic state, they do not match: start in another folder"
        )
    for number in run.pending():
        if np.array_equal((asked := run.structure(number)).numbers, start.numbers):
            write_request(request_for(frame_of(asked), start), run.file("requests", number))
    run.update(electrons=now)


def _round(
    run: Folder, start: Atoms, learning: Learning, say: Say
) -> Literal["passed", "out of labels"] | None:
    """Fit and explore. Returns None if that has led to new requests."""
    frames, number = run.labels(), len(run.state.rounds)
    rng = np.random.default_rng([learning.seed, number])
    room = learning.max_labels - run.requested
    elements = {z for frame in frames for z in frame.numbers.tolist()}
    if len(frames) < FEWEST_LABELS or not elements.issuperset(start.numbers.tolist()):
        if room <= 0:
            return "out of labels"
        first = distortions(start, min(FIRST_LABELS, room), learning, rng)
        run.ask([request_for(f, start) for f in first], Round(len(frames), 0.0, 0.0, len(first)))
        return None

    # Only the fit's settings that differ from the defaults count, since a release may add more.
    changed = {k: v for k, v in vars(learning.fit).items() if v != getattr(DEFAULTS, k)}
    question = (
        data_hash([Frame.of(start), *frames]) + setup_of(start),
        vars(learning) | {"oracle": None, "max_labels": 0, "fit": changed},
    )
    digest = hashlib.sha256(repr(question).encode()).hexdigest()
    if run.state.passed == digest and run.model.exists():
        return "passed"
    model = _fit(frames, learning, len(elements))
    save_model(model, run.model)
    tried = explore(model, start, learning, rng)
    outcome = Round(len(frames), round(tried.time, 3), round(tried.grade, 3), 0)
    say(
        f"round {number}: {len(frames)} labels hold for {tried.time:.1f} of "
        f"{sum(stage.time for stage in learning.schedule):.1f} ps, highest grade {tried.grade:.1f}"
    )
    if not tried.candidates:
        run.update(rounds=[*run.state.rounds, outcome], passed=digest)
        return "passed"
    if room <= 0:
        return "out of labels"
    # What has failed counts as known, so that its like is not asked for again and again.
    failed = [run.failed_structure(k) for k in run.failed()]
    known = [*frames, *(iter_frames(failed, labelled=False) if failed else ())]
    wish = Selection(min(learning.batch, room), tempered=False)  # stability is in the extremes
    picks = select_frames(tried.candidates, model, wish, known)
    if not picks:
        raise InputError("the dynamics broke down at once: check the structure, or lower timestep")
    run.ask(
        [request_for(pick.frame, start) for pick in picks], replace(outcome, requests=len(picks))
    )
    return None


def _fit(frames: Sequence[Frame], learning: Learning, elements: int) -> Model:
    """Without a search unless the user asks for one."""
    settings, basis = learning.fit, None
    if settings.max_cost is None and settings.degree is None:
        size = learning.functions or FUNCTIONS_PER_ELEMENT * elements
        basis = starter_basis(frames, size, settings)
    with warnings.catch_warnings(action="ignore", category=UnstableWarning):  # more labels may come
        return fit_model(frames, settings, basis)
