"""The trainer's stress test: scans that must rise, and hot runs that must not fall.

A run has found a hole if it falls below the structure it started from, or if its forces have
nothing to do with those of the guide, a model so plain that it is rough but sane everywhere.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, islice
from typing import NamedTuple

import numpy as np
from ase import Atoms

from mbpot import ranks
from mbpot.basis.radial import Core
from mbpot.engine.threads import in_parallel
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.survey import Survey
from mbpot.fit.stability import probes
from mbpot.fit.stability.starts import Start, starts_of
from mbpot.model.model import Model

# (kT in eV, volume): beyond 8000 K and 70%, so that a short run finds what a long one would.
CONDENSED = ((1.2, 1.0), (0.6, 0.8), (0.2, 0.66), (1.2, 0.62))
MOLECULAR = ((0.08, 1.0), (0.1, 1.0), (0.12, 1.0))
STEPS, EVERY = 240, 40
# A molecule has few atoms to find a hole with, and flies apart within a few steps of it.
MOLECULE_STEPS, MOLECULE_EVERY = 8, 4  # the first is a factor
ATOMS_PER_STEP, LONGEST = 50, 1500  # a larger fit can afford longer runs, which find slower falls
STRAY = 15.0  # eV/Å that a force may always differ from the guide's
COLD = 0.08  # eV/Å; thermal forces are larger, even in soft metals at room temperature
SQUEEZE = 1.5  # eV/atom for each share of the volume
SCALES = np.linspace(0.94, 0.5, 45)  # of lengths, in the compression scans
APPROACH = np.linspace(1, 0.7, 25)  # the same for dimers and triangles, from the data's edge


class Run(NamedTuple):
    start: Start
    kT: float
    volume: float
    margin: float = 0.0  # eV/atom that it must stay above its start, besides what heat adds

    def __str__(self) -> str:
        return f"dynamics at {round(self.kT * 11604, -2):.0f} K and {self.volume:.0%} volume"


class Walk(NamedTuple):
    run: Run
    snapshots: list[Atoms]
    floor: float  # eV/atom: the start's energy plus kT and the margin, less than heat would add
    has_failed: bool


class StressTest:
    def __init__(self, problem: Problem, survey: Survey, core: Core) -> None:
        self.starts = starts_of(problem)
        self.is_cold = is_cold(problem)
        self.steps = int(np.clip(problem.atom_count / ATOMS_PER_STEP, STEPS, LONGEST))
        self.runs = [
            self.run(start, *condition)
            for start in self.starts
            for condition in (CONDENSED if start.atoms.pbc.all() else MOLECULAR)
        ]
        edge, numbers = np.minimum(survey.shortest, core.outer), problem.numbers
        pairs = combinations_with_replacement(range(len(numbers)), 2)
        crystals = [start.atoms for start in self.starts if start.atoms.pbc.all()]
        self.scans = [
            *(probes.dimers(numbers[i], numbers[j], edge[i, j] * APPROACH) for i, j in pairs),
            *(probes.triangles(z, edge[i, i] * APPROACH) for i, z in enumerate(numbers)),
            *([probes.scaled(atoms, s) for s in SCALES] for atoms in crystals),
        ]

    def run(self, start: Start, kT: float, volume: float) -> Run:
        """Cold data says nothing of dense phases, so they are kept well above its crystal."""
        return Run(start, kT, volume, self.is_cold * SQUEEZE * max(0.9 - volume, 0))

    def dips(self, model: Model) -> list[str]:
        """Where a scan's energy falls."""
        steps = in_parallel(lambda scan: np.diff(probes.energies(model, scan)), self.scans)
        return [
            _describe(scan, int(np.argmax(own <= 0)))
            for scan, own in zip(self.scans, steps, strict=True)
            if own.min() <= 0
        ]

    def walks(
        self, model: Model, guide: Model, runs: Sequence[Run], seed: int, steps: int = STEPS
    ) -> list[Walk]:
        return ranks.agreed(in_parallel(lambda run: _walk(model, guide, run, seed, steps), runs))


def is_cold(problem: Problem) -> bool:
    """Whether it is periodic, and nine in ten of its atoms are in frames with hardly any force."""
    frames = [f for f in problem.frames if f.forces is not None and f.pbc.all()]
    hot = sum(len(f) for f in frames if f.forces is not None and f.forces.std() > COLD)
    return hot < 0.1 * sum(map(len, frames)) and 2 * len(frames) > len(problem.frames)


def _walk(model: Model, guide: Model, run: Run, seed: int, steps: int) -> Walk:
    start, snapshots = probes.energies(model, [run.start.reference])[0], []
    own, rough = (probes.bare_calculator(replace(m, wall=None)) for m in (model, guide))
    floor = start + run.kT + run.margin
    first = probes.scaled(run.start.atoms, run.volume ** (1 / 3))
    steps, every = (steps, EVERY) if first.pbc.any() else (MOLECULE_STEPS * steps, MOLECULE_EVERY)
    path = islice(probes.hot_walk(model, first, run.kT, seed), steps)
    for step, (atoms, energy) in enumerate(path, 1):
        # Once it has warmed up, heat holds a run at least kT/2 above the lowest structure.
        has_fallen = energy < start - run.start.slack + (step > EVERY) * (run.kT / 2 + run.margin)
        if has_fallen or step % every == 0:
            snapshots.append(atoms.copy())
            forces = rough.get_forces(atoms)
            stray = abs(own.get_forces(atoms) - forces).max()
            if has_fallen or stray > STRAY + 1.5 * abs(forces).max():
                return Walk(run, snapshots, floor, True)
    return Walk(run, snapshots, floor, False)


def _describe(scan: list[Atoms], top: int) -> str:
    if scan[top].pbc.all():
        return f"compression below {SCALES[top] ** 3:.0%} volume"
    kind = "dimer" if len(scan[top]) == 2 else "triangle"
    return f"the {'-'.join(scan[top].symbols)} {kind} below {scan[top].get_distance(0, 1):.2f} Å"
