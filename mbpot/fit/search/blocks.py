"""The thesis's algorithm 2: grow an admissible index set by whole (shape, degree) blocks.

Each step adds the block with the best benefit over cost. The benefit is the fall in the
cross-validated loss, and λ is chosen again after each step unless it is given (8.1.2).
"""

from functools import cache

from mbpot import ranks
from mbpot.basis import trees
from mbpot.basis.basis import AnyFunction, ordered
from mbpot.basis.index_sets import Block, blocks_below
from mbpot.basis.radial import MAX_POLYNOMIALS
from mbpot.errors import InputError
from mbpot.fit.problem.problem import Problem
from mbpot.fit.progress import Progress
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.front import Candidate
from mbpot.fit.solve import resources
from mbpot.fit.solve.dual import quicker_ridge
from mbpot.fit.solve.penalties import first_penalty
from mbpot.fit.solve.ridge import Solution

USUAL_BUDGET = 5.0  # in units of Costs.unit: 1500 functions, or a few minutes
LOOK_AHEAD = 60  # functions of each shape, at least, that a new pool holds beyond those in use


def grow_blocks(problem: Problem, catalogue: Catalogue, progress: Progress) -> list[Candidate]:
    """The model after each step. A shape starts at degree 1, which includes degree 0."""
    progress.stage("growing by blocks")
    costs, penalty = catalogue.costs, first_penalty(problem.settings)
    budget = problem.settings.max_cost or USUAL_BUDGET * costs.unit
    degrees = dict.fromkeys(catalogue.shapes, 0)

    @cache
    def block(shape: int, degree: int) -> list[AnyFunction]:
        return [
            f for k in ((0, 1) if degree == 1 else (degree,)) for f in catalogue.block(shape, k)
        ]

    def ahead(shape: int) -> list[AnyFunction]:
        """Each pool costs a pass over the data, so it also holds the blocks of later steps."""
        functions: list[AnyFunction] = []
        wanted = max(LOOK_AHEAD, sum(f.shape == shape for f in chosen) // 2)
        for degree in range(degrees[shape] + 1, MAX_POLYNOMIALS):
            if len(functions) < wanted:
                functions += block(shape, degree)
        return functions

    def fit(functions: list[AnyFunction], tune: bool = False) -> Solution:
        return ridge.subset(pool.places(functions)).fit(penalty, tune)

    chosen: list[AnyFunction] = []
    steps: list[Candidate] = []
    pool, cost, loss = catalogue.space, 0.0, None
    while True:
        offers = {index: costs.cost([*chosen, *block(*index)]) for index in _admissible(degrees)}
        offers = {index: price for index, price in offers.items() if cost < price <= budget}
        if not offers:
            break
        if not {f for index in offers for f in block(*index)} <= set(pool.functions):
            pool = pool.with_functions(ordered(chosen + [f for s, _ in offers for f in ahead(s)]))
            if advice := resources.shortage(problem, min(len(pool), problem.label_count)):
                raise InputError(advice)
            ridge = quicker_ridge(problem, pool)
        loss = fit(chosen).loss if loss is None else loss
        worth = {k: (loss - fit(chosen + block(*k)).loss) / (offers[k] - cost) for k in offers}
        shape, degree = best = ranks.agreed(max(worth, key=worth.__getitem__))
        chosen, cost, degrees[shape] = ordered(chosen + block(*best)), offers[best], degree
        penalty, loss = ranks.agreed(fit(chosen, tune=True)[:2])
        steps.append(Candidate(pool.with_functions(chosen), cost, loss, penalty))
        progress.say(
            f"  {trees.NAMES[shape]} of degree {degree}: cost {cost:.4g}, penalty {penalty:.1e}, "
            f"loss {loss:.4g}"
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
