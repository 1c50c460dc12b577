"""Design rows: each basis function's energy, forces and virial, kept apart.

The forward steps are those of an evaluation. Then each function gets a reverse sweep of
its own, over its few leaves. The core, which has no coefficient, fills the column after them.
"""

from mbpot.arrays import Floats, Ints
from mbpot.basis.angles import NO_UNIT
from mbpot.engine.bonds import turn
from mbpot.engine.branches import contract
from mbpot.engine.embedding import pull_unit
from mbpot.engine.expand import expand
from mbpot.engine.jit import kernel, step, unrolled
from mbpot.engine.lanes import LANES, Pointer, pointer, registers
from mbpot.engine.neighbours import System
from mbpot.engine.passes import forward
from mbpot.engine.scatter import gradients, return_far
from mbpot.engine.slots import HARMONICS, RADIAL, TORQUE, Scratch, slots_of, sweeps_of
from mbpot.engine.tiles import (
    TOTALS,
    Target,
    Tile,
    add_derivatives,
    add_tile,
    fetch_ahead,
    list_neighbours,
)
from mbpot.engine.vectors import clear, copy, inner, load_rows
from mbpot.model.layout import NO_FAR
from mbpot.model.leaves import Leaves
from mbpot.model.plan import Products, Sums


@unrolled
def _pull_leaf(
    width: int, leaf: Ints, source: Pointer, weight: float, sums: Sums, scratch: Scratch
) -> None:
    """Add one sum's gradient to the slots. Only the far adjoint gets the centre's `weight`."""
    (sweep, channel, far, _), adjoint = leaf, registers()
    copy(width, source, adjoint)
    about_x, about_y, about_z = registers(), registers(), registers()
    turn(width, sums.harmonics, adjoint, about_x, about_y, about_z)
    slots, used = slots_of(scratch, sweep)
    field, sent = scratch.channels[sweep] + 2 * channel, (scratch.stride - scratch.far) // 2
    for s in range(used):
        slot = slots + s * scratch.stride
        y = slot + HARMONICS + (width // 2) ** 2
        r, dr, r_bar = slot[field], slot[field + 1], inner(width, adjoint, y)
        tx, ty, tz = inner(width, about_x, y), inner(width, about_y, y), inner(width, about_z, y)
        if far != NO_FAR:
            slot[scratch.far + sent + far] = weight * r_bar * r
            r, dr = r * slot[scratch.far + far], dr * slot[scratch.far + far]
        slot[RADIAL] += r_bar * dr
        if width > 1:
            slot[TORQUE] += r * tx
            slot[TORQUE + 1] += r * ty
            slot[TORQUE + 2] += r * tz


@step
def _derivatives(
    sums: Sums,
    products: Products,
    plan: Leaves,
    atoms: Ints,
    centre: int,
    scratch: Scratch,
    returned: Floats,
    tile: Tile,
    out: Target,
    is_sent: bool,
) -> None:
    """The forces and virials of every function's local leaves, or of its sent ones.

    It counts down, since the slots start with the gradient of the core, which is last.
    """
    side, totals = int(is_sent), registers()
    values, vectors = pointer(scratch.values), pointer(tile.vectors)
    slots, most = slots_of(scratch, sweeps_of(scratch, is_sent)[0])
    listed = tile.listed[: list_neighbours(scratch, most, tile)]
    for f in range(len(plan.functions), -1, -1):
        sweep, place = plan.reaches[side, f // LANES], f % LANES
        if sweep == len(sums.sweeps):
            continue
        fetch_ahead(listed, f, out)
        (first, stop), weight = plan.spans[side, f], 1.0
        if not is_sent and f < len(plan.functions):
            weight = sums.weights[plan.functions[f, 3], centre]
            if plan.units[f] != NO_UNIT:
                pull_unit(products, plan.units[f], values, values + plan.of_unit)
            contract(products, plan.adjoints[first:stop], plan.recipes, values, True)
        for k in range(first, stop):
            leaf, adjoint, width = plan.leaves[k], values + plan.adjoints[k, 0], plan.adjoints[k, 1]
            if is_sent:
                load_rows(returned.T, atoms, leaf[3], width, adjoint)
            _pull_leaf(width, leaf, adjoint, weight, sums, scratch)
            if leaf[2] != NO_FAR:
                return_far(leaf[2], 1, scratch, leaf[0], returned.T, leaf[3])
        used = slots_of(scratch, sweep)[1]
        in_slots = vectors + (TOTALS * LANES + place)
        gradients(scratch, used, weight, in_slots, 3 * LANES, LANES, totals)
        for k in range(TOTALS):
            vectors[k * LANES + place] = totals[k]
        for s in range(0 if plan.is_kept[f] and not is_sent else used):
            clear(4, slots + s * scratch.stride + RADIAL)
        if place == 0:
            add_derivatives(atoms, scratch, used, tile, f, out)


@step
def _energies(
    sums: Sums, plan: Leaves, atoms: Ints, centre: int, values: Pointer, tile: Tile, out: Target
) -> None:
    """The core's energy is already at its place in the tile."""
    vectors = pointer(tile.vectors)
    for f in range(len(plan.functions), -1, -1):
        if f < len(plan.functions):
            left, right, width, weighting = plan.functions[f]
            value = inner(width, values + left, values + right)
            vectors[f % LANES] = sums.weights[weighting, centre] * value
        if f % LANES == 0:
            add_tile(vectors, atoms, out.energy_row, 0, f, out)


@kernel
def fill_rows(
    sums: Sums,
    products: Products,
    plan: Leaves,
    system: System,
    scratch: Scratch,
    sent: Floats,
    returned: Floats,
    tile: Tile,
    out: Target,
) -> None:
    """Add to `out.matrix`. `sent` is from `passes.send`; `returned` (columns, atoms) is zero."""
    has_derivatives = len(out.virial_row) > 0
    core = pointer(tile.vectors) + len(plan.functions) % LANES
    for b in range(len(system.blocks)):
        atoms = system.blocks[b]
        centre = system.elements[atoms[0]]
        clear(1, core)
        forward(sums, products, system, atoms, sent, scratch, core)
        _energies(sums, plan, atoms, centre, pointer(scratch.values), tile, out)
        if has_derivatives:
            _derivatives(sums, products, plan, atoms, centre, scratch, returned, tile, out, False)
    for b in range(len(system.blocks) if has_derivatives and plan.columns else 0):
        atoms = system.blocks[b]
        expand(sums, system, atoms, scratch, True, core)
        _derivatives(sums, products, plan, atoms, 0, scratch, returned, tile, out, True)
