"""The part of the front that has learned channels: ever larger small models, while they pay.

Learning more channels gains far more than growing over the same ones. So each size is learned
anew and only pruned, and the search grows on from the last that paid.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, chain
from typing import NamedTuple

import numpy as np

from mbpot import ranks
from mbpot.basis.angles import on_centre
from mbpot.basis.basis import AnyFunction, Basis, ordered
from mbpot.engine.threads import in_parallel, thread_count
from mbpot.fit.channels.descent import learn
from mbpot.fit.channels.sizes import SIZES, Size, stars_of
from mbpot.fit.problem.problem import Problem
from mbpot.fit.progress import Progress
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.front import Candidate, pareto, score
from mbpot.fit.search.growth import SCARCE_ATOMS, Growth
from mbpot.fit.search.shells import empty_basis
from mbpot.fit.solve import resources
from mbpot.scoring.counts import FORCES

MOST_ELEMENTS = 32  # a channel has a spline for each pair
LEAST_ATOMS = 1000  # with forces; fewer cannot tell one channel from another
MOST_ATOMS = 150_000  # to learn from, which is ten epochs of the largest size
SHORTER, LONGER = 0.8, 1.25  # times the cutoff of l > 0: for hops, and for l = 0, which is cheap
PRUNED = 0.85, 1.0  # the shares of its cost at which a learned model joins the front
# With one element the polynomials go far, so a learned model must have this share of their
# squared error.
WORTHWHILE = 0.85
EMBEDDED_LOSS = 0.75  # the same for an embedding: more channels gain that much for its cost
LEARNED_POOL = 2400  # functions. Learned channels need none to tell the neighbours apart


class Trial(NamedTuple):
    """What one learned size gives."""

    line: Growth
    models: list[Candidate]  # cheapest first

    @property
    def loss(self) -> float:
        return self.models[-1].loss


def learned_models(
    problem: Problem,
    searched: Problem,
    catalogue: Catalogue,
    shell: int,
    plain: Sequence[Candidate],
    progress: Progress,
) -> tuple[Growth | None, list[Candidate]]:
    """The line to go on with, unless the `plain` models are better, and the models of all sizes.

    `searched` is the sample that judges them, and `shell` the one that suits the plain models.
    """
    training = problem.subset(np.flatnonzero(problem.folds != problem.validation_fold))
    with_forces = training.subset(np.flatnonzero(training.weights[:, FORCES])).atom_count
    if not catalogue.may_learn or with_forces < LEAST_ATOMS or len(problem.numbers) > MOST_ELEMENTS:
        return None, []
    cutoff = float(catalogue.space.shells[shell].cutoff.min())
    tried = partial(_tried, training.sample(MOST_ATOMS), searched, catalogue, cutoff, progress)
    # Channels that were learned beside an embedding do badly without it, so both ways are tried.
    bare = [size._replace(units=0) for size in SIZES]
    first = list(tried([*bare[:1], *SIZES[:1]]))
    is_embedded = len(first) > 1 and first[1].loss < EMBEDDED_LOSS * first[0].loss
    smallest, sizes = (first[1:], SIZES) if is_embedded else (first[:1], bare)
    best, front = None, list[Candidate]()
    for line, new in chain(smallest, tried(sizes[1:])):
        earlier, front = front, front + new
        if _gains(new, earlier) if best else _beats(new[-1], plain):
            best = line
        elif earlier or with_forces < SCARCE_ATOMS:  # on much data, the next size may yet win
            break
    return best, front + [model for trial in first for model in trial.models]


def _tried(
    training: Problem,
    searched: Problem,
    catalogue: Catalogue,
    cutoff: float,
    progress: Progress,
    sizes: Sequence[Size],
) -> Iterator[Trial]:
    """For each size that is affordable, its line and its models. Spare cores learn ahead."""
    limit = training.settings.max_cost or np.inf
    bases = [_stars(size, catalogue, cutoff) for size in sizes]
    costs = [catalogue.over(basis).costs.cost(basis.functions) for basis in bases]
    affordable = [
        k
        for k, basis in enumerate(bases)
        if PRUNED[0] * costs[k] <= limit
        and not resources.shortage(searched, len(_with_centres(basis)))
    ]

    def run(k: int) -> Basis:
        return learn(
            bases[k], training, sizes[k].steps, progress.advance if k == group[-1] else None
        )

    for group in batched(affordable, ranks.agreed(thread_count()), strict=False):
        progress.stage(f"learning {len(bases[group[-1]].learned_bonds)} radial channels")
        for k, basis in zip(group, ranks.agreed(in_parallel(run, group)), strict=True):
            line = Growth(catalogue.over(basis), range(len(basis.shells)))
            budgets = sorted({min(share * costs[k], limit) for share in PRUNED})
            yield Trial(line, line.round(searched, _with_centres(basis), budgets, progress))


def _beats(model: Candidate, plain: Sequence[Candidate]) -> bool:
    costs, losses = np.log([(rival.cost, rival.loss) for rival in pareto(plain)]).T
    share = WORTHWHILE if len(model.basis.numbers) == 1 else 1
    return bool(model.loss < share * np.exp(np.interp(np.log(model.cost), costs, losses)))


def _gains(new: Sequence[Candidate], earlier: Sequence[Candidate]) -> bool:
    return min(map(score, new)) < min(map(score, earlier))


def _stars(size: Size, catalogue: Catalogue, cutoff: float) -> Basis:
    longest = float(catalogue.space.shells[-1].cutoff.min())
    cutoff = max(size.reach * cutoff, min(size.least * catalogue.survey.spacing, longest))
    cutoffs = [round(factor * cutoff, 2) for factor in (SHORTER, 1, LONGER)]
    space = empty_basis(catalogue.survey, catalogue.space.core, cutoffs)
    return stars_of(size, catalogue.with_shells(space.shells), catalogue.shapes)


def _with_centres(basis: Basis) -> list[AnyFunction]:
    centres = range(len(basis.weights))[: max(LEARNED_POOL // len(basis), 1)]
    return ordered(g for f in basis.angles for c in centres for g in on_centre(f, c))
