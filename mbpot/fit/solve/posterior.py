"""What a model must carry to say how far it extrapolates, and how large its errors may be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dsyrk
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import ndtri

from mbpot import ranks
from mbpot.arrays import Floats, Ints
from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.engine.design import BATCH_ATOMS, Design, batches, system_of_frames
from mbpot.engine.threads import in_parallel
from mbpot.engine.uncertainty import Projector
from mbpot.fit.problem.problem import Earlier, Problem
from mbpot.fit.solve.ridge import Ridge, Solution, factor_of, ridge_of
from mbpot.model.uncertainty import Sketch, Uncertainty
from mbpot.scoring.counts import ENERGY, FORCES, atom_counts, random_frames
from mbpot.scoring.residuals import ALL, Errors

SKETCH_NUMBERS = 80_000  # in each of the two sketches, which bounds the file
GRADE_PROBES, POSTERIOR_PROBES = 48, 96  # at most; K probes give a length to about 1/√(2K)
STEP = 0.25  # against unit columns, rounding to this adds STEP²/12 of a label's variance each
LEAST_PENALTY = 1e-8  # keeps the grade's cancellations within reach of single precision
CALIBRATION_ATOMS = 12_000  # which give a quantile to about 1%
FEWEST_FORCES = 30  # an element with fewer borrows the error bars of the rest
COVERAGE = 0.9  # error bars are calibrated so that this interval is right


def uncertainty_of(
    problem: Problem, ridge: Ridge, solution: Solution, factors: Sequence[Floats], unseen: Problem
) -> Uncertainty:
    """`factors` are those of the data's own normal matrices, so that nothing else is evidence.

    The error bars are calibrated on the frames of `unseen`.
    """
    basis, penalties = ridge.basis, ridge.diagonal(solution.penalty)
    grade, norms = _grade(basis, problem, np.maximum(penalties, LEAST_PENALTY))
    probes = _probes(len(penalties), POSTERIOR_PROBES)
    if (old := problem.earlier) and old.model.uncertainty:
        probes = _old_posterior_probes(problem, old, old.model.uncertainty.posterior)
    whole, *held_out = (posterior_sketch(problem, ridge, factor, probes) for factor in factors)
    noise = _calibrated(basis, unseen, solution, [sketch.matrix for sketch in held_out])
    if old and old.model.uncertainty:
        share = old.atoms / (old.atoms + unseen.atom_count)
        noise = share * old.model.uncertainty.noise + (1 - share) * noise
    return Uncertainty(grade, norms, whole, noise)


def posterior_sketch(
    problem: Problem, ridge: Ridge, factor: Floats, probes: Floats | None = None
) -> Sketch:
    scale = ridge.scale[:-1].copy()
    scale[: len(problem.numbers)] *= ~problem.is_fixed
    return _sketch(
        factor, scale, _probes(len(scale), POSTERIOR_PROBES) if probes is None else probes
    )


def _old_posterior_probes(problem: Problem, old: Earlier, sketch: Sketch) -> Floats:
    replay = replace(problem.replay_frames(), earlier=None)
    replay = replace(replay, weights=replay.weights / old.weight)
    ridge = ridge_of(replay, old.model.basis)
    return _probes_behind(sketch, factor_of(ridge, old.model.record["penalty"]), ridge.scale[:-1])


def _probes_behind(sketch: Sketch, factor: Floats, scale: Floats) -> Floats:
    """Those from which `_sketch` makes this one.

    With the factor of the replay frames alone, they give an extended model its sketch: the old one
    where the new frames add nothing, also for old data that the replay has missed.
    """
    return factor @ (sketch.matrix / scale[:, None]) * np.sqrt(sketch.counts.shape[1])


def widened(uncertainty: Uncertainty, honest: Errors, flattered: Errors) -> Uncertainty:
    """With error bars as much wider as one set of errors is larger than the other."""
    ratios = [
        honest[ALL][kind]["mae"] / max(flattered[ALL][kind]["mae"], 1e-9)
        if kind in honest[ALL]
        else 1
        for kind in ("energy", "forces")
    ]
    factors = np.repeat(np.maximum(ratios, 1), [1, len(uncertainty.noise) - 1])
    return uncertainty._replace(noise=uncertainty.noise * factors[:, None] ** 2)


def condition(factor: Floats, elements: int) -> float:
    """λmax / λmin of the normal matrix factorᵀ factor (thesis 2.3), to two digits.

    It is that of the functions, once the one-body energies are solved for.
    """
    root = factor[elements:, elements:].copy("F")
    if len(root) < 2:
        return 1.0
    products = lambda x: root.T @ (root @ x), lambda x: cho_solve((root, False), x, False, False)
    largest, inverse = (
        eigsh(LinearOperator(root.shape, product), 1, v0=np.ones(len(root)), tol=1e-3)[0][0]
        for product in products
    )
    return float(f"{largest * inverse:.1e}")


def _probes(size: int, most: int) -> Floats:
    """(size, K) orthogonal columns with entries of unit variance: exact if K reaches `size`."""
    count = min(most, size, SKETCH_NUMBERS // size)
    return np.linalg.qr(np.random.default_rng(0).normal(size=(size, count)))[0] * np.sqrt(size)


def _sketch(factor: Floats, scale: Floats, probes: Floats) -> Sketch:
    """S with S Sᵀ ≈ scale (factorᵀ factor)⁻¹ scale."""
    samples = solve_triangular(factor, probes, check_finite=False) * (scale > 0)[:, None]
    steps = STEP * scale[:, None] / np.sqrt(probes.shape[1])
    return Sketch(steps, np.rint(samples / STEP).astype(np.int64))


def _factor_of_values(basis: Basis, problem: Problem, penalties: Floats) -> tuple[Floats, Floats]:
    """The Cholesky factor of the Gram matrix of all atoms' values, and its columns' scale."""
    design, count = Design(basis), len(basis.numbers)
    gram = np.zeros((len(penalties), len(penalties)))
    for frames in ranks.my_share(list(batches(problem.frames, 4 * BATCH_ATOMS))):
        elements = basis.elements_of(np.concatenate([frame.numbers for frame in frames]))
        values = design.values(frames, np.arange(len(elements)))[:-1]
        columns = np.vstack([np.eye(count)[:, elements], values])
        dsyrk(1.0, columns.T, 1.0, gram.T, trans=True, lower=True, overwrite_c=True)
    ranks.add_up(gram)
    lengths = np.sqrt(gram.diagonal())
    scale = 1 / np.maximum(lengths, 1e-8 * lengths.max())  # symmetry can leave only rounding
    gram *= np.outer(scale, scale)
    return cholesky(gram + np.diag(penalties), overwrite_a=True, check_finite=False), scale


def _grade(basis: Basis, problem: Problem, penalties: Floats) -> tuple[Sketch, Floats]:
    """The leverage of an atom's values among those of all training atoms, and its largest."""
    factor, scale = _factor_of_values(basis, problem, penalties)
    probes, floor = _probes(len(scale), GRADE_PROBES), 0 * problem.one_body
    if (old := problem.earlier) and (tables := old.model.uncertainty):
        replay = _factor_of_values(basis, problem.replay_frames(), penalties)
        probes = _probes_behind(tables.grade, *replay)
        problem, floor = problem.new_frames(), tables.norms
    sketch = ranks.agreed(_sketch(factor, scale, probes))
    project, count = Projector(basis, sketch.matrix), len(basis.numbers)
    groups = ranks.my_share(everyone := list(batches(problem.frames, 4 * BATCH_ATOMS)))

    def largest(frames: list[Frame]) -> Floats:
        system, grades = system_of_frames(frames, basis.numbers, basis.cutoff), np.zeros(count)
        np.maximum.at(grades, system.elements, project(system))
        return grades

    grades = np.zeros((len(everyone), count))
    grades[list(ranks.my_share(range(len(everyone))))] = np.reshape(
        in_parallel(largest, groups), (-1, count)
    )
    ranks.add_up(grades)
    grades = np.maximum(grades, floor)
    return sketch, np.where(grades.any(axis=0), grades.max(axis=0), 1.0)


