"""Inequalities on a fit: this energy is at least so high, or so far above that one.

With H the penalised normal matrix, the cheapest change that meets the rows C c ≥ d is H⁻¹ Cᵀ μ,
where μ ≥ 0 solves a small non-negative least-squares problem. It adds μᵀ C H⁻¹ Cᵀ μ to the loss,
so a bound that already holds, or that the data leaves open, costs nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ase import Atoms
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from mbpot.arrays import Floats
from mbpot.data.frame import Frame
from mbpot.engine.design import Design
from mbpot.engine.threads import in_parallel
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.ridge import Ridge, Solution
from mbpot.fit.stability.starts import SLACK
from mbpot.fit.stability.stress_test import Walk

LEEWAY = 0.02  # eV/atom; what a bound may be missed by grows from this with its size
LEAST_RISE = 0.001  # eV/atom, in the first step of a scan
SOFTNESSES = 10.0 ** np.arange(-2, 9, 0.5)  # tried in turn, until the bounds are affordable


class Bounds:
    def __init__(self, problem: Problem, ridge: Ridge, scans: Sequence[Sequence[Atoms]]) -> None:
        """Along each of the `scans` the energy must rise, and ever more steeply."""
        self._problem, self._ridge, self._design = problem, ridge, Design(ridge.basis)
        # A row times (solution, -1) is by how much its bound is met, in units of its leeway.
        self._rows = np.zeros((0, len(ridge.total)))
        for energies in in_parallel(self._energies, scans):
            self._add(np.diff(energies, axis=0), LEAST_RISE * np.arange(1, len(energies)))

    def _energies(self, structures: Sequence[Atoms]) -> Floats:
        """(structures, columns): times (solution, -1), the energies per atom."""
        frames = [Frame.of(atoms, energy=0.0) for atoms in structures]
        rows = replace(self._problem, frames=frames).rows(self._design, np.arange(len(frames)))
        return rows.matrix.T

    def _add(self, rows: Floats, least: Floats) -> None:
        rows[:, -1] += least
        self._rows = np.vstack([self._rows, rows / (LEEWAY + abs(least))[:, None]])

    def add_failures(self, walks: Sequence[Walk]) -> list[Walk]:
        """Return the walks that failed, whose last structures must now lie above their start."""
        failed = [walk for walk in walks if walk.has_failed]
        for (start, kT, _, margin), snapshots, _, _ in failed:
            rows = self._energies([start.reference, *snapshots[-8:]])
            self._add(rows[1:] - rows[0], np.full(len(rows) - 1, kT + margin + SLACK - start.slack))
        return failed

    def enforced(self, solution: Solution, allowance: float) -> Solution:
        """The solution that best meets the bounds for a rise in the loss of at most `allowance`."""
        missed = -self._rows @ np.append(solution.whole, -1)
        if (missed <= 0).all():
            return solution
        root, scale = (
            self._ridge.solve(self._ridge.total, solution.penalty)[1].T,
            self._ridge.scale[:-1],
        )
        whitened = solve_triangular(root, (self._rows[:, :-1] * scale).T, lower=True)
        lengths = np.maximum(np.linalg.norm(whitened, axis=0), 1e-30)
        cosines = (whitened / lengths).T @ (whitened / lengths)
        for softness in SOFTNESSES:
            slack = 1e-10 + softness / solution.loss / lengths**2
            factor = cholesky(cosines + np.diag(slack), lower=True)
            target = solve_triangular(factor, missed / lengths, lower=True)
            step = whitened @ (nnls(factor.T, target, maxiter=30 * len(target))[0] / lengths)
            if step @ step <= allowance:
                change = scale * solve_triangular(root, step, lower=True, trans="T")
                loss = solution.loss + float(step @ step)
                return Solution(
                    solution.penalty, loss, solution.whole + change, solution.held_out + change
                )
        return solution
