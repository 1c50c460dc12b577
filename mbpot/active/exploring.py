"""Running the plans with a model, and choosing which of the structures on the way to label."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from ase import Atoms
from numpy.random import Generator

from mbpot.active.candidates import is_crushed
from mbpot.active.choice import Selection
from mbpot.active.dynamics import dynamics
from mbpot.active.plan import Plan, Run
from mbpot.active.selection import select_frames
from mbpot.active.structures import frame_of, is_same, request_for
from mbpot.calculator import MBSGCalculator
from mbpot.data.frame import Frame
from mbpot.data.geometry import evenly_spaced
from mbpot.fit.progress import SILENT, Progress
from mbpot.model.model import Model

LOST = 30  # times the threshold: from there on a trajectory says nothing about the material
CANDIDATES_PER_LABEL = 15
SAME_MINIMUM = 0.06  # Å: so small a shift from a labelled minimum changes no energy


class Snapshot(NamedTuple):
    atoms: Atoms  # as a request
    grade: float
    share: float  # of the labels


class Exploration(NamedTuple):
    runs: list[Run]
    snapshots: list[Snapshot]  # one for each stride
    time: float  # ps, of each run up to its first grade above the threshold
    threshold: float

    @property
    def grade(self) -> float:
        return max(snapshot.grade for snapshot in self.snapshots)

    @property
    def duration(self) -> float:
        return sum(stage.time for run in self.runs for stage in run.schedule)

    @property
    def extrapolating(self) -> list[Atoms]:
        return [own.atoms for own in self.snapshots if own.grade > self.threshold]


def explore(
    model: Model,
    plans: Sequence[Plan],
    rng: Generator,
    enough: float = np.inf,
    progress: Progress = SILENT,
) -> Exploration:
    """Each run goes on until it ends, `enough` of its frames extrapolate, or one does so wildly."""
    calculator, learning = MBSGCalculator(model), plans[0].learning
    runs: list[Run] = []
    for plan in plans:
        # The user's schedule starts from the user's cell.
        runs += (plan if learning.schedule else plan.settled(calculator)).runs(calculator, rng)
    snapshots, passed = list[Snapshot](), 0.0
    for done, run in enumerate(runs, 1):
        atoms, states, above, held = run.atoms.copy(), [], 0, 0.0
        atoms.calc = calculator
        strides = dynamics(atoms, run.schedule, rng, learning.timestep, run.largest_volume)
        for stage, time in strides:
            grade = float(np.max(calculator.get_property("gamma", atoms)))
            states.append((state := request_for(atoms, run.group or f"stage {stage}"), grade))
            state.wrap()
            above += grade > learning.threshold
            held = held if above else time
            if above >= enough or grade > LOST * learning.threshold:
                break
        snapshots += [Snapshot(*state, run.share / len(states)) for state in states]
        passed += held
        progress.advance(done / len(runs))
    return Exploration(runs, snapshots, passed, learning.threshold)


def most_informative(
    candidates: Sequence[Atoms], model: Model, count: int, known: Sequence[Frame]
) -> list[Atoms]:
    """Not tempered, since stability is in the extremes."""
    if not (count and (candidates := evenly_spaced(candidates, CANDIDATES_PER_LABEL * count))):
        return []
    pool = [Frame.of(atoms, source=str(k)) for k, atoms in enumerate(candidates)]
    picks = select_frames(pool, model, Selection(count, tempered=False), known)
    return [candidates[int(pick.frame.source)] for pick in picks]


def typical(snapshots: Sequence[Snapshot], count: int, rng: Generator) -> list[Atoms]:
    """Evenly spaced along the runs, each of which gets its share. Accuracy is in these."""
    edges = np.cumsum([snapshot.share for snapshot in snapshots])
    places = np.searchsorted(edges, edges[-1] * (np.arange(count) + rng.random()) / max(count, 1))
    chosen = [snapshots[k].atoms for k in np.unique(places)]
    return [atoms for atoms in chosen if not is_crushed(Frame.of(atoms))]


def mixed(
    tried: Exploration,
    model: Model,
    count: int,
    known: Sequence[Frame],
    rng: Generator,
    extreme: float = 1 / 3,
) -> list[Atoms]:
    """`count` structures: up to the share `extreme` that extrapolate, and typical ones."""
    extremes = most_informative(tried.extrapolating, model, ceil(extreme * count), known)
    rest = [own for own in tried.snapshots if not any(own.atoms is pick for pick in extremes)]
    return extremes + (typical(rest, count - len(extremes), rng) if rest else [])


def new_minima(
    model: Model, plans: Sequence[Plan], known: Sequence[Frame], rng: Generator
) -> list[Atoms]:
    """Those of the plans' minima that are not yet labelled."""
    calculator, minima = MBSGCalculator(model), []
    for plan in plans:
        for atoms in plan.settled(calculator).minima(calculator, rng):
            frame = frame_of(atoms)
            alike = (other for other in known if other.group == frame.group)
            if not is_crushed(frame) and not any(is_same(frame, f, SAME_MINIMUM) for f in alike):
                minima.append(atoms)
    return minima
