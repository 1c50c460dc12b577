"""The search for the whole front of accuracy against cost.

First a short line of growth for each cutoff gives the cheap models and the best cutoff.
Then one line grows on from there, with a shorter and a longer shell to draw on as well.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mbpot.errors import InputError
from mbpot.fit.problem.folds import sample
from mbpot.fit.problem.problem import Problem
from mbpot.fit.progress import Progress
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.cost import Costs
from mbpot.fit.search.growth import KEPT, Candidate, Growth
from mbpot.fit.settings import Settings
from mbpot.fit.solve import resources
from mbpot.scoring.residuals import ALL, UNITS

SCAN_ATOMS, SEARCH_ATOMS = 6_000, 60_000  # larger sets are searched on a sample
STEP = 1.2  # between the costs of neighbouring models on the front
SCAN_COST = 0.55  # in units of Costs.unit
LEAST_REACH = 3.0  # the error may pause below this cost, until a hop or a shell is affordable
SCAN_POOL = 450  # beyond the seed
SMOOTHING = 0.5  # the width in ln(cost) over which the referee's noise is averaged out
FLAT = 0.05  # the error "hardly falls" if doubling the cost lowers it by less than this share


class Pace(NamedTuple):
    """How boldly a line grows."""

    pool: float  # candidates for each chosen function
    largest_pool: int
    wariness: float  # the gain asked of a larger model, for each function per label


# A molecule's frames are all alike, so its labels go further, and its errors fall for longer.
USUAL, FOR_MOLECULES = Pace(2.4, 4_800, 3), Pace(3.5, 6_500, 1)


def _pace(catalogue: Catalogue) -> Pace:
    return FOR_MOLECULES if catalogue.bonded else USUAL


def largest_pool(problem: Problem, catalogue: Catalogue, settings: Settings, costs: Costs) -> int:
    affordable = 3000 * (settings.max_cost or np.inf) / costs.unit
    return int(min(_pace(catalogue).largest_pool, 600 + min(problem.label_count / 6, affordable)))


def estimated_seconds(problem: Problem, pool: int) -> float:
    atoms = min(resources.atom_count(problem), SEARCH_ATOMS)
    return 4 + 3.5 * resources.seconds(atoms, pool) + 4e-10 * pool**3


def search(
    problem: Problem, catalogue: Catalogue, costs: Costs, settings: Settings, progress: Progress
) -> list[Candidate]:
    """Models of rising cost and falling cross-validated loss."""
    limit = settings.max_cost or np.inf
    rungs = costs.unit * 0.05 * STEP ** np.arange(60)
    budgets = np.append(rungs[rungs < limit / STEP**0.5], min(limit, rungs[-1] * STEP))
    early = budgets[budgets <= SCAN_COST * costs.unit] if len(budgets) > 1 else budgets

    everything = range(len(catalogue.bonded), len(catalogue.space.shells))
    penalty, tune = settings.penalty or problem.norm.penalties[1], settings.penalty is None
    few = sample(problem, SCAN_ATOMS)
    lines, found = [], []
    progress.stage("trying cutoffs")
    for shells in [everything] if settings.cutoffs else [[k] for k in everything]:
        lines.append(Growth(catalogue, costs, [*catalogue.bonded, *shells], penalty, tune))
        found.append(_scan(lines[-1], few, [*early, min(2 * early[-1], limit)]))
        progress.advance(len(lines) / len(everything))
    best = int(np.argmin([min((c.loss for c in line), default=np.inf) for line in found]))
    if not found[best]:
        cheapest = min(costs.cost(line.seed()[:1]) for line in lines)
        raise InputError(f"no model is as cheap as {limit:g}: the cheapest costs {cheapest:.2f}")
    # The last, larger model of each line only serves to choose the cutoff to go on with.
    growth, cheap = lines[best], pareto([c for line in found for c in line[:-1]] or found[best])
    if not settings.cutoffs:
        around = {everything[k] for k in np.clip([best - 2, best, best + 2], 0, len(lines) - 1)}
        longest = everything[-1:] if catalogue.bonded else ()  # a molecule's far ends interact
        growth.shells = sorted({*catalogue.bonded, *around, *longest})

    problem = sample(problem, SEARCH_ATOMS)
    front = growth.rescored(problem, cheap)
    pace, pool_limit = _pace(catalogue), largest_pool(problem, catalogue, settings, costs)
    later = budgets[max(len(early) - 2, 0) :]
    for first in range(0, len(later), 2):
        pair = later[first : first + 2].tolist()
        size = min(400 + int(pace.pool * len(growth.chosen)), pool_limit)
        pool = growth.next_pool(size, with_scouts=first > 0)
        if advice := resources.shortage(problem, len(pool)):
            progress.say(f"warning: the search stops early, as {advice}")
            break
        progress.stage(f"growing to cost {pair[-1]:.3g}")
        front += growth.round(problem, pool, pair, progress.advance)
        progress.say(_line_about(front[-1]))
        # The fewer labels there are to a function, the more a larger model has to promise.
        least_gain = FLAT + pace.wariness * len(growth.chosen) / problem.label_count
        is_flat = pair[-1] > LEAST_REACH * costs.unit and _gain(front, pair[-1]) < least_gain
        if is_flat or len(growth.chosen) > 0.9 * KEPT * pool_limit:
            break
    return _useful(pareto(front))


def _line_about(candidate: Candidate) -> str:
    errors = candidate.errors[ALL] if candidate.errors else {}
    means = [f"{errors[k]['mae']:.3g} {UNITS[k]}" for k in ("energy", "forces") if k in errors]
    return f"  cost {candidate.cost:.3g}, {len(candidate.basis)} functions: MAE {', '.join(means)}"


def _scan(growth: Growth, problem: Problem, budgets: Sequence[float]) -> list[Candidate]:
    seed = growth.seed()
    least = growth.costs.cost(seed[:1]) if seed else np.inf
    budgets = [budget for budget in budgets if budget >= least]
    if not budgets:
        return []
    growth.scan(problem, seed, budgets[-1:])
    return growth.scan(problem, growth.next_pool(len(seed) + SCAN_POOL), budgets)


def _gain(front: Sequence[Candidate], budget: float) -> float:
    """By what share the error fell while the budget last doubled."""
    before = min((c.loss for c in front if c.cost <= budget / 2), default=np.inf)
    return 1 - float(np.sqrt(min(c.loss for c in front) / before))


def pareto(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that no cheaper one equals. Of two that cost nearly the same, the better stays."""
    front: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.cost, c.loss)):
        if not front or candidate.loss < 0.998 * front[-1].loss:
            if front and candidate.cost < front[-1].cost * 1.05:
                front.pop()
            front.append(candidate)
    return front


def _useful(front: list[Candidate]) -> list[Candidate]:
    """Without the cheapest models, if a third more cost takes a third off their error."""
    crude = [
        k
        for k, own in enumerate(front)
        if any(c.cost < 4 / 3 * own.cost and c.loss < own.loss * (2 / 3) ** 2 for c in front)
    ]
    return front[max(crude, default=-1) + 1 :]


def knee(front: Sequence[Candidate]) -> Candidate:
    """The model past which the error hardly falls: the best if cost counts as FLAT says."""
    costs = np.log([candidate.cost for candidate in front])
    scores = np.log([c.loss for c in front]) / 2 - costs * np.log2(1 - FLAT)

    def smoothed(cost: float) -> float:
        weights = np.exp(-(((costs - cost) / SMOOTHING) ** 2) / 4)
        line = np.column_stack([weights, weights * (costs - cost)])
        return float(np.linalg.lstsq(line, weights * scores)[0][0])

    return front[int(np.argmin([smoothed(cost) for cost in costs]))]
