"""The energy as the method defines it: a sum over bodies, each from its lengths and cosines.

It shares no code with the engines. Neighbours come from ASE, harmonics from SciPy, and the
complex Clebsch-Gordan coefficients from SymPy.
"""

from functools import cache
from itertools import combinations, permutations

import numpy as np
from ase.neighborlist import neighbor_list
from scipy.interpolate import CubicSpline
from scipy.sparse.csgraph import shortest_path
from scipy.special import eval_chebyt, eval_hermitenorm, eval_laguerre, eval_legendre, sph_harm_y
from sympy.physics.wigner import clebsch_gordan

from mbpot.basis.angles import EMBEDDED, LEARNED, Bond

# For each bond of a shape: the bond at whose end it starts, or None for the centre.
TREES = {
    2: [None],
    3: [None, None],
    41: [None, None, 1],
    42: [None, None, None],
    51: [None, 0, None, 2],
    52: [None, None, None, 2],
    53: [None, None, None, None],
}
PARENTS = {shape: [0 if k is None else k + 1 for k in tree] for shape, tree in TREES.items()}
PARENTS[51] = [0, 0, 1, 2]
POLYNOMIALS = {
    "legendre": lambda n, r, longest: eval_legendre(n, 2 * r / longest - 1),
    "chebyshev": lambda n, r, longest: eval_chebyt(n, 2 * r / longest - 1),
    "laguerre": lambda n, r, _: eval_laguerre(n, r),
    "hermite": lambda n, r, _: eval_hermitenorm(n, r),
}


def frozen(core, pair, r):
    outer, width = core.outer[pair], core.width[pair]
    s = (outer - r) / width
    return np.select([s < 0, s > 1], [r, outer - width / 2], r + width * (s**3 - s**4 / 2))


def zbl(r, za, zb):
    x = r * (za**0.23 + zb**0.23) / 0.46850
    screening = 0.18175 * np.exp(-3.19980 * x) + 0.50986 * np.exp(-0.94229 * x)
    screening += 0.28022 * np.exp(-0.40290 * x) + 0.02817 * np.exp(-0.20162 * x)
    return 14.399645 * za * zb / r * screening


@cache
def _clebsch_gordan(la, lb, L):
    table = np.zeros((2 * L + 1, 2 * la + 1, 2 * lb + 1))
    for a, b in np.ndindex(2 * la + 1, 2 * lb + 1):
        if abs(M := a - la + b - lb) <= L:
            table[M + L, a, b] = clebsch_gordan(la, lb, L, a - la, b - lb, M)
    return table


def angular(orders, L, cosines):
    """The angular factor of bodies, from their matrices of cosines (bodies, bonds, bonds)."""
    if len(orders) <= 2:
        return eval_legendre(L, cosines[:, 0, -1])
    # Any directions with these cosines will do.
    eigenvalues, vectors = np.linalg.eigh(cosines)
    x, y, z = np.moveaxis((vectors * np.sqrt(abs(eigenvalues))[:, None])[..., -3:], -1, 0)
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    harmonics = [
        sph_harm_y(l, np.arange(-l, l + 1), polar[:, [k]], azimuth[:, [k]])
        * np.sqrt(4 * np.pi / (2 * l + 1))
        for k, l in enumerate(orders)
    ]

    def coupled(k):
        table = _clebsch_gordan(orders[k], orders[k + 1], L)
        return np.einsum("Mab,sa,sb->sM", table, harmonics[k], harmonics[k + 1], optimize=True)

    left = harmonics[0] if len(orders) == 3 else coupled(0)
    return (left.conj() * coupled(len(orders) - 2)).sum(axis=1).real


