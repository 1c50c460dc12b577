"""The search for the whole front of accuracy against cost.

First a short line of growth for each cutoff gives the cheap models and the best cutoff.
Models with learned channels follow, if they are better. Then one line grows on from there, with a
shorter and a longer shell to draw on as well.
"""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from mbpot.engine.threads import serial_blas
from mbpot.errors import InputError
from mbpot.fit.problem.problem import Problem
from mbpot.fit.progress import Progress
from mbpot.fit.search.blocks import grow_blocks
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.front import FLAT, Candidate, Front, gain_since, knee, pareto, without_crude
from mbpot.fit.search.growth import KEPT, Growth
from mbpot.fit.search.learned import LEARNED_POOL, learned_models
from mbpot.fit.solve import resources

# Larger sets are searched on a sample. More atoms than these choose no better functions.
SCAN_ATOMS, SEARCH_ATOMS = 6_000, 60_000
# Costs are in units of `Costs.unit`.
STEP = 1.2  # between neighbouring models on the front
BUDGETS = 0.05 * STEP ** np.arange(60)  # from below a pair potential to beyond any use
SCAN_COST = 0.55  # up to here one shell is best, so each cutoff has a line of its own
SPARE = 450  # places in a pool beyond those that grow with the model; enough for a small one
LABELS_PER_PLACE, PLACES_PER_COST = 6, 3000  # more places than these give are never chosen
PASSES = 3.5  # a search takes about as long as this many passes with its largest pool


class Pace(NamedTuple):
    """How boldly a line grows."""

    pool: float  # candidates for each chosen function
    largest_pool: int  # which bounds the memory: 2 GB and 3.5 GB
    wariness: float  # the gain asked of a larger model, for each function per label
    least_gain: float = FLAT  # and besides that
    span: float = 2.0  # the factor in cost over which the gain is measured
    least_reach: float = 3.0  # the error may pause below this cost, until a hop is affordable


# A molecule's frames are all alike, so its labels go further, and its errors fall for longer.
USUAL, FOR_MOLECULES = Pace(2.4, 4_800, 3), Pace(3.5, 6_500, 1)
# A round over learned channels takes as long as all the learning did, so it must gain more.
# Its models also outgrow the cache, and are slower than their cost: they stay only if it does.
AFTER_LEARNING = Pace(2.0, LEARNED_POOL, 3, least_gain=0.07, span=STEP**1.5, least_reach=1.5)


@serial_blas()
def find_front(problem: Problem, catalogue: Catalogue, progress: Progress) -> Front:
    if catalogue.given:
        return Front([fixed := Candidate(catalogue.given)], fixed)
    if problem.settings.search == "blocks":
        front = pareto(grow_blocks(problem, catalogue, progress))
        return Front(front, front[-1])
    front = without_crude(pareto(_grow_functions(problem, catalogue, progress)))
    return Front(front, front[-1] if problem.settings.max_cost else knee(front))


def announce(problem: Problem, catalogue: Catalogue, progress: Progress) -> None:
    """Say what the fit will take, and refuse one that cannot start in the free memory."""
    size = len(catalogue.given) if catalogue.given else _largest_pool(problem, catalogue)
    # A search seldom needs its largest pool, and stops by itself where memory ends.
    if advice := resources.shortage(problem, size if catalogue.given else 2 * SPARE):
        raise InputError(advice)
    searched = 0 if catalogue.given else PASSES * min(problem.atom_count, SEARCH_ATOMS)
    seconds = resources.seconds(int(problem.atom_count + searched), size)
    progress.say(
        "fitting {} energies, {} frames of forces and {} stresses".format(
            *np.count_nonzero(problem.weights, axis=0)
        )
        + f" with up to {size} functions: up to about {np.ceil(seconds):.0f} s and "
        f"{resources.memory(problem, size) / 1e9:.1f} GB"
    )


def _pace(catalogue: Catalogue) -> Pace:
    return FOR_MOLECULES if catalogue.bonded else USUAL


def _largest_pool(problem: Problem, catalogue: Catalogue) -> int:
    affordable = PLACES_PER_COST * (problem.settings.max_cost or np.inf) / catalogue.costs.unit
    useful = SPARE + min(problem.label_count / LABELS_PER_PLACE, affordable)
    return int(min(_pace(catalogue).largest_pool, useful))


