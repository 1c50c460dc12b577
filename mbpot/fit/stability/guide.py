"""The guide: a plain potential of pairs and a few triples, fitted to the same data.

Far outside its data a large model is arbitrary, while the guide is rough but sane. With so few
functions, a few rounds of bounds close whatever holes it has.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from ase import Atoms

from mbpot import ranks
from mbpot.basis.index_sets import total_degree
from mbpot.basis.radial import Core
from mbpot.data.frame import Frame
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.survey import Survey
from mbpot.fit.search.shells import cutoff_ladder, empty_basis
from mbpot.fit.settings import DEFAULTS
from mbpot.fit.solve.ridge import ridge_of
from mbpot.fit.stability import probes
from mbpot.fit.stability.bounds import Bounds
from mbpot.fit.stability.crowding import wall_for
from mbpot.fit.stability.stress_test import StressTest, Walk
from mbpot.model.model import Model

DEGREES, PENALTY, ATOMS, ROUNDS = {2: 5, 3: 2}, 1e-5, 6000, 6


def fit_guide(
    problem: Problem, survey: Survey, core: Core, test: StressTest
) -> tuple[Model, list[Walk]]:
    """The guide, and its own walks through the stress test's runs."""
    problem = replace(problem.sample(ATOMS), settings=DEFAULTS)
    space = empty_basis(survey, core, cutoff_ladder(survey)[1:2])
    basis = space.with_functions(total_degree(DEGREES, min(len(space.weights), 4)))
    ridge, wall = ridge_of(problem, basis), wall_for(basis, problem.frames, survey)
    free, bounds = ridge.fit(PENALTY), Bounds(problem, ridge, test.scans)
    for seed in range(ROUNDS):
        # Rounded, so that rounding errors cannot send its walks apart.
        solution = ranks.agreed(bounds.enforced(free, allowance=free.loss).whole.round(4))
        guide = replace(problem.model(basis, solution), wall=wall)
        walks = test.walks(guide, guide, test.runs, seed, test.steps)
        if not bounds.add_failures(walks):
            break
    return guide, walks


def labelled(guide: Model, structures: Iterable[Atoms], floor: float = -np.inf) -> list[Frame]:
    """With the guide's labels, less its wall, and energies of at least `floor` for each atom.

    A dimer or triangle gets forces only: the guide cannot say how its energy compares.
    """
    calculator = probes.bare_calculator(replace(guide, wall=None))
    return [
        Frame.of(
            atoms,
            energy=max(calculator.get_potential_energy(atoms), floor * len(atoms))
            if len(atoms) > 3 or atoms.pbc.any()
            else None,
            forces=calculator.get_forces(atoms),
            stress=calculator.get_stress(atoms) if atoms.pbc.all() else None,
        )
        for atoms in structures
    ]
