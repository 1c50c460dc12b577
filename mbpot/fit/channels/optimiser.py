"""Numbers that elements share, and the optimiser that moves them."""

from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints

MOMENTUM, MEMORY = 0.9, 0.95  # of the gradient, and of its squares
REFRESH = 10  # steps between eigenbases, at first
LARGEST_STEP = 3  # along an axis whose squares are out of date
PAIR_DECAY = 10  # times that of a single element's part


class Sharing(NamedTuple):
    """How far the elements may differ."""

    rate: float  # of their own parts, over that of the shared one
    decay: float
    noise: float  # by which their channels differ at the start


# The second is for data that never mixes all elements, whose mixtures a free fit would get wrong.
FREE, RESTRAINED = Sharing(1, 0.01, 1), Sharing(0.4, 0.13, 0.3)


class Soap:
    """Adam in the eigenbases of a matrix's gradients (Vyas et al., arXiv:2409.11321).

    Basis functions are so alike that plain Adam would need many times the steps.
    """

    def __init__(self, rows: int, columns: int) -> None:
        self._mean, self._squares = np.zeros((2, rows, columns))
        self._covariances = [np.zeros((size, size)) for size in (rows, columns)]
        self._axes: list[np.ndarray] = [np.eye(rows), np.eye(columns)]
        self._steps = 0

    def direction(self, gradient: Floats) -> Floats:
        """Uphill, with entries of about 1 while the gradients agree."""
        for covariance, rows in zip(self._covariances, (gradient, gradient.T), strict=True):
            covariance += (1 - MEMORY) * (rows @ rows.T - covariance)
        if self._steps % max(REFRESH, int(self._steps**0.5)) == 0:
            axes = [np.linalg.eigh(covariance)[1] for covariance in self._covariances]
            left, right = ((old.T @ new) ** 2 for old, new in zip(self._axes, axes, strict=True))
            self._squares, self._axes = left.T @ self._squares @ right, axes
        (left, right), self._steps = self._axes, self._steps + 1
        self._mean += (1 - MOMENTUM) * (gradient - self._mean)
        self._squares += (1 - MEMORY) * ((left.T @ gradient @ right) ** 2 - self._squares)
        mean = left.T @ self._mean @ right / (1 - MOMENTUM**self._steps)
        spread = np.sqrt(self._squares / (1 - MEMORY**self._steps))
        steps = mean / (spread + 1e-7 * spread.max() + 1e-300)
        return left @ steps.clip(-LARGEST_STEP, LARGEST_STEP) @ right.T


class Matrix:
    """Numbers that all elements use alike."""

    def __init__(self, values: Floats, decay: float) -> None:
        self.values, self._decay, self._optimiser = values, decay, Soap(*values.shape)

    def descend(self, gradient: Floats, rate: float) -> None:
        self.values -= rate * (self._optimiser.direction(gradient) + self._decay * self.values)


class Shared:
    """An array (elements, ..., columns) with one or two axes of elements, as a sum of parts.

    One part serves all elements, and there is one for each element on each axis, and for each pair.
    These decay, so that a pair without data takes after those with data.
    """

    def __init__(self, elements: int, axes: int, columns: int, sharing: Sharing) -> None:
        own = np.eye(elements)[: elements * (elements > 1)]  # a lone element needs none
        members: np.ndarray = np.vstack([np.ones(elements), own])
        kinds: Ints = np.arange(len(members)).clip(0, 1)
        if axes == 2:
            members, kinds = np.kron(members, members), np.add.outer(kinds, kinds).ravel()
        self.parts = np.zeros((len(members), columns))  # the shared one, then the last axis's
        self._members, self._shape = members, (*[elements] * axes, columns)
        self._rates = np.where(kinds, sharing.rate, 1)[:, None]
        self._decays = sharing.decay * np.array([0, 1, PAIR_DECAY])[kinds, None]
        self._optimiser = Soap(*self.parts.shape)

    @property
    def values(self) -> Floats:
        return (self._members.T @ self.parts).reshape(self._shape)

    def descend(self, gradient: Floats, rate: float) -> None:
        direction = self._optimiser.direction(self._members @ gradient.reshape(-1, self._shape[-1]))
        self.parts -= rate * (self._rates * direction + self._decays * self.parts)
