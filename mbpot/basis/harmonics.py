"""Real spherical harmonics, scaled so that Y_l(u)·Y_l(v) = P_l(u·v).

Component m = -l..l sits at index l² + l + m. C_m = Y_{l,m} goes with cos mφ and
S_m = Y_{l,-m} with sin mφ, so Y_1 = (y, z, x).
"""

from functools import cache
from math import factorial, sqrt

import numpy as np

from mbpot.arrays import Floats

MAX_L = 8  # the C++ kernel unrolls its loops up to here


@cache
def recurrence() -> Floats:
    """Rows (a, b, k) at l(l+1)/2 + m, for 0 ≤ m ≤ l ≤ MAX_L.

        Y_{l,±m}     = a z Y_{l-1,±m} + b Y_{l-2,±m}        for m < l
        C_l + i S_l  = a (x + iy) (C_{l-1} + i S_{l-1})     for m = l

    k is the ladder constant between m and m + 1. With it the engines turn Y_l, and (u × ∇) Y_l
    gives the gradient on the sphere.
    """
    rows = [(1.0, 0.0, 0.0)]
    for l in range(1, MAX_L + 1):
        for m in range(l):
            norm = sqrt(l * l - m * m)
            ladder = sqrt((l - m) * (l + m + 1) / (2 if m == 0 else 4))
            rows.append(((2 * l - 1) / norm, -sqrt((l - 1) ** 2 - m * m) / norm, ladder))
        rows.append((1.0 if l == 1 else sqrt(1 - 0.5 / l), 0.0, 0.0))
    return np.array(rows)


@cache
def coupling(la: int, lb: int, L: int) -> Floats:
    """Real Clebsch-Gordan table C (2L+1, 2la+1, 2lb+1): (A × B)_M = Σ C[M,a,b] A_a B_b."""
    table = np.zeros((2 * L + 1, 2 * la + 1, 2 * lb + 1))
    for ma in range(-la, la + 1):
        for mb in range(max(-lb, -L - ma), min(lb, L - ma) + 1):
            table[L + ma + mb, la + ma, lb + mb] = _clebsch_gordan(la, ma, lb, mb, L)
    real = np.tensordot(_to_complex(L).conj().T, _to_complex(la).T @ table @ _to_complex(lb), 1)
    # An odd product is purely imaginary. It only meets other odd ones, so the i drops out.
    table = real.imag if (la + lb + L) % 2 else real.real
    return np.where(abs(table) < 1e-12, 0.0, table)


@cache
def _to_complex(l: int) -> np.ndarray:
    """U with Y_complex = U Y_real, in the Condon-Shortley phase."""
    u = np.eye(2 * l + 1, dtype=complex)
    for m in range(1, l + 1):
        u[l + m, [l + m, l - m]] = (-1) ** m * np.array([1, 1j]) / sqrt(2)
        u[l - m, [l + m, l - m]] = np.array([1, -1j]) / sqrt(2)
    return u


def _clebsch_gordan(a: int, ma: int, b: int, mb: int, c: int) -> float:
    """<a ma b mb | c ma+mb> by Racah's formula."""
    f = factorial
    scale = (2 * c + 1) * f(c + a - b) * f(c - a + b) * f(a + b - c) / f(a + b + c + 1)
    scale *= f(c + ma + mb) * f(c - ma - mb) * f(a - ma) * f(a + ma) * f(b - mb) * f(b + mb)
    total = 0.0
    for k in range(max(0, b - c - ma, a - c + mb), min(a + b - c, a - ma, b + mb) + 1):
        rising = f(k) * f(c - b + ma + k) * f(c - a - mb + k)
        total += (-1) ** k / (rising * f(a + b - c - k) * f(a - ma - k) * f(b + mb - k))
    return sqrt(scale) * total
