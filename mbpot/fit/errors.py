"""The errors and error bars of a finished model, from frames that its fit did not see.

A searched model is judged on the validation fold, which had no say in its functions. If they were
chosen again with that fold, its blind twin takes its place: the same fit, without the fold at all.
"""

from dataclasses import replace

from mbpot import ranks
from mbpot.basis.basis import ordered
from mbpot.fit.problem.problem import Problem
from mbpot.fit.search.front import Candidate
from mbpot.fit.solve.cross_validation import held_out_errors
from mbpot.fit.solve.normal_equations import Advance
from mbpot.fit.solve.posterior import uncertainty_of, widened
from mbpot.fit.solve.ridge import Ridge, Solution, ridge_of
from mbpot.fit.stability.stabilise import Stabilised
from mbpot.model.model import Model


def ridges_of(
    problem: Problem, candidate: Candidate, advance: Advance
) -> tuple[Ridge, Ridge | None]:
    """The normal equations of a candidate, and of its blind twin if it has one, from one pass."""
    basis, twin = candidate.basis, candidate.blind
    if twin is None or twin.functions == basis.functions:
        return ridge_of(problem, basis.trimmed(), advance), None
    both = ridge_of(
        problem, basis.with_functions(ordered(basis.functions + twin.functions)), advance
    )
    ridge, blind = (both.subset(both.basis.places(b.functions)) for b in (basis, twin))
    return replace(ridge, basis=basis.trimmed()), blind


def with_errors(
    problem: Problem,
    candidate: Candidate,
    ridge: Ridge,
    twin: Ridge | None,
    plain: Solution,
    stable: Stabilised | None,
) -> Model:
    """The finished model. Its error bars rest on `plain`: synthetic frames are no evidence."""
    solution, model = plain, problem.model(ridge.basis, ranks.agreed(plain.whole))
    if stable:
        solution, model = stable.ridge.fit(plain.penalty), stable.model
        twin = twin and stable.applied_to(twin)
    new = problem.new_frames()  # replay frames have the old model's labels, which are easy to fit
    unseen = new.validation_frames() if candidate.blind else new
    unseen = unseen if unseen.frames else new  # fewer new frames than folds
    # Learned channels fit the other folds too closely for their errors to be typical.
    typical = unseen if ridge.basis.learned_bonds else new
    uncertainty = uncertainty_of(problem, ridge, solution, plain.factors, typical)
    errors = held_out_errors(unseen, ridge.basis, solution.held_out)
    if twin:
        honest = held_out_errors(unseen, twin.basis, twin.fit(plain.penalty).held_out)
        errors, uncertainty = honest, widened(uncertainty, honest, errors)
    way = "twin" if twin else "fold" if candidate.blind else "folds"
    record = {"errors": {"cross-validation": errors}, "validated": way}
    return replace(model, uncertainty=uncertainty, record=record)
