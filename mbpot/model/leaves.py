"""The plan for design rows: one small reverse sweep for each basis function."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Bools, Ints, table
from mbpot.basis.angles import EMBEDDED, HOP, NO_UNIT, Branch, Function
from mbpot.model.layout import NO_FAR, Sum
from mbpot.model.plan import Planner

Leaf = tuple[bool, Sum, int]  # whether it is sent, the sum, and its column of `returned`
Recipe = tuple[int, int, int]


class Leaves(NamedTuple):
    """A leaf is one sum over bonds that a function depends on, with the recipes for its adjoint.

    A sent leaf has no recipe: the hops that read it leave its adjoint in a column of `returned`.
    Of functions that differ only in their centre weighting, only the last has leaves.
    """

    functions: Ints  # left, right, width, centre weighting
    spans: Ints  # (local or sent, functions + 1, 2) first and stop leaf
    reaches: Ints  # (local or sent, tiles) the longest sweep in use, or the count of sweeps
    leaves: Ints  # sweep, channel, far, column of `returned`
    adjoints: Ints  # for each leaf: its place behind the values, width, first and stop recipe
    recipes: Ints  # left, right, coupling
    columns: int  # of `returned`
    is_kept: Bools  # (functions + 1,) its gradient serves the function before it too
    units: Ints  # (functions,) the unit whose derivatives its recipes read, or NO_UNIT
    of_unit: int  # the place of those derivatives behind the values


def plan_leaves(planner: Planner, tile: int) -> Leaves:
    """The engine scatters `tile` functions at a time. The core counts as one, after the others."""
    functions = planner.basis.angles
    sweep_of = {key: k for k, key in enumerate(planner.layout.sweeps)}
    spans = np.zeros((2, len(functions) + 1, 2), np.int32)
    reaches = np.full((2, len(functions) // tile + 1), len(sweep_of), np.int32)
    reaches[0, -1] = 0
    leaves: list[tuple[int, ...]] = []
    adjoints: list[tuple[int, ...]] = []
    recipes: list[Recipe] = []
    columns, of_unit = 0, 3 * planner.layout.size
    is_kept = np.array([False, *(_are_twins(*pair) for pair in pairwise(functions)), False])
    units = np.where(is_kept[1:][: len(functions)], NO_UNIT, [f.unit for f in functions])
    for f, function in enumerate(functions):
        found, columns = _leaves_of(function, planner, columns, of_unit)
        for side in (0, 1):
            first, place = len(leaves), planner.layout.size
            for (is_sent, (bond, far), column), own in found.items():
                if is_sent == side:
                    sweep, channel = sweep_of[is_sent, bond.shell], planner.channel[is_sent, bond]
                    reaches[side, f // tile] = min(reaches[side, f // tile], sweep)
                    if is_kept[f + 1]:
                        continue
                    leaves.append((sweep, channel, far, column))
                    adjoints.append((place, 2 * bond.l + 1, len(recipes), len(recipes) + len(own)))
                    place += 2 * bond.l + 1
                    recipes.extend(own)
            spans[side, f] = first, len(leaves)
    tables = table(leaves, 4), table(adjoints, 4), table(recipes, 3)
    twins = is_kept, units.astype(np.int32), of_unit
    return Leaves(planner.functions(), spans, reaches, *tables, columns, *twins)


def _are_twins(one: Function, other: Function) -> bool:
    """A hop's far end hears of the centre's weight, so such functions share nothing."""
    is_star = all(branch.kind != HOP for branch in one.branches)
    return is_star and one._replace(centre=other.centre) == other


def _seeds(function: Function, planner: Planner, of_unit: int) -> list[tuple[Branch, int]]:
    """The branches that a function depends on, each with the place of the derivative by it."""
    offset, embedding = planner.layout.offset, planner.basis.embedding
    if embedding and function.shape == EMBEDDED:
        branches = sorted({branch for f in embedding.inputs for branch in f.branches})
        return [(branch, of_unit + offset[branch]) for branch in branches]
    left, right = function.branches
    return [(left, offset[right]), (right, offset[left])]


def _leaves_of(
    function: Function, planner: Planner, columns: int, of_unit: int
) -> tuple[dict[Leaf, list[Recipe]], int]:
    """Its leaves, and the count of columns in use after them."""
    layout = planner.layout
    leaves: dict[Leaf, list[Recipe]] = defaultdict(list)
    for branch, seed in _seeds(function, planner, of_unit):
        shift = 0
        if branch.kind == HOP:
            far = branch.bonds[1]
            shift, leaves[True, Sum(far), columns] = columns - layout.sent[Sum(far)], []
            columns += 2 * far.l + 1
        for target, other, key in layout.pulls(branch):
            leaf = False, target, 0 if target.far == NO_FAR else target.far + shift
            leaves[leaf].append((seed, other, planner.couplings.number(key)))
    return leaves, columns
