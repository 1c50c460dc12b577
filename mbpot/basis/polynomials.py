"""The classical polynomials and the cosine cutoff of the `distances` descriptor (thesis 6.1.2)."""

from math import factorial, pi
from typing import Literal, NamedTuple

import numpy as np

from mbpot.arrays import Floats

Name = Literal["legendre", "chebyshev", "laguerre", "hermite"]


class Family(NamedTuple):
    name: Name = "legendre"
    taper: float = 0.4  # the share of a cutoff over which f_cut falls from 1 to 0

    def cutoff_function(self, share: Floats) -> Floats:
        """f_cut, at this share of the cutoff."""
        return (1 + np.cos(pi * np.clip(1 + (share - 1) / self.taper, 0, 1))) / 2

    def recurrence(self, count: int, longest: float) -> Floats:
        """Rows (a, b, c) for n = 1..count, with P_0 = 1 and P_n = (a r + b) P_{n-1} + c P_{n-2}.

        Legendre and Chebyshev polynomials span [0, longest]. The others take r in Å as it is.
        """
        n = np.arange(1.0, count + 1)
        match self.name:
            case "laguerre":
                return np.column_stack([-1 / n, (2 * n - 1) / n, (1 - n) / n])
            case "hermite":  # the probabilists', He_n
                return np.column_stack([1 + 0 * n, 0 * n, 1 - n])
            case "legendre":
                a, c = (2 * n - 1) / n, (1 - n) / n
            case "chebyshev":
                a, c = np.minimum(n, 2), -np.ones(count)
        return np.column_stack([2 * a / longest, -a, c])


def cosine_series() -> Floats:
    """f_cut = (1 + cos πs) / 2 = ½ + u Σ_k c_k u²ᵏ with u = s - ½, exact to rounding on [0, 1].

    The c_k, highest first. Vector units have no cosine.
    """
    return np.array(
        [-((-1) ** k) * pi ** (2 * k + 1) / factorial(2 * k + 1) / 2 for k in range(10, -1, -1)]
    )
