"""Answering a run's requests: with a calculator, or with results from elsewhere."""

from dataclasses import replace

from ase.calculators.calculator import BaseCalculator

from mbpot.active.folder import Folder
from mbpot.active.oracle import labelled
from mbpot.active.structures import frame_of, is_same
from mbpot.data.options import ReadOptions
from mbpot.data.read import Paths, Say, read_frames
from mbpot.data.sources import find_sources
from mbpot.errors import InputError

# After so many failures the calculator is at fault, not the structures.
FIRST_FAILURES, FAILURES_IN_A_ROW = 2, 4


def compute_pending(folder: Folder, calculator: BaseCalculator, say: Say) -> None:
    """Failures before the run's first label are recorded only once the calculator has worked."""
    causes: dict[int, str] = {}
    pending = folder.pending()
    for number in pending:
        structure = folder.structure(number)
        try:
            frame = labelled(structure, calculator)
        except Exception as error:  # not an interrupt, which leaves the request open
            causes[number] = f"{type(error).__name__}: {error}"
        else:
            folder.save_label(number, frame)
            if frame.stress is None and frame.pbc.all() and number == pending[0]:
                say("the oracle gives no stress: the fit has energies and forces only")
        if folder.answered():
            _record_failures(folder, causes, say)
        elif len(causes) == FIRST_FAILURES or number == pending[-1]:
            raise InputError(
                f"the oracle has given no label, and failed with {causes[number]}. Mend it and run "
                "the same command again: the requests stay open. To skip this structure instead, "
                f"create {folder.file('failures', number)}"
            )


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
                folder.save_label(number, replace(frame, group=waiting.pop(number).group))
                taken += 1
    say(f"{taken} result(s) match an open request")
