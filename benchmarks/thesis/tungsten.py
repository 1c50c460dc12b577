"""Section 8.1, on 1000 frames of W-14. Forces are in eV/Å, and energies in eV for a frame."""

from dataclasses import replace
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
from common import DATA, ROOT, as_in_the_thesis, print_row

from mbpot import Frame, Settings, fit_model, read_frames
from mbpot.basis.basis import Basis
from mbpot.fit.problem.problem import Problem
from mbpot.fit.progress import SILENT
from mbpot.fit.search.blocks import grow_blocks
from mbpot.fit.solve.cross_validation import held_out_residuals
from mbpot.fit.solve.penalties import stiffness
from mbpot.fit.solve.posterior import condition
from mbpot.fit.solve.ridge import Solution, ridge_of
from mbpot.scoring.counts import ENERGY, FORCES

CUTOFFS = {2: 5.0, 3: 5.0, 41: 3.5, 42: 3.5, 51: 3.5}
DEGREES = {2: 20, 3: 10, 41: 4, 42: 4, 51: 2}  # for figure 8.5, where the thesis names none
ERRORS = [f"{label} {norm}" for label in "FE" for norm in ("MAE", "RMSE", "WCE")]


@cache
def frames() -> list[Frame]:
    """In random order and without groups, so that the folds are random too."""
    every = read_frames([DATA / "w14" / "W14.extxyz.gz"])
    chosen = np.random.default_rng(0).permutation(len(every))[:1000]
    return [replace(every[k], group="W-14") for k in chosen]


def errors(problem: Problem, basis: Basis, solution: Solution) -> list[float]:
    """ERRORS of the cross-validation, each the mean over the folds."""
    found, by_fold = held_out_residuals(problem, basis, solution.held_out), []
    atoms = np.array([len(frame) for frame in problem.frames])
    for fold in range(problem.fold_count):
        own = problem.folds == fold
        for kind, unit in ((FORCES, np.ones(own.sum())), (ENERGY, atoms[own])):
            counts, absolute, squared, largest = (column[own, kind] for column in found)
            mae, mse = absolute @ unit / counts.sum(), squared @ unit**2 / counts.sum()
            by_fold += [mae, mse**0.5, (largest * unit).max()]
    return np.reshape(by_fold, (-1, len(ERRORS))).mean(axis=0).tolist()


def polynomials() -> None:
    """Figure 8.4: pairs and triples to degree 20, in eight folds."""
    print_row("polynomials", "α", "condition", *ERRORS)
    for name in ("laguerre", "legendre", "chebyshev"):
        task = as_in_the_thesis(
            frames(), polynomials=name, degree={2: 20, 3: 20}, cutoffs=(5.0,), folds=8
        )
        basis, ridge = task.catalogue.given, ridge_of(task.problem, task.catalogue.given)
        for penalty in (0.0007 if name == "laguerre" else 0.007, 0.1, 1.0, 10.0):
            found = ridge.fit(penalty)
            ratio = condition(found.factors[0], len(basis.numbers))
            print_row(name, found.penalty, ratio, *errors(task.problem, basis, found))


def norms() -> None:
    """Figure 8.5: each penalty with each largest shape, in nine folds, at its best α."""
    task = as_in_the_thesis(
        frames(), polynomials="laguerre", degree=DEGREES, cutoffs=CUTOFFS, folds=9
    )
    problem, pool = task.problem, task.catalogue.given
    whole = ridge_of(problem, pool)
    print_row("largest shape", "functions", "norm", "α", *ERRORS)
    for largest in DEGREES:
        chosen = np.flatnonzero([f.shape <= largest for f in pool.functions])
        ridge = whole.subset(chosen)
        basis = ridge.basis
        for name in ("l2", "sobolev", "body-order"):
            weights = stiffness(replace(problem.settings, norm=name), basis, ridge.scale[:-1])
            found = replace(ridge, stiffness=weights).fit(1e-3, tune=True)
            print_row(largest, len(basis), name, found.penalty, *errors(problem, basis, found))


def adaptive() -> None:
    """Figure 8.7: algorithm 2 up to four atoms, with α chosen at each step and with one α."""
    cutoffs = {shape: cutoff for shape, cutoff in CUTOFFS.items() if shape < 50}
    task = as_in_the_thesis(frames(), polynomials="laguerre", degree=0, cutoffs=cutoffs)
    figure, axes = plt.subplots(1, 3, figsize=(10.8, 3.2), layout="constrained")
    print_row("α", "functions", *ERRORS)
    penalty = None
    for label in ("chosen at each step", "fixed at the last of those"):
        settings = replace(task.problem.settings, max_cost=300, penalty=penalty)
        steps = grow_blocks(replace(task.problem, settings=settings), task.catalogue, SILENT)
        sizes, best, penalty = (
            [len(s.basis) for s in steps],
            min(steps, key=lambda s: s.loss),
            steps[-1].penalty,
        )
        axes[0].plot(
            sizes,
            [(s.loss / task.problem.label_count) ** 0.5 for s in steps],
            ".-",
            label=f"α {label}",
        )
        axes[1].semilogy(sizes, [s.penalty for s in steps], ".-")
        found = ridge_of(task.problem, best.basis).fit(best.penalty)
        print_row(label, len(best.basis), *errors(task.problem, best.basis, found))
        for shape in cutoffs if settings.penalty is None else ():
            degrees = [
                max((f.degree for f in s.basis.functions if f.shape == shape), default=0)
                for s in steps
            ]
            axes[2].step(sizes, degrees, where="post", label=f"shape {shape}")
    for axis, name in zip(axes, ("cross-validated RMSE of all labels", "α", "degree"), strict=True):
        axis.set(xlabel="functions", ylabel=name, xscale="log")
    axes[0].set_ylim(0, 0.6)
    axes[0].legend(fontsize="small"), axes[2].legend(fontsize="small")
    figure.savefig(ROOT / "docs" / "thesis.png", dpi=100)


def defaults() -> None:
    """The default search to cost 2: the errors on the fold that had no say in it."""
    model = fit_model(frames(), Settings(max_cost=2))
    found = model.record["errors"]["cross-validation"]["all"]
    print_row("functions", *ERRORS[:3], "E MAE, eV/atom")
    print_row(
        len(model.basis), *(e / 1e3 for e in found["forces"].values()), found["energy"]["mae"] / 1e3
    )
