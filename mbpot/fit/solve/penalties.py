"""What the penalty measures: λ Σ_f stiffness_f c_f², for columns scaled to unit length."""

from math import prod, sqrt
from typing import Literal, NamedTuple

import numpy as np

from mbpot.arrays import Floats
from mbpot.basis import trees
from mbpot.basis.angles import Function
from mbpot.basis.basis import AnyFunction, Basis

Name = Literal["roughness", "l2", "sobolev", "body-order"]


def roughness(function: AnyFunction) -> float:
    """Radial wiggles overfit far more readily than angular ones, and more so in products."""
    if not isinstance(function, Function):
        return prod(1 + degree for degree in function.degrees) / 2.5
    radial = prod((1 + bond.n) ** 2 for bond in function.bonds)
    angular = sqrt(1 + sum(bond.l for bond in function.bonds))
    return radial * angular * (1 + function.element_degree) / 25


class Norm(NamedTuple):
    """All but "roughness" are the thesis's (8.1.1), which weigh the plain coefficients."""

    name: Name = "roughness"
    order: float = 0.5  # s of the Sobolev norms

    @property
    def penalties(self) -> tuple[float, float, float]:
        """The lowest λ to try, the first, and the highest."""
        return (1e-12, 1e-7, 1e-2) if self.name == "roughness" else (1e-12, 1e-3, 1e6)

    def stiffness(self, basis: Basis, scale: Floats) -> Floats:
        """(elements + functions,) for columns that were multiplied by `scale`."""
        own = np.array([0.0] * len(basis.numbers) + [self._weight(f) for f in basis.functions])
        return own if self.name == "roughness" else own * scale**2

    def _weight(self, function: AnyFunction) -> float:
        if self.name == "roughness":
            return roughness(function) ** 2
        atoms = trees.atom_count(function.shape)
        power = {"l2": 0, "sobolev": self.order, "body-order": self.order + atoms}[self.name]
        return (1 + function.degree**2) ** power


ROUGHNESS = Norm()
