"""The plan for design rows: one small reverse sweep for each basis function."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Ints, table
from mbpot.basis.angles import HOP, Function
from mbpot.model.layout import NO_FAR, Sum
from mbpot.model.plan import Planner

Leaf = tuple[bool, Sum, int]  # whether it is sent, the sum, and its column of `returned`
Recipe = tuple[int, int, int]


class Leaves(NamedTuple):
    """A leaf is one sum over bonds that a function depends on, with the recipes for its adjoint.

    A sent leaf has no recipe: the hops that read it leave its adjoint in a column of `returned`.
    """

    functions: Ints  # left, right, width, centre weighting
    spans: Ints  # (local or sent, functions + 1, 2) first and stop leaf
    reaches: Ints  # (local or sent, tiles) the longest sweep in use, or the count of sweeps
    leaves: Ints  # sweep, channel, far, column of `returned`
    adjoints: Ints  # for each leaf: its place behind the values, width, first and stop recipe
    recipes: Ints  # left, right, coupling
    columns: int  # of `returned`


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
    columns = 0
    for f, function in enumerate(functions):
        found, columns = _leaves_of(function, planner, columns)
        for side in (0, 1):
            first, place = len(leaves), planner.layout.size
            for (is_sent, (bond, far), column), own in found.items():
                if is_sent == side:
                    sweep, channel = sweep_of[is_sent, bond.shell], planner.channel[is_sent, bond]
                    leaves.append((sweep, channel, far, column))
                    adjoints.append((place, 2 * bond.l + 1, len(recipes), len(recipes) + len(own)))
                    place += 2 * bond.l + 1
                    recipes.extend(own)
                    reaches[side, f // tile] = min(reaches[side, f // tile], sweep)
            spans[side, f] = first, len(leaves)
    tables = table(leaves, 4), table(adjoints, 4), table(recipes, 3)
    return Leaves(planner.functions(), spans, reaches, *tables, columns)


def _leaves_of(
    function: Function, planner: Planner, columns: int
) -> tuple[dict[Leaf, list[Recipe]], int]:
    """Its leaves, and the count of columns in use after them."""
    layout = planner.layout
    leaves: dict[Leaf, list[Recipe]] = defaultdict(list)
    left, right = function.branches
    for branch, partner in ((left, right), (right, left)):
        shift = 0
        if branch.kind == HOP:
            far = branch.bonds[1]
            shift, leaves[True, Sum(far), columns] = columns - layout.sent[Sum(far)], []
            columns += 2 * far.l + 1
        for target, other, key in layout.pulls(branch):
            leaf = False, target, 0 if target.far == NO_FAR else target.far + shift
            leaves[leaf].append((layout.offset[partner], other, planner.couplings.number(key)))
    return leaves, columns
