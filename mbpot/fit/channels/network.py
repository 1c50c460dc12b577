"""A small model whose coefficients, channels and embedding all vary, and the gradient of its loss.

For residuals that pull on the energies with e and on the forces with v, that gradient is
d/dθ (e E - v·∇E). The second term is a derivative along v, so one more pass over the atoms,
moved a little along v, gives it by a finite difference.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import csr_array

from mbpot.arrays import Floats
from mbpot.basis import splines
from mbpot.basis.basis import Basis
from mbpot.basis.embedding import Embedding
from mbpot.engine.lanes import LANES, aligned_zeros
from mbpot.engine.neighbours import System
from mbpot.engine.passes import Tally
from mbpot.engine.sensitivities import Sensitivities, add_sensitivities
from mbpot.engine.slots import new_scratch, spline_columns
from mbpot.model.plan import Planner, tiled

POLYNOMIALS, KNOTS = 10, 16  # a channel mixes so many, and is a spline through the mixture
DAMPING = 0.4  # polynomial k is divided by this power of 1 + k, so that wiggles are learned last
NUDGE = 1e-7  # Å, the largest move of the finite difference


class Numbers(NamedTuple):
    """All that is learned, or a gradient by it."""

    mixtures: Floats  # (centres, neighbours, channels · POLYNOMIALS)
    amplitudes: Floats  # (centres, functions)
    weights: Floats  # (units, inputs) of the embedding
    biases: Floats  # (centres, units)


class Network:
    """Its basis has stars and whole tiles of units alone, with no centre weighting."""

    def __init__(self, basis: Basis, largest: System) -> None:
        """It has room for systems with no more neighbours than in `largest`."""
        planner, t = Planner(basis), np.arange(1, KNOTS + 1) / KNOTS
        self.basis, self.bonds = basis, planner.learned
        self._sums, self._products = planner.sums, planner.products()
        self._functions, self._dots = planner.functions(), planner.dots(np.zeros(len(basis)))
        self._scratch = new_scratch(self._sums, self._products.sizes, largest)
        self._columns = spline_columns(self._sums)[1]
        sizes = np.arange(1, 1 + POLYNOMIALS)[:, None] ** -DAMPING
        self._values = sizes * t**2 * chebvander(2 * t - 1, POLYNOMIALS - 1).T
        self._cubics = self._values @ splines.cubics(KNOTS).reshape(KNOTS, -1)
        self._products.rests[:] = 0  # they only shift each element's energy, which is free here
        self._spread = self._amplitude_map()

    def _amplitude_map(self) -> csr_array:
        """(sources, functions) where each function's amplitude goes among the dots."""
        place = {
            (target, int(self._dots.sources[k, 0])): k
            for target, _, first, stop in self._dots.dots.tolist()
            for k in range(first, stop)
        }
        pairs = self._functions[:, :2].tolist()
        rows = [place[key] for left, right in pairs for key in ((left, right), (right, left))]
        return csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)) // 2)))

    def set(self, numbers: Numbers) -> None:
        cubics = self._cubics.T @ numbers.mixtures.reshape(-1, len(self.bonds), POLYNOMIALS).mT
        self._scratch.splines[:, self._columns] = cubics.reshape(-1, len(self.bonds))
        self._dots.amplitudes[:] = self._spread @ numbers.amplitudes.T
        self._products.unit_weights[:] = tiled(numbers.weights)
        self._products.biases[:] = numbers.biases.T

    def frozen(self, numbers: Numbers) -> Basis:
        mixtures, _, weights, biases = numbers
        values = mixtures.reshape(*mixtures.shape[:2], -1, POLYNOMIALS) @ self._values
        learned = [dict[tuple[int, int], Floats]() for _ in self.basis.shells]
        for bond, knotted in zip(self.bonds, np.moveaxis(values, 2, 0).round(5), strict=True):
            learned[bond.shell][bond.l, bond.n] = knotted
        shells = (replace(s, learned=c) for s, c in zip(self.basis.shells, learned, strict=True))
        inputs = self.basis.embedding.inputs if self.basis.embedding else ()
        embedding = Embedding(inputs, weights, biases.T)
        return replace(self.basis, shells=tuple(shells), embedding=embedding)

    def predict(self, system: System) -> tuple[Floats, Floats, Numbers]:
        """Energies (atoms,), forces (atoms, 3), and the total energy's gradient."""
        tally, total = self._run(system, np.ones(len(system.sites)), with_forces=True)
        return tally.energies[:, 0], tally.forces.reshape(-1, 3), total

    def gradients(
        self, system: System, total: Numbers, on_energies: Floats, on_forces: Floats
    ) -> Numbers:
        """Of Σ on_energies · energies + on_forces · forces. `total` is from `predict`."""
        step, sites = NUDGE / (abs(on_forces).max() or 1), system.sites.copy()
        sites[:, :3] -= step * on_forces
        _, moved = self._run(system._replace(sites=sites), on_energies + 1 / step)
        return Numbers(*(a - b / step for a, b in zip(moved, total, strict=True)))

    def _run(
        self, system: System, seeds: Floats, with_forces: bool = False
    ) -> tuple[Tally, Numbers]:
        atoms, count, table = len(seeds), len(self.basis.numbers), self._scratch.splines
        forces, nothing = np.zeros(3 * atoms * with_forces), np.zeros((atoms, 0))
        tally = Tally(np.zeros((atoms, 1)), forces, aligned_zeros(6), nothing, nothing)
        blocks, rows = len(system.blocks), map(len, (self._products.inputs, self._products.biases))
        out = Sensitivities(
            np.zeros((count, len(self.basis))),
            aligned_zeros(table.size // LANES).reshape(table.shape),
            *(aligned_zeros(blocks * n).reshape(blocks, n, LANES) for n in rows),
        )
        plan = self._sums, self._products, self._dots, self._functions
        add_sensitivities(*plan, system, self._scratch, seeds, tally, out)
        by_cubic = out.splines[:, self._columns].reshape(count**2, -1, len(self.bonds))
        by_mixture = (self._cubics @ by_cubic).mT.reshape(count, count, -1)
        by_weight = np.tensordot(out.arguments, out.inputs, ([0, 2], [0, 2]))
        by_bias = np.eye(count)[:, system.elements[system.blocks[:, 0]]] @ out.arguments.sum(axis=2)
        return tally, Numbers(by_mixture, out.amplitudes, by_weight, by_bias)
