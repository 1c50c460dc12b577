"""The sum step, A = Σ_slots R Y, and its reverse, pull."""

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import inlined, step, unrolled
from mbpot.engine.lanes import Lanes, Pointer, flat, pointer, registers
from mbpot.engine.slots import HARMONICS, RADIAL, TORQUE, Scratch, slots_of
from mbpot.engine.vectors import clear, copy, inner
from mbpot.model.layout import NO_FAR
from mbpot.model.plan import Sums


@inlined
def _channel(slot: Pointer, field: int, far: int, first_far: int) -> Lanes:
    r = slot[field]
    return r if far == NO_FAR else r * slot[first_far + far]


@unrolled
def _sum_run(width: int, rows: Ints, scratch: Scratch, sweep: int) -> None:
    """Two sums at a time, which share the loads of Y. An odd one out is made twice."""
    slots, used = slots_of(scratch, sweep)
    total, other, channels = registers(), registers(), scratch.channels[sweep]
    for k in range(0, len(rows), 2):
        (channel, far, target), partner = rows[k], rows[min(k + 1, len(rows) - 1)]
        other_channel, other_far, other_target = partner
        clear(width, total)
        clear(width, other)
        for s in range(used):
            slot = slots + s * scratch.stride
            r = _channel(slot, channels + 2 * channel, far, scratch.far)
            other_r = _channel(slot, channels + 2 * other_channel, other_far, scratch.far)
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
def turn(width: int, recurrence: Floats, bar: Pointer, x: Pointer, y: Pointer, z: Pointer) -> None:
    """Set x, y and z so that Σ_m bar_m (u × ∇) Y_m = (x·Y, y·Y, z·Y), for one l.

    It uses the ladder constants of `harmonics.recurrence`.
    """
    l = width // 2
    clear(width, x)
    clear(width, y)
    clear(width, z)
    bar, x, y, z = bar + l, x + l, y + l, z + l
    for m in range(l):
        ladder, n = flat(recurrence)[3 * (l * (l + 1) // 2 + m) + 2], m + 1
        x[-n], x[m] = ladder * bar[m], x[m] - ladder * bar[-n]
        y[n], y[m] = -ladder * bar[m], y[m] + ladder * bar[n]
        z[n], z[-n] = n * bar[-n], -n * bar[n]
        if m > 0:
            x[n], x[-m] = -ladder * bar[-m], x[-m] + ladder * bar[n]
            y[-n], y[-m] = -ladder * bar[-m], y[-m] + ladder * bar[-n]


@unrolled
def _pull_run(
    width: int, rows: Ints, recurrence: Floats, adjoints: Pointer, scratch: Scratch, sweep: int
) -> None:
    slots, used = slots_of(scratch, sweep)
    y, y_bar, row = registers(), registers(), flat(rows)
    about_x, about_y, about_z = registers(), registers(), registers()
    channels, sent = scratch.channels[sweep], (scratch.stride - scratch.far) // 2
    for s in range(used):
        slot = slots + s * scratch.stride
        copy(width, slot + HARMONICS + (width // 2) ** 2, y)
        clear(width, y_bar)
        radial = slot[RADIAL]
        for k in range(len(rows)):
            channel, far = channels + 2 * row[3 * k], row[3 * k + 1]
            adjoint = adjoints + row[3 * k + 2]
            r, dr, r_bar = slot[channel], slot[channel + 1], inner(width, adjoint, y)
            if far != NO_FAR:
                slot[scratch.far + sent + far] += r_bar * r
                r, dr = r * slot[scratch.far + far], dr * slot[scratch.far + far]
            radial += r_bar * dr
            for m in range(width):
                y_bar[m] += adjoint[m] * r
        slot[RADIAL] = radial
        if width > 1:
            turn(width, recurrence, y_bar, about_x, about_y, about_z)
            slot[TORQUE] += inner(width, about_x, y)
            slot[TORQUE + 1] += inner(width, about_y, y)
            slot[TORQUE + 2] += inner(width, about_z, y)


@step
def pull(sums: Sums, adjoints: Pointer, scratch: Scratch, sweep: int) -> None:
    """The reverse of `sum_bonds`: add to RADIAL, TORQUE and the far adjoints of each slot."""
    for run in range(sums.sweeps[sweep, 6], sums.sweeps[sweep, 7]):
        l, _, first, stop = sums.runs[run]
        _pull_run(2 * l + 1, sums.sums[first:stop], sums.harmonics, adjoints, scratch, sweep)
