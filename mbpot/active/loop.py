"""The learning loop: fit, explore, label what extrapolates, and again."""

import hashlib
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator

from mbpot import ranks
from mbpot.active import exploring
from mbpot.active.folder import Folder, Round, opened
from mbpot.active.jobs.array import template_of, write_jobs
from mbpot.active.labelling import compute_pending, take_results
from mbpot.active.oracle import oracle_of
from mbpot.active.plan import Plan, plans_for
from mbpot.active.settings import Learning, as_values, completed, learning_from
from mbpot.active.starter import starter_model
from mbpot.active.structures import (
    RELAXED,
    Structures,
    electrons_of,
    frame_of,
    request_for,
    setup_of,
    starts_from,
    write_request,
)
from mbpot.data.frame import Frame
from mbpot.data.identity import data_hash
from mbpot.data.read import Paths, Say, iter_frames, silent
from mbpot.errors import InputError
from mbpot.fit.fitting import DEFAULTS, fit_model
from mbpot.model.file import save_model
from mbpot.scoring.counts import elements_in

FEWEST_LABELS = 4  # for a fit


class Outcome(NamedTuple):
    status: Literal["passed", "waiting", "out of labels"]
    labels: int
    failures: int
    requests: list[Path]  # the structures that it waits for
    model: Path  # the last one fitted; missing until the first labels are in


def learn(
    structure: Structures,
    folder: str | Path,
    learning: Learning,
    oracle: BaseCalculator | None = None,
    results: Paths = (),
    skip_missing: bool = False,
    say: Say = silent,
    executor: Executor | None = None,
) -> Outcome:
    """Start the run in `folder` from one structure or several, or go on with it.

    With neither `oracle` nor `learning.oracle` it stops whenever it needs labels, and takes them
    from `results` or its jobs on a later call. `skip_missing` records the requests still open as
    failed. An `executor` runs copies of the oracle side by side.
    """
    ranks.require_one_process("the learning loop")
    learning = learning_from(as_values(learning))
    starts = starts_from(structure, learning)
    named = learning.oracle if oracle is None else None
    oracle = oracle_of(named) if named else oracle
    template = learning.jobs and template_of(learning.jobs, starts)
    with opened(Path(folder)) as run, ExitStack() as stack:
        plans = plans_for(starts, completed(learning, run.state.start_only))
        if min(len(plan.bulk) for plan in plans) < 2:
            raise InputError("every label would have one atom: give a supercell")
        if oracle is not None:
            _note_oracle(run, oracle)
        if executor is None and learning.workers > 1:
            spawn = multiprocessing.get_context("spawn")
            executor = stack.enter_context(ProcessPoolExecutor(learning.workers, spawn))
        _note_electrons(run, plans, say)
        finished = [job for job in map(run.job, run.pending()) if template and job.is_dir()]
        if results or finished:
            take_results(run, [*results, *finished], learning.fit.data, say)
        for number in run.pending() if skip_missing else ():
            run.save_failure(number, "no result was given")
        status = None
        while status is None:
            if oracle is not None:
                # A worker makes its own from the name, since not every calculator can be copied.
                compute_pending(run, named if executor and named else oracle, say, executor)
            status = "waiting" if run.pending() else _round(run, plans, say)
        if learning.jobs and template and run.pending():
            say(f"wrote {write_jobs(run, learning.jobs, template, starts[0])}")
        requests = [run.file("requests", number) for number in run.pending()]
        return Outcome(status, len(run.labels()), len(run.failed()), requests, run.model)


def _note_oracle(run: Folder, oracle: BaseCalculator) -> None:
    name = type(oracle).__name__
    if run.state.oracle not in ("", name) and run.labels():
        raise InputError(
            f"{run.path} has labels from {run.state.oracle}, which {name}'s would not match: "
            "choose another folder"
        )
    run.update(oracle=name)


def _note_electrons(run: Folder, plans: Sequence[Plan], say: Say) -> None:
    """After a change of the starts' moments or charges, open requests get the new ones."""
    states = dict.fromkeys(filter(None, (electrons_of(plan.start) for plan in plans)))
    if (before := run.state.electrons) == (now := "; ".join(states)):
        return
    if answered := run.answered():
        say(
            f"warning: the {len(answered)} label(s) so far were asked for with "
            f"{before or 'no moments or charges'}, and the structure now has {now or 'none'}. If "
            "that is another electronic state, they do not match: start in another folder"
        )
    for number in run.pending():
        asked = run.structure(number)
        alike = (plan.bulk for plan in plans if np.array_equal(asked.numbers, plan.bulk.numbers))
        if system := next(alike, None):
            request = request_for(system, frame_of(asked).group)
            request.positions, request.cell = asked.positions, asked.cell
            write_request(request, run.file("requests", number))
        else:
            run.save_failure(number, "it was built with other moments or charges")
    run.update(electrons=now)


