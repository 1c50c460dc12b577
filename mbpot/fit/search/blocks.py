"""The thesis's algorithm 2: grow an admissible index set by whole (shape, degree) blocks.

Each step adds the block with the best benefit over cost. The benefit is the fall in the
cross-validated loss, and λ is chosen again after each step unless it is given (8.1.2).
"""

from functools import cache

from mbpot import ranks
from mbpot.basis.basis import AnyFunction, ordered
from mbpot.basis.index_sets import Block, blocks_below
from mbpot.basis.radial import MAX_POLYNOMIALS
from mbpot.errors import InputError
from mbpot.fit.problem.problem import Problem
from mbpot.fit.progress import Progress
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.cost import Costs
from mbpot.fit.search.growth import Candidate
from mbpot.fit.settings import Settings
from mbpot.fit.solve import resources
from mbpot.fit.solve.dual import quicker_ridge

USUAL_BUDGET = 5.0  # in units of Costs.unit
LOOK_AHEAD = 60  # functions of each shape, at least, that a new pool holds beyond those in use


def grow_blocks(
    problem: Problem, catalogue: Catalogue, costs: Costs, settings: Settings, progress: Progress
) -> list[Candidate]:
    """The model after each step. A shape starts at degree 1, which includes degree 0."""
    budget = settings.max_cost or USUAL_BUDGET * costs.unit
    degrees, penalty = dict.fromkeys(catalogue.shapes, 0), settings.penalty
    penalty = penalty or problem.norm.penalties[1]

    @cache
    def block(shape: int, degree: int) -> list[AnyFunction]:
        own = (0, 1) if degree == 1 else (degree,)
        return [f for k in own for f in catalogue.block(shape, k)]

    def ahead(shape: int) -> list[AnyFunction]:
        """Each pool costs a pass over the data, so it also holds the blocks of later steps."""
        found: list[AnyFunction] = []
        wanted = max(LOOK_AHEAD, sum(f.shape == shape for f in chosen) // 2)
        for degree in range(degrees[shape] + 1, MAX_POLYNOMIALS):
            if len(found) < wanted:
                found += block(shape, degree)
        return found

    chosen: list[AnyFunction] = []
    steps: list[Candidate] = []
    column: dict[AnyFunction, int] = {}
    cost, loss = 0.0, None
    while True:
        offers = {own: costs.cost([*chosen, *block(*own)]) for own in _admissible(degrees)}
        offers = {own: price for own, price in offers.items() if cost < price <= budget}
        if not offers:
            break
        if any(f not in column for own in offers for f in block(*own)):
            pool = ordered([*chosen, *(f for shape, _ in offers for f in ahead(shape))])
            if advice := resources.shortage(problem, min(len(pool), problem.label_count)):
                raise InputError(advice)
            ridge = quicker_ridge(problem, catalogue.space.with_functions(pool))
            column = {function: k for k, function in enumerate(pool)}
        before, worth = [column[f] for f in chosen], {}
        loss = ridge.fit(before, penalty, tune=False).loss if loss is None else loss
        for own, price in offers.items():
            trial = ridge.fit(before + [column[f] for f in block(*own)], penalty, tune=False)
            worth[own] = (loss - trial.loss) / (price - cost)
        shape, degree = best = ranks.agreed(max(worth, key=worth.__getitem__))
        chosen, cost, degrees[shape] = ordered(chosen + block(*best)), offers[best], degree
        solution = ridge.fit([column[f] for f in chosen], penalty, settings.penalty is None)
        penalty, loss = ranks.agreed((solution.penalty, solution.loss))
        steps.append(Candidate(catalogue.space.with_functions(chosen), cost, loss, penalty))
        progress.say(
            f"  block ({shape}, {degree}): cost {cost:.4g}, penalty {penalty:.1e}, loss {loss:.4g}"
        )
    if not steps:
        raise InputError(f"no model is as cheap as {budget:g}")
    return steps


def _admissible(degrees: dict[int, int]) -> list[Block]:
    """Each shape's next block, if the smaller shapes that it builds on are in use."""
    return [
        (shape, degree + 1)
        for shape, degree in degrees.items()
        if degree + 1 < MAX_POLYNOMIALS and all(degrees[s] for s, _ in blocks_below((shape, 0)))
    ]
