"""One line of ever larger models: rounds of a new pool, its normal equations, and selection.

Chosen functions fit some noise of the frames that chose them, and cross-validation on those
frames does not show it. So one fold, the referee, has no say in the line. Its errors are honest,
and say when to stop.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mbpot import ranks
from mbpot.arrays import Ints
from mbpot.basis.basis import AnyFunction, Basis, ordered
from mbpot.basis.distances import DistanceFunction
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.weights import overall_error
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.cost import Costs
from mbpot.fit.search.pool import Frontier
from mbpot.fit.search.selection import Selector
from mbpot.fit.solve.cross_validation import held_out_residuals
from mbpot.fit.solve.normal_equations import Advance
from mbpot.fit.solve.resources import atom_count
from mbpot.fit.solve.ridge import Ridge, ridge_of
from mbpot.scoring.residuals import Errors

KEPT = 0.55  # the most of a pool that may be chosen: without losers there is no selection
SCARCE_ATOMS = 30_000  # with less data, a model is chosen again with the referee's frames too


class Candidate(NamedTuple):
    basis: Basis
    cost: float
    loss: float  # what candidates are compared by: a squared error
    penalty: float
    errors: Errors | None = None  # on the referee's frames


class Growth:
    def __init__(
        self, catalogue: Catalogue, costs: Costs, shells: Sequence[int], penalty: float, tune: bool
    ) -> None:
        """It draws on these `shells`. With `tune`, the penalty is chosen again for each model."""
        self.catalogue, self.costs, self.shells = catalogue, costs, shells
        self.is_tuned, self.penalty = tune, penalty
        self.chosen: dict[AnyFunction, float] = {}  # with what dropping each would lose
        self._lost: dict[AnyFunction, float] = {}
        self._frontier = Frontier(catalogue)

    def seed(self) -> list[AnyFunction]:
        return self.catalogue.seed(self.shells)

    def next_pool(self, size: int, with_scouts: bool = False) -> list[AnyFunction]:
        scouts = self.catalogue.scouts(self.shells) if with_scouts else []
        size += sum(
            isinstance(f, DistanceFunction) for f in scouts
        )  # they would crowd out the rest
        return self._frontier.next_pool(self.chosen, self._lost, scouts, tuple(self.shells), size)

    def rescored(self, problem: Problem, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The candidates of `scan`, judged by the referee on more frames."""
        ridge = self._ridge(problem, ordered(f for c in candidates for f in c.basis.functions))
        own = [set(c.basis.functions) for c in candidates]
        sets = [np.flatnonzero([f in chosen for f in ridge.basis.functions]) for chosen in own]
        judged = [
            self._judged(problem, ridge, chosen, c.cost, True)
            for chosen, c in zip(sets, candidates, strict=True)
        ]
        return ranks.agreed(judged)

    def scan(
        self, problem: Problem, pool: Sequence[AnyFunction], budgets: Iterable[float]
    ) -> list[Candidate]:
        """A quick round for small models, which cannot overfit much: no referee."""
        ridge = self._ridge(problem, pool)
        selector, found = Selector(ridge, self.costs), []
        chosen: Ints = np.zeros(0, int)
        for budget in budgets:
            chosen = selector.select(chosen, budget, max(100, len(pool) // 2), self.penalty)
            solution = ridge.fit(chosen, self.penalty, self.is_tuned)
            self.penalty = solution.penalty
            found.append(
                Candidate(
                    _subset(ridge, chosen), selector.cost(chosen), solution.loss, self.penalty
                )
            )
        return self._remember(selector, chosen, found)

    def round(
        self,
        problem: Problem,
        pool: Sequence[AnyFunction],
        budgets: Sequence[float],
        advance: Advance,
    ) -> list[Candidate]:
        """The best admissible subset of `pool` for each of the rising budgets."""
        ridge = self._ridge(problem, pool, advance)
        informed = Selector(ridge, self.costs)
        blind, found = informed.without(problem.referee), []
        chosen = np.flatnonzero([f in self.chosen for f in ridge.basis.functions])
        most = max(100, int(KEPT * len(pool)))
        for budget in budgets:
            chosen = blind.select(chosen, budget, most, self.penalty)
            candidate = self._judged(
                problem, ridge, chosen, blind.cost(chosen), budget == budgets[0]
            )
            if atom_count(problem) < SCARCE_ATOMS:
                final = informed.select(chosen, budget, most, self.penalty)
                candidate = candidate._replace(
                    basis=_subset(ridge, final), cost=informed.cost(final)
                )
            found.append(candidate)
        return self._remember(blind, chosen, found)

    def _ridge(
        self, problem: Problem, pool: Sequence[AnyFunction], advance: Advance | None = None
    ) -> Ridge:
        basis = self.catalogue.space.with_functions(ranks.agreed(pool))
        return ridge_of(problem, basis, advance)

    def _judged(
        self, problem: Problem, ridge: Ridge, chosen: Ints, cost: float, tune: bool
    ) -> Candidate:
        chosen = ranks.agreed(chosen)
        basis, solution = (
            _subset(ridge, chosen),
            ridge.fit(chosen, self.penalty, tune and self.is_tuned),
        )
        self.penalty = solution.penalty
        unseen = problem.referees_frames()
        found = held_out_residuals(unseen, basis, solution.held_out)
        loss = overall_error(found, unseen.weights) ** 2
        return Candidate(basis, cost, loss, self.penalty, found.mean_errors(unseen.frames))

    def _remember(
        self, selector: Selector, chosen: Ints, found: list[Candidate]
    ) -> list[Candidate]:
        pool = selector.ridge.basis.functions
        self._lost = dict(zip(pool, selector.worth(chosen, self.penalty), strict=True))
        self.chosen = {pool[k]: self._lost.pop(pool[k]) for k in chosen}
        found, self.chosen, self.penalty = ranks.agreed((found, self.chosen, self.penalty))
        return found


def _subset(ridge: Ridge, chosen: Ints) -> Basis:
    return ridge.basis.with_functions(ridge.basis.functions[k] for k in chosen)