def _round(
    run: Folder, plans: Sequence[Plan], say: Say
) -> Literal["passed", "out of labels"] | None:
    """Fit and explore. Returns None if that has led to new requests."""
    learning, frames, number = plans[0].learning, run.labels(), len(run.state.rounds)
    rng = np.random.default_rng([learning.seed, number])
    room, batch = learning.max_labels - run.requested, learning.batch or 0
    known = elements_in(frames) if len(frames) >= FEWEST_LABELS else ()
    if new := [plan for plan in plans if not set(plan.start.numbers.tolist()) <= set(known)]:
        if room <= 0:
            return "out of labels"
        in_turn = zip_longest(*(plan.first_frames(rng) for plan in new))
        first = [atoms for some in in_turn for atoms in some if atoms][:room]
        _ask(run, first, Round(len(frames), 0.0, 0.0, 0), say)
        return None

    if run.state.passed == (digest := _digest(plans, frames)) and run.model.exists():
        return "passed"
    model = starter_model(frames, learning.fit, learning.functions)
    save_model(model, run.model)
    is_wide = any(plan.topics for plan in plans)
    enough = np.inf if is_wide else exploring.CANDIDATES_PER_LABEL * batch
    tried = exploring.explore(model, plans, rng, enough)
    outcome = Round(len(frames), round(tried.time, 3), round(tried.grade, 3), 0)
    say(
        f"round {number}: {len(frames)} labels hold for {tried.time:.1f} of "
        f"{tried.duration:.1f} ps, highest grade {tried.grade:.1f}"
    )
    # What has failed counts as known, so that its like is not asked for again and again.
    failed = [run.failed_structure(k) for k in run.failed()]
    seen = [*frames, *(iter_frames(failed, labelled=False) if failed else ())]
    has_minima = not is_wide or any(frame.group == RELAXED for frame in seen)
    has_passed = has_minima and not tried.extrapolating
    if has_passed or room <= 0:
        if learning.search:
            say(f"searching for the best model of {len(frames)} labels")
            save_model(fit_model(frames, learning.fit), run.model)
        if has_passed:
            run.update(rounds=[*run.state.rounds, outcome], passed=digest)
        return "passed" if has_passed else "out of labels"
    if is_wide:
        minima = []
        if number > 1 or not tried.extrapolating:  # the first model has seen no dynamics
            minima = exploring.new_minima(model, plans, seen, rng)[: max(room // 2, 1)]
        picks = minima + exploring.mixed(tried, model, min(batch, room - len(minima)), seen, rng)
    else:
        picks = exploring.most_informative(tried.extrapolating, model, min(batch, room), seen)
    if not picks:
        raise InputError("the dynamics broke down at once: check the structure, or lower timestep")
    _ask(run, picks, outcome, say)
    return None


def _ask(run: Folder, structures: Sequence[Atoms], outcome: Round, say: Say) -> None:
    sizes = sorted(set(map(len, structures)))
    span = f"{sizes[0]} to {sizes[-1]}" if sizes[1:] else sizes[0]
    say(f"asking for {len(structures)} label(s) of {span} atoms")
    run.ask(structures, replace(outcome, requests=len(structures)))


def _digest(plans: Sequence[Plan], frames: Sequence[Frame]) -> str:
    """Of all that decides whether a run passes.

    A setting that a later release adds counts only if it asks for something new, so that a run
    which has passed stays so.
    """
    learning, plain = plans[0].learning, completed(Learning(), start_only=True)
    changed = {k: v for k, v in vars(learning.fit).items() if v != getattr(DEFAULTS, k)}
    settings = vars(learning) | {"oracle": None, "max_labels": 0, "fit": changed}
    del settings["workers"], settings["jobs"]
    for key in ("explore", "supercell", "search", "temperature", "pressure"):
        if settings[key] == getattr(plain, key):
            del settings[key]
    starts = [plan.start for plan in plans]
    structures = data_hash([*map(Frame.of, starts), *frames]) + "".join(map(setup_of, starts))
    return hashlib.sha256(repr((structures, settings)).encode()).hexdigest()
