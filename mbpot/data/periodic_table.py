"""Measured properties of the elements, indexed by atomic number as ASE's are."""

import numpy as np

from mbpot.arrays import Floats


def _by_number(text: str, unknown: float) -> Floats:
    values = [unknown, *(unknown if word == "-" else float(word) for word in text.split())]
    return np.pad(values, (0, 119 - len(values)), constant_values=unknown)


# eV/atom, to take the element's standard state apart at 0 K: Kittel, Introduction to Solid State
# Physics, chapter 3. For H, half the molecule's dissociation energy. Each line is one period.
COHESIVE_ENERGIES = _by_number(
    """
    2.24 0.001
    1.63 3.32 5.81 7.37 4.92 2.60 0.84 0.020
    1.113 1.51 3.39 4.63 3.43 2.85 1.40 0.080
    0.934 1.84 3.90 4.85 5.31 4.10 2.92 4.28 4.39 4.44 3.49 1.35 2.81 3.85 2.96 2.46 1.22 0.116
    0.852 1.72 4.37 6.25 7.57 6.82 6.85 6.74 5.75 3.89 2.95 1.16 2.52 3.14 2.75 2.19 1.11 0.16
    0.804 1.90 4.47 4.32 3.70 3.40 - 2.14 1.86 4.14 4.05 3.04 3.14 3.29 2.42 1.60 4.43
        6.44 8.10 8.90 8.03 8.17 6.94 5.84 3.81 0.67 1.88 2.03 2.18 1.50 1.0 0.202
    0.75 1.66 4.25 6.20 5.84 5.55 4.73 3.60 2.73 3.99
    """,
    unknown=3.5,
)
# Pauling's scale. A noble gas forms no ionic bond, which NaN stands for.
ELECTRONEGATIVITIES = _by_number(
    """
    2.20 nan
    0.98 1.57 2.04 2.55 3.04 3.44 3.98 nan
    0.93 1.31 1.61 1.90 2.19 2.58 3.16 nan
    0.82 1.00 1.36 1.54 1.63 1.66 1.55 1.83 1.88 1.91 1.90 1.65 1.81 2.01 2.18 2.55 2.96 nan
    0.82 0.95 1.22 1.33 1.60 2.16 1.90 2.20 2.28 2.20 1.93 1.69 1.78 1.96 2.05 2.10 2.66 nan
    0.79 0.89 1.10 1.12 1.13 1.14 1.13 1.17 1.20 1.20 1.10 1.22 1.23 1.24 1.25 1.10 1.27
        1.30 1.50 2.36 1.90 2.20 2.20 2.28 2.54 2.00 1.62 2.33 2.02 2.00 2.20 nan
    0.70 0.90 1.10 1.30 1.50 1.38 1.36 1.28
    """,
    unknown=1.3,
)
