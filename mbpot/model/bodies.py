"""The plan of the `distances` functions: a small program for each kind of body.

docs/file-format.md describes each table. With one body to a lane, the steps are

    find      the bodies of each kind, among the neighbours of their root
    measure   each pair's distance, and its factors: f_cut, P_1, P_2, ...
    multiply  node = an earlier node times a factor, until every product is made
    pull      the nodes' adjoints to dE/dr of each pair, and on to each atom
    scatter   gradients to forces
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints, table
from mbpot.basis import trees
from mbpot.basis.basis import Basis
from mbpot.basis.distances import DistanceFunction
from mbpot.basis.polynomials import cosine_series


class Bodies(NamedTuple):
    """Atoms, factors and nodes are numbered within their kind. Node 0 is the constant 1."""

    kinds: Ints  # first and stop atom, pair, node, term
    atoms: Ints  # element, parent, predecessor (0 for none)
    cutoffs: Floats  # for each atom, that of the bond to its parent
    pairs: Ints  # atom, later atom, first and stop polynomial
    lengths: Floats  # for each pair: core outer and width; cutoff and taper, or 0 if no bond
    polynomials: Floats  # a, b, c
    cosine: Floats  # the series of f_cut
    nodes: Ints  # earlier node, factor
    terms: Ints  # node, function: a function's terms follow each other
    shares: Floats  # for each term, its weight in its function


def plan_bodies(basis: Basis) -> Bodies:
    members = defaultdict(list)
    for column, function in enumerate(basis.distances, len(basis.angles)):
        members[function.body].append((column, function))
    rows: dict[str, list] = {name: [] for name in Bodies._fields}
    for body, functions in sorted(members.items()):
        spans = [rows[name] for name in ("atoms", "pairs", "nodes", "terms")]
        first = [len(own) for own in spans]
        orbits = [(column, function.orbit) for column, function in functions]
        highest = np.max([degrees for _, orbit in orbits for degrees in orbit], axis=0).tolist()
        _add_atoms(rows, basis, body)
        _add_pairs(rows, basis, body, highest)
        _add_products(rows, body, highest, orbits)
        rows["kinds"].append([n for k, own in enumerate(spans) for n in (first[k], len(own))])
    return Bodies(
        table(rows["kinds"], 8),
        table(rows["atoms"], 3),
        table(rows["cutoffs"], 1, float),
        table(rows["pairs"], 4),
        table(rows["lengths"], 4, float),
        table(rows["polynomials"], 3, float),
        cosine_series()[:, None].copy(),
        table(rows["nodes"], 2),
        table(rows["terms"], 2),
        table(rows["shares"], 1, float),
    )


def _add_atoms(rows: dict[str, list], basis: Basis, body: DistanceFunction) -> None:
    shape, elements, _, shell = body
    for atom, parent in enumerate((0, *trees.PARENTS[shape])):
        rows["atoms"].append((elements[atom], parent, trees.predecessor(shape, elements, atom)))
        rows["cutoffs"].append(basis.shells[shell].cutoff[elements[parent], elements[atom]])


def _add_pairs(
    rows: dict[str, list], basis: Basis, body: DistanceFunction, highest: list[int]
) -> None:
    cutoffs = basis.shells[body.shell].cutoff
    for (a, b), count in zip(trees.pairs(body.shape), highest, strict=True):
        steps, pair = trees.steps(body.shape, a, b), (body.elements[a], body.elements[b])
        cutoff = cutoffs[pair] if steps == 1 else 0.0
        first = len(rows["polynomials"])
        rows["polynomials"].extend(basis.family.recurrence(count, steps * float(cutoffs.max())))
        rows["pairs"].append((a, b, first, first + count))
        core = basis.core.outer[pair], basis.core.width[pair]
        rows["lengths"].append((*core, cutoff, basis.family.taper * cutoff))


def _add_products(
    rows: dict[str, list],
    body: DistanceFunction,
    highest: list[int],
    orbits: list[tuple[int, list[tuple[int, ...]]]],
) -> None:
    """A product extends the one without its last factor, so each costs one multiplication."""
    starts = np.cumsum([0, *(1 + count for count in highest)]).tolist()  # each pair's f_cut
    tapers = [
        starts[k]
        for k, pair in enumerate(trees.pairs(body.shape))
        if trees.steps(body.shape, *pair) == 1
    ]
    nodes: dict[tuple[int, int], int] = {}
    roots = trees.root_count(body.shape, body.elements)
    for column, orbit in orbits:
        for degrees in orbit:
            node = 0
            for factor in tapers + [starts[k] + n for k, n in enumerate(degrees) if n]:
                node = nodes.setdefault((node, factor), 1 + len(nodes))
            rows["terms"].append((node, column))
            rows["shares"].append(1 / (len(orbit) * roots))
    rows["nodes"].extend([(0, 0), *nodes])


def node_amplitudes(bodies: Bodies, coefficients: Floats) -> Floats:
    """(nodes, 1): a body's energy is Σ amplitude · node."""
    first_node = np.repeat(bodies.kinds[:, 4], bodies.kinds[:, 7] - bodies.kinds[:, 6])
    amplitudes = np.zeros((len(bodies.nodes), 1))
    node, function = bodies.terms.T
    amplitudes[first_node + node] = bodies.shares * coefficients[function, None]
    return amplitudes
