"""The numbers that gradient descent moves: a network's, for functions of mean 0 and spread 1."""

import numpy as np

from mbpot.arrays import Floats
from mbpot.basis.angles import EMBEDDED
from mbpot.basis.basis import Basis
from mbpot.engine.design import Design
from mbpot.fit.channels.network import POLYNOMIALS, Network, Numbers
from mbpot.fit.channels.optimiser import Matrix, Shared, Sharing
from mbpot.fit.problem.problem import Problem

MOMENT_ATOMS = 2000  # from which each function's mean and spread are taken
# Scaled weights of 1 give a unit an argument of about the first. They start at the second.
ARGUMENT, FIRST_WEIGHT, WEIGHT_DECAY = 4.0, 0.3, 0.01


class Scaled:
    """`parts` are the mixtures, the amplitudes with an offset, the weights, and the biases."""

    def __init__(
        self, network: Network, problem: Problem, sharing: Sharing, rng: np.random.Generator
    ) -> None:
        basis, count = network.basis, len(network.basis.numbers)
        inputs = basis.embedding_in_use.inputs if basis.embedding_in_use else ()
        self._inputs = [basis.functions.index(f) for f in inputs]
        units = sum(f.shape == EMBEDDED for f in basis.functions)
        self._weight = ARGUMENT / np.sqrt(len(inputs) or 1)
        self.parts: list[Shared | Matrix] = [
            _first_mixtures(network, sharing, rng),
            Shared(count, 1, len(basis) + 1, sharing),
            Matrix(rng.normal(0, FIRST_WEIGHT, size=(units, len(inputs))), WEIGHT_DECAY),
            Shared(count, 1, units, sharing),
        ]
        self._means: Floats = np.zeros((count, len(basis)))
        self._spreads: Floats = np.ones(len(basis))
        self._means, self._spreads = _moments(network.frozen(self.numbers), problem)
        self._means[:, len(basis) - units :], self._spreads[len(basis) - units :] = 0.5, 1

    @property
    def numbers(self) -> Numbers:
        mixtures, amplitudes, weights, biases = (part.values for part in self.parts)
        weights = self._weight * weights / self._spreads[self._inputs]
        biases = biases - self._means[:, self._inputs] @ weights.T
        return Numbers(mixtures, amplitudes[:, :-1] / self._spreads, weights, biases)

    @property
    def offsets(self) -> Floats:
        """(elements,) what each atom's energy has besides the network's."""
        amplitudes, offsets = np.hsplit(self.parts[1].values, [-1])
        return offsets[:, 0] - np.vecdot(amplitudes / self._spreads, self._means)

    def gradients(self, by: Numbers, by_offset: Floats) -> list[Floats]:
        """By the `parts`, from those by the network's numbers and by the offsets."""
        by_amplitude = (by.amplitudes - by_offset[:, None] * self._means) / self._spreads
        by_weight = by.weights - by.biases.T @ self._means[:, self._inputs]
        by_weight *= self._weight / self._spreads[self._inputs]
        return [by.mixtures, np.column_stack([by_amplitude, by_offset]), by_weight, by.biases]


def _first_mixtures(network: Network, sharing: Sharing, rng: np.random.Generator) -> Shared:
    """Single polynomials, with smooth noise that tells the neighbours' elements apart."""
    count, ranks = len(network.basis.numbers), [bond.n for bond in network.bonds]
    mixtures = Shared(count, 2, len(ranks) * POLYNOMIALS, sharing)
    parts = mixtures.parts.reshape(-1, len(ranks), POLYNOMIALS)
    parts[0], noisy = np.eye(POLYNOMIALS)[ranks], parts[1 : 1 + count]
    noisy += sharing.noise * rng.normal(size=noisy.shape) / np.arange(1, 1 + POLYNOMIALS)
    return mixtures


def _moments(basis: Basis, problem: Problem) -> tuple[Floats, Floats]:
    """Each function's mean on each element (elements, functions), and its spread (functions,)."""
    frames = problem.sample(MOMENT_ATOMS).frames
    elements = basis.elements_of(np.concatenate([frame.numbers for frame in frames]))
    values = Design(basis).values(frames, np.arange(len(elements)))[:-1].T
    members = elements == np.arange(len(basis.numbers))[:, None]
    means = members @ values / members.sum(axis=1, keepdims=True).clip(1)
    # In perfect crystals a function may not vary at all.
    spreads = np.hypot((values - means[elements]).std(axis=0), 1e-3 * abs(values).mean(axis=0))
    return means, spreads + 1e-6
