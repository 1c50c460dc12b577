"""The steps between slots and forces, for one block. `mbpot.model.plan` names them."""

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import inlined, step, unrolled
from mbpot.engine.lanes import (
    LANES,
    Lanes,
    Pointer,
    flat,
    if_less,
    lane_at,
    lane_of,
    pointer,
    registers,
    scalars,
    splat,
)
from mbpot.engine.neighbours import NO_ATOM, System
from mbpot.engine.slots import (
    CHANNELS,
    DISTANCE,
    HARMONICS,
    RADIAL,
    TORQUE,
    Scratch,
    U,
    expand,
    gradient,
    slots_of,
    torque,
)
from mbpot.model.layout import NO_FAR
from mbpot.model.plan import Dots, Products, Sums

VOIGT = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))


@inlined
def clear(width: int, vectors: Pointer) -> None:
    for m in range(width):
        vectors[m] = splat(0.0)


@inlined
def copy(width: int, source: Pointer, target: Pointer) -> None:
    for m in range(width):
        target[m] = source[m]


@inlined
def _channel(slot: Pointer, channel: int, far: int, first_far: int) -> Lanes:
    r = slot[CHANNELS + 2 * channel]
    return r if far == NO_FAR else r * slot[first_far + far]


@unrolled
def _sum_run(width: int, rows: Ints, scratch: Scratch, sweep: int) -> None:
    """Two sums at a time, which share the loads of Y. An odd one out is made twice."""
    slots, used = slots_of(scratch, sweep)
    total, other = registers(), registers()
    for k in range(0, len(rows), 2):
        (channel, far, target), partner = rows[k], rows[min(k + 1, len(rows) - 1)]
        other_channel, other_far, other_target = partner
        clear(width, total)
        clear(width, other)
        for s in range(used):
            slot = slots + s * scratch.stride
            r = _channel(slot, channel, far, scratch.far)
            other_r = _channel(slot, other_channel, other_far, scratch.far)
            for m in range(width):
                y = slot[HARMONICS + (width // 2) ** 2 + m]
                total[m] += r * y
                other[m] += other_r * y
        copy(width, total, pointer(scratch.values) + target)
        copy(width, other, pointer(scratch.values) + other_target)


@step
def sum_bonds(sums: Sums, scratch: Scratch, sweep: int) -> None:
    """A = Σ_slots R Y; in a hop, R carries a factor from the neighbour."""
    for run in range(sums.sweeps[sweep, 6], sums.sweeps[sweep, 7]):
        l, _, first, stop = sums.runs[run]
        _sum_run(2 * l + 1, sums.sums[first:stop], scratch, sweep)


@inlined
def has_hops(sums: Sums, sweep: int) -> bool:
    hops = 0
    for run in range(sums.sweeps[sweep, 6], sums.sweeps[sweep, 7]):
        hops += sums.runs[run, 1]
    return hops > 0


@step
def fetch(sent: Floats, scratch: Scratch, sweep: int) -> None:
    """Copy the neighbours' sent values (atoms, sent) into the slots, and clear their adjoints."""
    slots, used = slots_of(scratch, sweep)
    count = sent.shape[1]
    for s in range(used):
        far = slots + s * scratch.stride + scratch.far
        clear(count, far + count)
        for lane in range(LANES):
            first = np.int64(scratch.neighbours[sweep, s, lane]) * count
            for k in range(count):
                scalars(far + k)[lane] = flat(sent)[first + k]


@inlined
def add_product(
    width: int, products: Products, coupling: int, left: Pointer, right: Pointer, total: Pointer
) -> None:
    """total[M] += Σ c · left[a] · right[b]."""
    entries, factors, spans = (
        flat(products.entries),
        flat(products.factors),
        flat(products.couplings),
    )
    first = np.int64(spans[3 * coupling + 1])
    while first < spans[3 * coupling + 2]:
        for m in range(width):
            e = first + m
            total[m] += factors[e] * left[entries[2 * e]] * right[entries[2 * e + 1]]
        first += width


@unrolled
def _contract_one(
    width: int, products: Products, first: int, stop: int, values: Pointer, target: Pointer
) -> None:
    total, steps = registers(), flat(products.steps)
    copy(width, target, total)
    for k in range(first, stop):
        add_product(
            width,
            products,
            steps[3 * k + 2],
            values + steps[3 * k],
            values + steps[3 * k + 1],
            total,
        )
    copy(width, total, target)


@step
def contract(products: Products, targets: Ints, values: Pointer, fresh: bool) -> None:
    for k in range(len(targets)):
        target, width = values + targets[k, 0], targets[k, 1]
        if fresh:
            clear(width, target)
        _contract_one(width, products, targets[k, 2], targets[k, 3], values, target)


@step
def forward(
    sums: Sums,
    products: Products,
    system: System,
    atoms: Ints,
    sent: Floats,
    scratch: Scratch,
    energies: Pointer,
) -> None:
    """All of a block's branches, into scratch.values."""
    for sweep in range(len(sums.sweeps)):
        if not sums.sweeps[sweep, 0]:
            expand(sums, system, atoms, scratch, sweep, energies)
            if has_hops(sums, sweep):
                fetch(sent, scratch, sweep)
            sum_bonds(sums, scratch, sweep)
    values = pointer(scratch.values)
    values[0] = splat(1.0)
    contract(products, products.forward, values, True)


@unrolled
def _dot_one(
    width: int, dots: Dots, k: int, centre: int, values: Pointer, size: int, energies: Pointer
) -> None:
    total, target = registers(), values + dots.dots[k, 0]
    clear(width, total)
    for e in range(dots.dots[k, 2], dots.dots[k, 3]):
        source = values + flat(dots.sources)[e]
        amplitude = flat(dots.amplitudes)[e * dots.amplitudes.shape[1] + centre]
        for m in range(width):
            total[m] += amplitude * source[m]
    energy = splat(0.0)
    for m in range(width):
        energy += target[m] * total[m]
    energies[0] += 0.5 * energy
    copy(width, total, target + size)


@step
def dot(dots: Dots, centre: int, values: Pointer, size: int, energies: Pointer) -> None:
    """Start every adjoint from the dot products that its branch takes part in, and the wall."""
    for k in range(len(dots.dots)):
        _dot_one(dots.dots[k, 1], dots, k, centre, values, size, energies)
    for k in range(len(dots.walls)):
        density, onset, strength = values + dots.densities[k, 0], dots.walls[k, 0], dots.walls[k, 1]
        excess = density[0] * (1 / onset) - 1.0
        excess = if_less(excess, 0.0, 0.0, excess)
        steepness = strength * (excess * excess) * (excess * excess)
        energies[0] += steepness * excess
        density[size] += steepness * (5 / onset)


@unrolled
def _pull_run(
    width: int, rows: Ints, recurrence: Floats, adjoints: Pointer, scratch: Scratch, sweep: int
) -> None:
    slots, used = slots_of(scratch, sweep)
    y, y_bar, row = registers(), registers(), flat(rows)
    sent = (scratch.stride - scratch.far) // 2
    for s in range(used):
        slot = slots + s * scratch.stride
        copy(width, slot + HARMONICS + (width // 2) ** 2, y)
        clear(width, y_bar)
        radial = slot[RADIAL]
        for k in range(len(rows)):
            channel, far, adjoint = (
                CHANNELS + 2 * row[3 * k],
                row[3 * k + 1],
                adjoints + row[3 * k + 2],
            )
            r, dr, r_bar = slot[channel], slot[channel + 1], adjoint[0] * y[0]
            for m in range(1, width):
                r_bar += adjoint[m] * y[m]
            if far != NO_FAR:
                slot[scratch.far + sent + far] += r_bar * r
                r, dr = r * slot[scratch.far + far], dr * slot[scratch.far + far]
            radial += r_bar * dr
            for m in range(width):
                y_bar[m] += adjoint[m] * r
        slot[RADIAL] = radial
        if width > 1:
            tx, ty, tz = torque(width, recurrence, y, y_bar)
            slot[TORQUE] += tx
            slot[TORQUE + 1] += ty
            slot[TORQUE + 2] += tz


@step
def pull(sums: Sums, adjoints: Pointer, scratch: Scratch, sweep: int) -> None:
    """The reverse of `sum_bonds`: add to RADIAL, TORQUE and the far adjoints of each slot."""
    for run in range(sums.sweeps[sweep, 6], sums.sweeps[sweep, 7]):
        l, _, first, stop = sums.runs[run]
        _pull_run(2 * l + 1, sums.sums[first:stop], sums.harmonics, adjoints, scratch, sweep)


@inlined
def scatter(atoms: Ints, scratch: Scratch, sweep: int, forces: Floats, virial: Pointer) -> None:
    """Add to forces (3 atoms,), and set virial[:6] = Σ bond ⊗ gradient in Voigt order.

    The gradient stays in TORQUE, which it replaces.
    """
    slots, used = slots_of(scratch, sweep)
    neighbours, own, out = flat(scratch.neighbours[sweep]), registers(), flat(forces)
    clear(3, own)
    clear(6, virial)
    for s in range(used):
        slot = slots + s * scratch.stride
        gx, gy, gz = gradient(slot)
        slot[TORQUE], slot[TORQUE + 1], slot[TORQUE + 2] = gx, gy, gz
        r = slot[DISTANCE]
        dx, dy, dz = r * slot[U], r * slot[U + 1], r * slot[U + 2]
        own[0], own[1], own[2] = own[0] + gx, own[1] + gy, own[2] + gz
        virial[0] += dx * gx
        virial[1] += dy * gy
        virial[2] += dz * gz
        virial[3] += dy * gz
        virial[4] += dx * gz
        virial[5] += dx * gy
    for lane in range(LANES):
        for s in range(scratch.counts[sweep, lane]):
            g = lane_at(slots + s * scratch.stride + TORQUE, lane)
            j, x, y, z = 3 * neighbours[s * LANES + lane], g[0], g[LANES], g[2 * LANES]
            out[j] -= x
            out[j + 1] -= y
            out[j + 2] -= z
        if atoms[lane] != NO_ATOM:
            for k in range(3):
                out[3 * atoms[lane] + k] += lane_of(own[k], lane)


@inlined
def return_far(
    first: int, count: int, scratch: Scratch, sweep: int, returned: Floats, column: int
) -> None:
    """Move far adjoints first..first+count to the neighbours' rows of `returned`, at `column`."""
    slots, used = slots_of(scratch, sweep)
    sent = (scratch.stride - scratch.far) // 2
    neighbours = flat(scratch.neighbours[sweep])
    for s in range(used):
        adjoints = slots + s * scratch.stride + scratch.far + sent + first
        for lane in range(LANES):
            place = np.int64(neighbours[s * LANES + lane]) * returned.shape[1] + column
            for k in range(count):
                flat(returned)[place + k] += scalars(adjoints + k)[lane]
        clear(count, adjoints)


@inlined
def load_rows(rows: Floats, atoms: Ints, first: int, count: int, target: Pointer) -> None:
    """target[k] = rows[atoms, first + k]."""
    for lane in range(LANES):
        for k in range(count):
            scalars(target + k)[lane] = rows[max(atoms[lane], 0), first + k]


@inlined
def add_rows(source: Pointer, count: int, atoms: Ints, rows: Floats) -> None:
    """rows[atoms, k] += source[k]."""
    for lane in range(LANES):
        if atoms[lane] != NO_ATOM:
            for k in range(count):
                rows[atoms[lane], k] += scalars(source + k)[lane]
