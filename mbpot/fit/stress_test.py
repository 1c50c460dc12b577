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

from mbpot.basis.radial import Core
from mbpot.engine.threads import in_parallel
from mbpot.fit import probes, ranks
from mbpot.fit.problem import Problem
from mbpot.fit.starts import Start, starts_of
from mbpot.fit.survey import Survey
from mbpot.model.model import Model

# (kT in eV, volume): beyond 8000 K and 70%, so that a short run finds what a long one would.
CONDENSED = ((1.2, 1.0), (0.6, 0.8), (0.2, 0.62), (1.2, 0.62))
MOLECULAR = ((0.12, 1.0),)
STEPS, EVERY = 240, 40
SCALES = np.linspace(0.94, 0.5, 45)  # of lengths, in the compression scans
APPROACH = np.linspace(1, 0.7, 25)  # the same for dimers and triangles, from the data's edge


class Run(NamedTuple):
    start: Start
    kT: float
    volume: float

    def __str__(self) -> str:
        return f"dynamics at {round(self.kT * 11604, -2):.0f} K and {self.volume:.0%} volume"


class Walk(NamedTuple):
    run: Run
    snapshots: list[Atoms]
    floor: float  # eV/atom: the start's energy plus kT, which is less than heat would add
    has_failed: bool


class StressTest:
    def __init__(self, problem: Problem, survey: Survey, core: Core) -> None:
        self.starts = starts_of(problem)
        self.runs = [
            Run(start, *condition)
            for start in self.starts
            for condition in (CONDENSED if start.atoms.pbc.all() else MOLECULAR)
        ]
        edge, numbers = np.minimum(survey.shortest, core.outer), problem.numbers
        pairs = combinations_with_replacement(range(len(numbers)), 2)
        crystals = [atoms for atoms, _ in self.starts if atoms.pbc.all()]
        self.scans = [
            *(probes.dimers(numbers[i], numbers[j], edge[i, j] * APPROACH) for i, j in pairs),
            *(probes.triangles(z, edge[i, i] * APPROACH) for i, z in enumerate(numbers)),
            *([probes.scaled(atoms, s) for s in SCALES] for atoms in crystals),
        ]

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


def _walk(model: Model, guide: Model, run: Run, seed: int, steps: int) -> Walk:
    start, snapshots = probes.energies(model, [run.start.atoms])[0], []
    own, rough = (probes.bare_calculator(replace(m, wall=None)) for m in (model, guide))
    first = probes.scaled(run.start.atoms, run.volume ** (1 / 3))
    for step, (atoms, energy) in enumerate(
        islice(probes.hot_walk(model, first, run.kT, seed), steps), 1
    ):
        has_fallen = energy < start - run.start.slack
        if has_fallen or step % EVERY == 0:
            snapshots.append(atoms.copy())
            forces = rough.get_forces(atoms)
            if (
                has_fallen
                or abs(own.get_forces(atoms) - forces).max() > 15 + 1.5 * abs(forces).max()
            ):
                return Walk(run, snapshots, start + run.kT, True)
    return Walk(run, snapshots, start + run.kT, False)


def _describe(scan: list[Atoms], top: int) -> str:
    if scan[top].pbc.all():
        return f"compression below {SCALES[top] ** 3:.0%} volume"
    kind = "dimer" if len(scan[top]) == 2 else "triangle"
    return f"the {'-'.join(scan[top].symbols)} {kind} below {scan[top].get_distance(0, 1):.2f} Å"
