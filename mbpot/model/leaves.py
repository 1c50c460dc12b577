"""The plan for design rows: one small reverse sweep for each basis function."""

from itertools import groupby
from typing import NamedTuple

from mbpot.arrays import Ints, table
from mbpot.basis.angles import HOP, Function
from mbpot.model.layout import NO_FAR, Sum
from mbpot.model.plan import Planner


class Leaves(NamedTuple):
    """A leaf is one sum over bonds that a function depends on, with the recipe for its adjoint.

    A sent leaf has no recipe: the hops that read it leave its adjoint in a column of `returned`.
    """

    functions: Ints  # left, right, width, centre weighting
    groups: Ints  # function, sweep, first and stop leaf: the leaves that share one scatter
    leaves: Ints  # width, channel, far, left, right, coupling, column of `returned`
    columns: int  # of `returned`


def plan_leaves(planner: Planner) -> Leaves:
    layout, functions = planner.layout, planner.basis.angles
    sweep_of = {key: k for k, key in enumerate(layout.sweeps)}
    groups: list[tuple[int, ...]] = []
    leaves: list[tuple[int, ...]] = []
    columns = 0
    for f, function in enumerate(functions):
        own, columns = _leaves_of(function, planner, columns)
        for sweep, group in groupby(sorted(own), key=lambda leaf: leaf[0]):
            rows = [row for _, row in group]
            groups.append((f, sweep_of[sweep], len(leaves), len(leaves) + len(rows)))
            leaves.extend(rows)
    return Leaves(planner.functions(), table(groups, 4), table(leaves, 7), columns)


def _leaves_of(
    function: Function, planner: Planner, columns: int
) -> tuple[list[tuple[tuple[bool, int], tuple[int, ...]]], int]:
    """(sweep, leaf) pairs, and the count of columns in use after them."""
    layout = planner.layout
    leaves: list[tuple[tuple[bool, int], tuple[int, ...]]] = []
    left, right = function.branches
    for branch, partner in ((left, right), (right, left)):
        shift = 0
        if branch.kind == HOP:
            far = branch.bonds[1]
            shift = columns - layout.sent[Sum(far)]
            row = 2 * far.l + 1, planner.channel[True, far], NO_FAR, 0, 0, 0, columns
            leaves.append(((True, far.shell), row))
            columns += 2 * far.l + 1
        for (bond, value), other, key in layout.pulls(branch):
            recipe = layout.offset[partner], other, planner.couplings.number(key)
            row = 2 * bond.l + 1, planner.channel[False, bond], value, *recipe, value + shift
            leaves.append(((False, bond.shell), row))
    return leaves, columns