def atom_energies(model, atoms):
    basis = model.basis
    element = np.array([basis.numbers.index(z) for z in atoms.numbers])
    i, j, r, d = neighbor_list("ijdD", atoms, max(s.cutoff.max() for s in basis.shells))
    pair = element[i], element[j]
    outer, width = basis.core.outer[pair], basis.core.width[pair]
    rho = frozen(basis.core, pair, r)
    charges = atoms.numbers[i], atoms.numbers[j]
    energies = model.one_body[element].copy()
    np.add.at(energies, i, (zbl(r, *charges) - zbl(rho, *charges)) / 2)

    def radial(bond):
        shell = basis.shells[bond.shell]
        cutoff = shell.cutoff[pair]
        t = np.maximum(cutoff - rho, 0) / (cutoff - outer + width / 2)
        if bond.weighting == LEARNED:
            values = np.pad(shell.learned[bond.l, bond.n][pair], [(0, 0), (1, 0)]).T
            ends = (1, 0 * t), (2, 0 * t)
            spline = CubicSpline(np.linspace(0, 1, len(values)), values, bc_type=ends)
            return spline(t).diagonal()
        p = [0, shell.recurrence[0, 0] * t**2]
        for a, b, c in shell.recurrence[1 : bond.n + 1]:
            p.append((a * t + b) * p[-1] + c * p[-2])
        return p[-1] * basis.weights[bond.weighting, element[j]]

    if model.wall:
        # Only an atom's own sums have one: those that it only sends do not.
        own = {
            b.shell
            for f in basis.evaluated
            if f.shape != EMBEDDED
            for b, parent in zip(f.bonds, TREES[f.shape], strict=True)
            if parent is None
        }
        for shell in own | {basis.swept_shells[0]}:
            density = np.bincount(i, radial(Bond(0, 0, shell)), len(atoms))
            excess = np.maximum(density / model.wall.onsets[shell] - 1, 0)
            energies += model.wall.strength * excess**5

    def distance_values(function):
        """Every way to lay the tree on distinct atoms, each body once for each symmetry."""
        parents, cutoffs = PARENTS[function.shape], basis.shells[function.shell].cutoff
        members = np.flatnonzero(element == function.elements[0])[:, None]
        arms = np.zeros((len(members), 1, 3))
        for parent, z in zip(parents, function.elements[1:], strict=True):
            is_bond = (element[j] == z) & (r < cutoffs[pair])
            body, new = np.nonzero((members[:, [parent]] == i) & is_bond)
            arm = (arms[body, parent] + d[new])[:, None]
            is_new = np.linalg.norm(arms[body] - arm, axis=2).min(axis=1) > 1e-6
            members = np.column_stack([members[body], j[new]])[is_new]
            arms = np.hstack([arms[body], arm])[is_new]
        graph = np.zeros((len(parents) + 1,) * 2, int)
        graph[parents, range(1, len(graph))] = 1
        steps, values = shortest_path(graph, directed=False), np.ones(len(arms))
        for (a, b), n in zip(combinations(range(len(graph)), 2), function.degrees, strict=True):
            ends = function.elements[a], function.elements[b]
            length = frozen(basis.core, ends, np.linalg.norm(arms[:, a] - arms[:, b], axis=1))
            values *= POLYNOMIALS[basis.family.name](n, length, steps[a, b] * cutoffs.max())
            if steps[a, b] == 1:
                width = basis.family.taper * cutoffs[ends]
                values *= (
                    1 + np.cos(np.pi * np.maximum(length - cutoffs[ends] + width, 0) / width)
                ) / 2
        roots = [
            g[0]
            for g in permutations(range(len(graph)))
            if (steps[np.ix_(g, g)] == steps).all()
            and (np.take(function.elements, g) == function.elements).all()
        ]
        return sum(np.bincount(members[:, k], values, len(atoms)) for k in roots) / len(roots) ** 2

    @cache
    def angle_values(function):
        if function.shape == EMBEDDED:
            inputs, weights, biases = basis.embedding
            rest = biases[function.unit, element]
            x = rest + weights[function.unit] @ [*map(angle_values, inputs)]
            bent, at_rest = np.exp(np.arcsinh([x, rest])) / 2
            return basis.weights[function.centre, element] * (bent - at_rest)
        centres, bodies = np.arange(len(atoms)), np.zeros((len(atoms), 0), int)
        value = basis.weights[function.centre, element]
        for bond, parent in zip(function.bonds, TREES[function.shape], strict=True):
            factor = radial(bond)
            start = centres if parent is None else j[bodies[:, parent]]
            body, new = np.nonzero((start[:, None] == i) & (factor != 0))
            centres, value = centres[body], value[body] * factor[new]
            bodies = np.column_stack([bodies[body], new])
        directions = (d / r[:, None])[bodies]
        cosines = directions @ directions.transpose(0, 2, 1)
        value *= angular([bond.l for bond in function.bonds], function.L, cosines)
        return np.bincount(centres, value, len(atoms))

    values = [*map(angle_values, basis.angles), *map(distance_values, basis.distances)]
    return energies + model.coefficients @ np.reshape(values, (-1, len(atoms)))
