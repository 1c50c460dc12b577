"""Stochastic gradient descent on a small model, of which the channels and embedding are kept."""

from collections.abc import Iterator, Sequence

import numpy as np

from mbpot.arrays import Floats
from mbpot.basis.basis import Basis
from mbpot.fit.channels.batches import Batch, DataLoss, SyntheticLoss
from mbpot.fit.channels.network import Network
from mbpot.fit.channels.optimiser import FREE, RESTRAINED
from mbpot.fit.channels.scaled import Scaled
from mbpot.fit.problem.problem import Problem
from mbpot.fit.solve.normal_equations import Advance

MOST_EPOCHS = 100  # small data is learned by then
RATE, WARM_UP = 0.012, 20  # it rises for so many steps, and falls linearly to zero
# Of the data's gradient. It leaves half as many holes, and twice as much costs 5% in the errors.
SYNTHETIC_SHARE = 0.05
type Loss = DataLoss | SyntheticLoss


def _shuffled(batches: Sequence[Batch], rng: np.random.Generator) -> Iterator[Batch]:
    while True:
        yield from (batches[k] for k in rng.permutation(len(batches)))


def _gradients(network: Network, scaled: Scaled, loss: Loss, batch: Batch) -> list[Floats]:
    system, offsets = batch.system, scaled.offsets
    energies, forces, total = network.predict(system)
    on_energies, on_forces = loss.pulls(batch, energies + offsets[system.elements], forces)
    by_offset = np.bincount(system.elements, on_energies, len(offsets))
    return scaled.gradients(network.gradients(system, total, on_energies, on_forces), by_offset)


def learn(basis: Basis, problem: Problem, steps: int, advance: Advance | None) -> Basis:
    """The basis, with channels and units that suit the problem and its synthetic frames."""
    losses: list[Loss] = [DataLoss(problem, basis.cutoff)]
    losses += [SyntheticLoss(problem.synthetic, basis.cutoff)] if problem.synthetic else []
    systems = (batch.system for loss in losses for batch in loss.batches)
    network = Network(basis, max(systems, key=lambda system: np.diff(system.first).max()))
    rng = np.random.default_rng(0)
    scaled = Scaled(network, problem, RESTRAINED if problem.contrast_penalty else FREE, rng)
    steps = min(steps, MOST_EPOCHS * len(losses[0].batches))
    streams = [(loss, _shuffled(loss.batches, rng)) for loss in losses]
    for step in range(steps):
        network.set(scaled.numbers)
        gradients = [_gradients(network, scaled, loss, next(stream)) for loss, stream in streams]
        rate = RATE * min(1 - step / steps, (1 + step) / WARM_UP)
        for part, of_data, *others in zip(scaled.parts, *gradients, strict=True):
            # Far from the data gradients are huge, so they only get a share of the data's length.
            length = SYNTHETIC_SHARE * np.linalg.norm(of_data)
            if of_data.size:
                part.descend(
                    of_data + sum(g * length / (np.linalg.norm(g) or 1) for g in others), rate
                )
        if advance:
            advance(step / steps)
    return network.frozen(scaled.numbers)
