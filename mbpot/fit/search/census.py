"""Which bodies of the `distances` descriptor the data holds, and how many for each atom."""

from itertools import compress

import numpy as np

from mbpot.basis import trees
from mbpot.basis.basis import Basis
from mbpot.basis.distances import DistanceFunction, bodies_of
from mbpot.engine.design import Design, batches, system_of_frames
from mbpot.engine.finder import KIND, find_bodies
from mbpot.errors import InputError
from mbpot.fit.problem.survey import Survey
from mbpot.model.bodies import plan_bodies

COUNTED = 3e6  # bodies; the sample ends with the batch that passes this
ENOUGH, ENOUGH_PER_ATOM = 3.0, 0.01  # Σ Π f_cut over the sample; either will do
MAX_PER_ATOM = 3e5
MAX_KINDS = 20_000  # assignments of elements to one shape


class Census:
    def __init__(self, space: Basis, survey: Survey) -> None:
        self.space, self.survey = space, survey
        self._counts: dict[tuple[int, int], dict[DistanceFunction, float]] = {}
        self._rare: set[DistanceFunction] = set()

    def estimate(self, shape: int, shell: int) -> float:
        """About how many bodies an atom has, without counting them."""
        bonds = self.survey.neighbours(self.space.shells[shell].cutoff)
        return bonds ** len(trees.PARENTS[shape]) / len(trees.automorphisms(shape))

    def bodies(self, shape: int, shell: int) -> dict[DistanceFunction, float]:
        """The kinds in a sample of the frames, and how often an engine meets each per atom."""
        if (shape, shell) not in self._counts:
            self._counts[shape, shell] = self._count(shape, shell)
        return self._counts[shape, shell]

    def common_bodies(self, shape: int, shell: int) -> list[DistanceFunction]:
        """Without the kinds that the data only grazes, in a few frames or at the cutoff.

        Scaled to unit length, their columns would escape the penalty, and fit those frames with
        coefficients that are huge wherever such a body is met in earnest.
        """
        return [body for body in self.bodies(shape, shell) if body not in self._rare]

    def _count(self, shape: int, shell: int) -> dict[DistanceFunction, float]:
        elements, cutoff = len(self.space.numbers), self.space.shells[shell].cutoff.max()
        if self.estimate(shape, shell) > MAX_PER_ATOM:
            raise InputError(
                f"shape {shape} of `distances` has about {self.estimate(shape, shell):.0e} bodies "
                f"for each atom within {cutoff:g} Å, and the limit is {MAX_PER_ATOM:.0e}: give it "
                "a shorter cutoff, or use `angles`"
            )
        if elements ** trees.atom_count(shape) > MAX_KINDS:
            raise InputError(
                f"shape {shape} of `distances` has over {MAX_KINDS} assignments of {elements} "
                "elements: leave it out, or use `angles`"
            )
        basis = self.space.with_functions(bodies_of(shape, elements, shell))
        plan, counts, atoms = plan_bodies(basis), np.zeros(len(basis)), 0
        design, tapered = Design(basis), np.zeros(len(basis))
        for batch in batches(self.survey.sample, 100):
            system = system_of_frames(batch, basis.numbers, basis.cutoff)
            for found in find_bodies(plan, system, system.blocks.ravel()):
                counts += np.bincount(found[:, KIND], minlength=len(counts))
            atoms += len(system.sites)
            tapered += design.values(batch, np.zeros(len(system.sites), int))[:-1, 0]
            if counts.sum() > COUNTED:
                break
        is_rare = tapered < min(ENOUGH, ENOUGH_PER_ATOM * atoms)
        self._rare.update(compress(basis.distances, is_rare))
        return {f: n / atoms for f, n in zip(basis.distances, counts.tolist(), strict=True) if n}
