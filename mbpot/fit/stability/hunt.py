"""The stability test: heat and relax structures with a model, and see if any falls below the hull.

The trainer, `mbpot validate` and the benchmarks all test with this.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mbpot import ranks
from mbpot.arrays import Floats
from mbpot.basis.radial import Core
from mbpot.data.frame import Frame
from mbpot.engine.threads import in_parallel
from mbpot.fit.problem.survey import Survey
from mbpot.fit.stability import structures
from mbpot.fit.stability.dynamics import quench
from mbpot.fit.stability.hull import Hull
from mbpot.model.model import Model
from mbpot.scoring.counts import atom_counts, composition, energies_of

HOLE = 0.2  # eV/atom below the hull: more than a ground state that the data has missed
GUESSED = 1.0  # eV/atom further, where the hull is a guess
NEAR_MISS = 0.5  # of the depth of a hole
DEEP = 10  # times as far below, a structure has shown enough
COOLEST, HOTTEST = 0.02, 1.2  # kT in binding energies, short of melting; in eV, beyond 8000 K
HOTTEST_MOLECULE = 0.25  # eV: 2900 K, where the first bonds break
CONTACT = 1.15  # times the distance where the core begins, for atoms that form no bond
BATCH = 600  # atoms that move as one system, whatever the number of threads
SMALL, LARGE = 0.5, 0.25  # of them are in random structures, and the rest in the data's


class Path(NamedTuple):
    frames: Sequence[Frame]  # with the model's energies
    heights: Floats  # eV/atom above the hull
    depth: float  # of its lowest point below the hull, over what is allowed there

    @property
    def is_hole(self) -> bool:
        return self.depth > 1


def holes_among(paths: Iterable[Path]) -> list[Path]:
    """The deepest first."""
    return sorted((path for path in paths if path.is_hole), key=lambda path: -path.depth)


class Terrain(NamedTuple):
    """Where to look for holes, and what counts as one."""

    survey: Survey
    core: Core
    hull: Hull

    @property
    def contacts(self) -> Floats:
        return np.maximum(self.survey.bonds, CONTACT * self.core.outer)

    def random_structures(
        self, atoms: float, rng: Generator, kinds: Sequence[structures.Kind] = structures.KINDS
    ) -> list[Frame]:
        """Atoms in any arrangement. Molecules are only shaken: their data says nothing of other
        compounds, and a basis that could describe those too would lose its accuracy."""
        survey, contacts, frames = self.survey, self.contacts, []
        numbers, counts = np.array(survey.numbers), composition(survey.sample, survey.numbers)
        while atoms > 0:
            k = int(rng.integers(len(counts)))
            frames.append(
                structures.shaken(survey.sample[k], survey.spacing, rng)
                if survey.is_molecular
                else structures.random_structure(numbers, contacts, counts[k], rng, kinds)
            )
            atoms -= len(frames[-1])
        return frames

    def starts(self, rng: Generator) -> tuple[list[Frame], Floats]:
        """A batch of random structures, a third of them hot, and of the data's; and their kT."""
        sample, are_molecules = self.survey.sample, self.survey.is_molecular
        atoms = 0 if are_molecules else BATCH
        frames = self.random_structures(SMALL * atoms, rng)
        frames += self.random_structures(LARGE * atoms, rng, structures.LARGE_KINDS)
        cold = np.flatnonzero(rng.random(len(frames)) > 1 / 3)
        chances = 1 / np.maximum(atom_counts(sample), structures.HOT_ATOMS)
        while sum(map(len, frames)) < BATCH:
            frame = sample[rng.choice(len(sample), p=chances / chances.sum())]
            frames.append(structures.disturbed(frame, are_molecules, rng))
        hottest = HOTTEST_MOLECULE if are_molecules else HOTTEST
        kT = hottest * (COOLEST * self.survey.binding / hottest) ** rng.random(len(frames))
        kT[cold] = 0
        return frames, kT

    def follow(
        self, model: Model, starts: Sequence[Frame], kT: Floats, rng: Generator
    ) -> list[Path]:
        """Heat and relax these structures."""
        (floors, guessed), survey = self.hull(starts), self.survey
        allowed = min(HOLE, survey.binding / 4) + GUESSED * guessed  # argon is bound by less
        visited: list[list[Frame]] = [[] for _ in starts]
        limits = floors - DEEP * allowed
        for k, frame in quench(model, starts, kT, floors, limits, survey.stiffness, rng):
            visited[k].append(frame)
        heights = [energies_of(frames) - floors[k] for k, frames in enumerate(visited)]
        return [Path(visited[k], h, float(-h.min() / allowed[k])) for k, h in enumerate(heights)]

    def hunt(self, model: Model, batches: int, seed: int) -> list[Path]:
        def paths(batch: int) -> list[Path]:
            rng = np.random.default_rng([seed, batch])
            return self.follow(model, *self.starts(rng), rng)

        return ranks.agreed(list(chain(*in_parallel(paths, range(batches)))))
