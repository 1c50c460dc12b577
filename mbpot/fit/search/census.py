"""Which bodies of the `distances` descriptor the data holds, and how many for each atom."""

from functools import cache
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.basis import trees
from mbpot.basis.basis import Basis
from mbpot.basis.distances import DistanceFunction, bodies_of
from mbpot.engine.design import batches, bond_vectors, system_of_frames
from mbpot.engine.finder import KIND, ROOT, find_bodies
from mbpot.engine.neighbours import System
from mbpot.errors import InputError
from mbpot.fit.problem.survey import Survey
from mbpot.model.bodies import plan_bodies

COUNTED = 3e6  # bodies, which take about a second; the count ends with the batch that passes this
ENOUGH, ENOUGH_PER_ATOM = 3.0, 0.01  # Σ Π f_cut over the sample: a few whole bodies
MAX_PER_ATOM = 3e5  # a step of dynamics would take milliseconds for each atom
MAX_KINDS = 20_000  # assignments of elements to one shape; each needs functions of its own


class Count(NamedTuple):
    per_atom: float  # how often an engine meets a kind of body
    # Whether the data only grazes it, in a few frames or at the cutoff. Scaled to unit length, its
    # columns would escape the penalty, and get coefficients that are huge where it is met in full.
    is_rare: bool


class Census:
    def __init__(self, space: Basis, survey: Survey) -> None:
        self.space, self.survey = space, survey
        self.bodies = cache(self._bodies)

    def estimate(self, shape: int, shell: int) -> float:
        """About how many bodies an atom has, without counting them."""
        bonds = self.survey.neighbours(self.space.shells[shell].cutoff)
        return bonds ** len(trees.PARENTS[shape]) / len(trees.automorphisms(shape))

    def _bodies(self, shape: int, shell: int) -> dict[DistanceFunction, Count]:
        """The kinds in a sample of the frames."""
        elements, cutoff = len(self.space.numbers), self.space.shells[shell].cutoff
        if self.estimate(shape, shell) > MAX_PER_ATOM:
            raise InputError(
                f"shape {shape} of `distances` has about {self.estimate(shape, shell):.0e} bodies "
                f"for each atom within {cutoff.max():g} Å, and the limit is {MAX_PER_ATOM:.0e}: "
                "give it a shorter cutoff, or use `angles`"
            )
        if elements ** trees.atom_count(shape) > MAX_KINDS:
            raise InputError(
                f"shape {shape} of `distances` has over {MAX_KINDS} assignments of {elements} "
                "elements: leave it out, or use `angles`"
            )
        basis = self.space.with_functions(bodies_of(shape, elements, shell))
        plan, (counts, tapered), atoms = plan_bodies(basis), np.zeros((2, len(basis))), 0
        for batch in batches(self.survey.sample):
            system = system_of_frames(batch, basis.numbers, basis.cutoff)
            for bodies in find_bodies(plan, system, system.blocks.ravel()):
                np.add.at(counts, bodies[:, KIND], 1)
                np.add.at(tapered, bodies[:, KIND], self._tapers(system, bodies, shape, cutoff))
            atoms += len(system.sites)
            if counts.sum() > COUNTED:
                break
        enough = min(ENOUGH, ENOUGH_PER_ATOM * atoms)
        return {
            body: Count(count / atoms, weight / trees.root_count(shape, body.elements) < enough)
            for body, count, weight in zip(basis.distances, counts.tolist(), tapered, strict=True)
            if count
        }

    def _tapers(self, system: System, bodies: Ints, shape: int, cutoff: Floats) -> Floats:
        """(bodies,) the product of f_cut over each body's bonds."""
        vectors, pairs = bond_vectors(system), bodies.T[ROOT + 1 : ROOT + trees.atom_count(shape)]
        arms = [0, *vectors[pairs]]  # from the root
        z = system.elements[[bodies[:, ROOT], *system.other[pairs]]]
        reached = [
            np.linalg.norm(arms[atom] - arms[parent], axis=1) / cutoff[z[atom], z[parent]]
            for atom, parent in enumerate(trees.PARENTS[shape], 1)
        ]
        return self.space.family.cutoff_function(np.array(reached)).prod(axis=0)