def _calibrated(
    basis: Basis, problem: Problem, solution: Solution, sketches: list[Floats]
) -> Floats:
    """(1 + elements, 2) floors and factors, from each fold's errors under the other folds."""
    design, sizes = Design(basis), atom_counts(problem.frames)
    chosen = random_frames(problem.frames, CALIBRATION_ATOMS)

    def held_out(members: Ints) -> Floats:
        """(3, labels) the row of the noise table, the error and the posterior variance."""
        rows, fold = problem.rows(design, members), problem.folds[members[0]]
        numbers = np.concatenate([problem.frames[k].numbers for k in members])
        place = np.where(rows.kind == ENERGY, 0, -1)
        if FORCES in rows.kind:
            place[rows.kind == FORCES] = 1 + np.repeat(basis.elements_of(numbers), 3)
        errors = abs(np.append(solution.held_out[fold], -1) @ rows.matrix)
        variances = ((sketches[fold].T @ rows.matrix[:-1]) ** 2).sum(axis=0)
        return np.array([place, errors, variances])[:, problem.weights[rows.frame, rows.kind] > 0]

    groups = []
    for fold in np.unique(problem.folds[chosen]):
        members = chosen[problem.folds[chosen] == fold]
        pieces = min(len(members), 1 + sizes[members].sum() // BATCH_ATOMS)
        groups += np.array_split(members, pieces)
    place, errors, variances = np.hstack(in_parallel(held_out, groups))

    # Without labels of a kind, the plain posterior stands.
    noise = np.tile([0, solution.loss / problem.label_count], (1 + len(basis.numbers), 1))
    for row in range(len(noise)):
        kept = place > 0 if row and (place == row).sum() < FEWEST_FORCES else place == row
        if variances[kept].any():
            noise[row] = _interval(errors[kept], variances[kept])
    return noise


def _interval(errors: Floats, variances: Floats) -> Floats:
    """The floor and factor whose interval holds COVERAGE of the errors, and does so most sharply.

    The posterior covers what more data would mend; the floor covers what the basis cannot fit.
    """
    typical, best = np.median(variances[variances > 0]), (np.inf, np.zeros(2))
    for share in (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.97):
        mix = np.array([1 - share, share / typical])
        widths = np.sqrt(mix[0] + mix[1] * variances)
        reach = np.quantile(errors / widths, COVERAGE)
        misses = errors - reach * widths
        pinball = np.maximum(COVERAGE * misses, (COVERAGE - 1) * misses).sum()
        if pinball < best[0]:
            best = pinball, mix * (reach / ndtri((1 + COVERAGE) / 2)) ** 2
    return best[1]