def _grow_functions(problem: Problem, catalogue: Catalogue, progress: Progress) -> list[Candidate]:
    unit, limit = catalogue.costs.unit, problem.settings.max_cost or np.inf
    budgets = [b for b in (unit * BUDGETS).tolist() if b < limit / STEP**0.5]
    budgets += [limit] * bool(np.isfinite(limit))
    early = [budget for budget in budgets if budget <= SCAN_COST * unit] or budgets[:1]
    growth, cheap, shell = _try_cutoffs(
        problem.sample(SCAN_ATOMS), catalogue, early, limit, progress
    )

    searched = problem.sample(SEARCH_ATOMS)
    front = growth.rescored(searched, cheap)
    line, learned = learned_models(problem, searched, catalogue, shell, front, progress)
    budgets, pace = budgets[max(len(early) - 2, 0) :], _pace(catalogue)
    if line:
        reached = line.catalogue.costs.cost(list(line.chosen))
        growth, budgets = line, [budget for budget in budgets if budget > STEP**0.5 * reached]
        # Molecules in vacuum owe their accuracy to the growth.
        is_condensed = any(frame.pbc.any() for frame in problem.frames)
        pace = AFTER_LEARNING if is_condensed and not problem.settings.max_cost else pace
    return _grow_on(searched, growth, front + learned, budgets, pace, progress)


def _grow_on(
    problem: Problem,
    growth: Growth,
    front: list[Candidate],
    budgets: Sequence[float],
    pace: Pace,
    progress: Progress,
) -> list[Candidate]:
    """The front, with the line's models for as many of the budgets as pay."""
    unit = growth.catalogue.costs.unit
    pool_limit = min(pace.largest_pool, _largest_pool(problem, growth.catalogue))
    for number, pair in enumerate(batched(budgets, 2, strict=False)):
        if len(growth.chosen) > 0.9 * KEPT * pool_limit:
            break
        size = min(SPARE + int(pace.pool * len(growth.chosen)), pool_limit)
        pool = growth.next_pool(size, with_trials=number > 0 or pair[0] > SCAN_COST * unit)
        if advice := resources.shortage(problem, len(pool)):
            progress.say(f"warning: the search stops early, as {advice}")
            break
        progress.stage(f"growing to cost {pair[-1]:.3g}")
        before, front = front, front + growth.round(problem, pool, pair, progress)
        # The fewer labels there are to a function, the more a larger model has to promise.
        least_gain = pace.least_gain + pace.wariness * len(growth.chosen) / problem.label_count
        gain = gain_since(front, pair[-1] / pace.span)
        if pair[-1] > pace.least_reach * unit and gain < least_gain:
            return before if pace is AFTER_LEARNING else front
    return front


def _try_cutoffs(
    sample: Problem,
    catalogue: Catalogue,
    budgets: Sequence[float],
    limit: float,
    progress: Progress,
) -> tuple[Growth, list[Candidate], int]:
    """The line to go on with, the cheap models of all lines, and the best shell."""
    progress.stage("trying cutoffs")
    bonded, is_given = catalogue.bonded, bool(sample.settings.cutoffs)
    ladder = list(range(len(bonded), len(catalogue.space.shells)))
    choices = [ladder] if is_given else [[shell] for shell in ladder]
    lines = [Growth(catalogue, [*bonded, *shells]) for shells in choices]
    # One more model, twice as dear, only serves to choose the cutoff to go on with.
    budgets, models = [*budgets, min(2 * budgets[-1], limit)], []
    for line in lines:
        models.append(line.scan(sample, budgets, SPARE))
        progress.advance(len(models) / len(lines))
    best = int(np.argmin([min((c.loss for c in line), default=np.inf) for line in models]))
    if not models[best]:
        cheapest = min(catalogue.costs.cost(catalogue.seed(line.shells)[:1]) for line in lines)
        raise InputError(f"no model is as cheap as {limit:g}: the cheapest costs {cheapest:.2f}")
    if not is_given:
        around = np.take(ladder, [best - 2, best, best + 2], mode="clip").tolist()
        longest = ladder[-1:] if bonded else ()  # a molecule's far ends interact
        lines[best].shells = sorted({*bonded, *around, *longest})
    return (
        lines[best],
        pareto([c for line in models for c in line[:-1]] or models[best]),
        ladder[best],
    )
