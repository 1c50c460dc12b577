"""Answering a run's requests: with a calculator, or with results from elsewhere."""

from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import closing
from dataclasses import replace
from functools import partial

from ase.calculators.calculator import BaseCalculator

from mbpot.active.folder import Folder
from mbpot.active.oracle import labelled, labelled_apart, oracle_of
from mbpot.active.structures import frame_of, is_same
from mbpot.data.frame import Frame
from mbpot.data.options import ReadOptions
from mbpot.data.read import Paths, Say, read_frames
from mbpot.data.sources import find_sources
from mbpot.errors import InputError
from mbpot.fit.progress import SILENT
from mbpot.scoring.baseline import NamedCalculator

# After so many failures the calculator is at fault, not the structures.
FIRST_FAILURES, FAILURES_IN_A_ROW = 2, 4


def compute_pending(
    folder: Folder,
    oracle: BaseCalculator | NamedCalculator,
    say: Say,
    executor: Executor | None = None,
    advance: Callable[[float], None] = SILENT.advance,
) -> None:
    """Failures before the run's first label are recorded only once the calculator has worked."""
    causes: dict[int, str] = {}
    pending, has_worked = folder.pending(), bool(folder.answered())
    with closing(_calculations(folder, oracle, executor)) as calculations:
        for done, (number, result) in enumerate(calculations, 1):
            try:
                frame = result()
            except BrokenExecutor as error:  # which says nothing about this structure
                raise InputError(f"the workers are lost: run this again ({error})") from None
            except Exception as error:  # not an interrupt, which leaves the request open
                causes[number] = f"{type(error).__name__}: {error}"
            else:
                folder.save_label(number, frame)
                has_worked = True
                if frame.stress is None and frame.pbc.all() and number == pending[0]:
                    say("the oracle gives no stress: the fit has energies and forces only")
            advance(done / len(pending))
            # Side by side, failures come first since they are quick. They prove nothing until
            # the others have ended, whose labels would otherwise be lost.
            if executor and done < len(pending):
                continue
            if has_worked:
                _record_failures(folder, causes, say)
            elif len(causes) == FIRST_FAILURES or done == len(pending):
                raise InputError(
                    f"the oracle has given no label, and failed with {causes[number]}. Mend it "
                    "and run the same command again: the requests stay open. To skip this "
                    f"structure instead, create {folder.file('failures', number)}"
                )


def _calculations(
    folder: Folder, oracle: BaseCalculator | NamedCalculator, executor: Executor | None
) -> Generator[tuple[int, Callable[[], Frame]]]:
    """Each open request's number, and a function that gives its label or raises its failure."""
    structures = {number: folder.structure(number) for number in folder.pending()}
    if executor is None:
        calculator = oracle_of(oracle) if isinstance(oracle, NamedCalculator) else oracle
        yield from ((k, partial(labelled, atoms, calculator)) for k, atoms in structures.items())
        return
    futures = {
        executor.submit(labelled_apart, atoms, oracle, folder.job(number)): number
        for number, atoms in structures.items()
    }
    try:
        yield from ((futures[future], future.result) for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def _record_failures(folder: Folder, causes: dict[int, str], say: Say) -> None:
    for number in sorted(causes):
        folder.save_failure(number, cause := causes.pop(number))
        say(f"frame {number} failed, and is skipped: {cause[:200]}")
        if set(range(number + 1 - FAILURES_IN_A_ROW, number + 1)) <= set(folder.failed()):
            raise InputError(
                f"the oracle failed {FAILURES_IN_A_ROW} times in a row, last with {cause}. "
                "Mend it and run the same command again"
            )


def take_results(folder: Folder, results: Paths, options: ReadOptions, say: Say) -> None:
    """Match results to requests by their geometry, whatever the files are called."""
    waiting, taken = {number: frame_of(folder.structure(number)) for number in folder.pending()}, 0
    for source in [source for path in results for source in find_sources(path, options, True)[0]]:
        try:
            frames = read_frames([source.path], options)
        except InputError as error:  # one crashed job must not hold up the others
            say(f"warning: {error}")
            continue
        for frame in frames:
            number = next((k for k, asked in waiting.items() if is_same(asked, frame)), None)
            if number is not None and (frame.energy is None or frame.forces is None):
                say(f"warning: {frame.source} lacks the energy or the forces")
            elif number is not None:
                asked = waiting.pop(number)
                label = replace(frame, group=asked.group, label_weights=asked.label_weights)
                folder.save_label(number, label)
                taken += 1
    say(f"{taken} result(s) match an open request")
