"""The gather and expand steps: a block's neighbours, laid out as [slot][field][lane].

A lane with fewer neighbours than there are slots is padded with far-away ones, for which
every channel is zero.
"""

from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.basis.harmonics import MAX_L
from mbpot.engine.jit import inlined, step
from mbpot.engine.lanes import (
    LANES,
    Lanes,
    Pointer,
    aligned_zeros,
    flat,
    if_less,
    lane_at,
    lane_of,
    pointer,
    scalars,
    splat,
    sqrt,
)
from mbpot.engine.neighbours import NO_ATOM, System
from mbpot.model.plan import Sums

# The fields of a slot.
U = 0  # 3 fields: the bond vector after gather, its direction after expand
DISTANCE, INVERSE, ELEMENT, RHO, RHO_SLOPE = 3, 4, 5, 6, 7
RADIAL, TORQUE = 8, 9  # dE/dr, and 3 fields u × dE/du
HARMONICS = 12
CHANNELS = HARMONICS + (MAX_L + 1) ** 2  # R and dR/dr of each channel, in turn
# Last come the neighbour's sent values, then their adjoints.

FAR_AWAY = 1e3  # Å
OVERLAP = 1e-4  # Å; closer atoms have no direction between them


class Scratch(NamedTuple):
    """One thread's working memory."""

    values: Floats  # the plan's values, then their adjoints
    slots: Floats  # (sweeps, capacity, stride) vectors
    neighbours: Ints  # (sweeps, capacity, LANES)
    pairs: Ints  # (LANES, capacity) those of the system that the last gather kept
    counts: Ints  # (sweeps, LANES + 1) neighbours in each lane, then the most
    overlap: Ints  # the first two atoms found on one spot, or NO_ATOM
    stride: int
    far: int  # the field of the first sent value


def new_scratch(sums: Sums, sizes: Ints, system: System) -> Scratch:
    values, sent = sizes[0].tolist()
    sweeps = sums.sweeps
    far = CHANNELS + 2 * int((sweeps[:, [3, 5]] - sweeps[:, [2, 4]]).sum(axis=1).max())
    stride = (far + 2 * sent) | 1  # odd, so that slots spread over the cache's sets
    capacity = int(np.diff(system.first).max(initial=0)) + 1
    return Scratch(
        aligned_zeros(2 * values),
        aligned_zeros(len(sweeps) * capacity * stride),
        np.zeros((len(sweeps), capacity, LANES), np.int32),
        np.zeros((LANES, capacity), np.int64),
        np.zeros((len(sweeps), LANES + 1), np.int64),
        np.full(2, NO_ATOM),
        stride,
        far,
    )


@inlined
def slots_of(scratch: Scratch, sweep: int) -> tuple[Pointer, int]:
    """A sweep's first slot, and how many are in use."""
    offset = sweep * scratch.neighbours.shape[1] * scratch.stride
    return pointer(scratch.slots) + offset, scratch.counts[sweep, LANES]


@inlined
def _bond(system: System, i: int, p: int) -> tuple[float, float, float]:
    x, images = flat(system.positions), flat(system.images)
    j, image = 3 * np.int64(flat(system.other)[p]), 3 * np.int64(flat(system.image)[p])
    return (
        x[j] - x[3 * i] + images[image],
        x[j + 1] - x[3 * i + 1] + images[image + 1],
        x[j + 2] - x[3 * i + 2] + images[image + 2],
    )


@step
def gather(
    system: System, atoms: Ints, cutoff: float, scratch: Scratch, sweep: int, is_nested: bool
) -> None:
    """Fill U, ELEMENT and `neighbours` with the bonds shorter than `cutoff`.

    If `is_nested`, they are among those of the sweep before, which was the last to gather.
    """
    slots, _ = slots_of(scratch, sweep)
    counts, neighbours, most = scratch.counts[sweep], flat(scratch.neighbours[sweep]), 0
    for lane in range(LANES):
        i, count, kept = np.int64(atoms[lane]), 0, flat(scratch.pairs[lane])
        first, listed = system.first[i], (system.first[i + 1] - system.first[i]) * (i != NO_ATOM)
        listed = scratch.counts[sweep - 1, lane] if is_nested else listed
        for k in range(listed):
            # Always written, and kept only by moving on: no branch to mispredict.
            p = kept[count] = kept[k] if is_nested else first + k
            slot = lane_at(slots + count * scratch.stride, lane)
            dx, dy, dz = slot[0], slot[LANES], slot[2 * LANES] = _bond(system, i, p)
            neighbours[count * LANES + lane] = flat(system.other)[p]
            count += dx * dx + dy * dy + dz * dz < cutoff * cutoff
        counts[lane], most = count, max(most, count)
    counts[LANES] = most
    for lane in range(LANES):
        for s in range(counts[lane], most):
            slot = lane_at(slots + s * scratch.stride, lane)
            slot[0], slot[LANES], slot[2 * LANES] = FAR_AWAY, 0.0, 0.0
            neighbours[s * LANES + lane] = atoms[0]
    for s in range(most):
        elements = scalars(slots + s * scratch.stride + ELEMENT)
        for lane in range(LANES):
            elements[lane] = flat(system.elements)[neighbours[s * LANES + lane]]


@inlined
def _cutoff(sums: Sums, sweep: int, centre: int) -> float:
    count, cutoff = sums.weights.shape[1], 0.0
    for z in range(count):
        cutoff = max(cutoff, sums.ranges[sums.sweeps[sweep, 1] * count + centre, z])
    return cutoff


@inlined
def by_element(element: Lanes, row: Floats) -> Lanes:
    """row[element], lane by lane."""
    value = splat(row[0])
    for z in range(1, len(row)):
        value = if_less(element, z, value, row[z])
    return value


@step
def _zbl(r: float, core: Floats, screening: Floats) -> tuple[float, float]:
    """The ZBL energy and its slope."""
    energy = slope = 0.0
    for k in range(len(screening)):
        decay = screening[k, 1] * core[3]
        term = core[2] * screening[k, 0] * np.exp(-decay * r) / r
        energy += term
        slope -= term * (decay + 1 / r)
    return energy, slope


@step
def _freeze(
    sums: Sums, atoms: Ints, centre: int, scratch: Scratch, sweep: int, energies: Pointer
) -> None:
    """Set RHO for the few bonds inside the core. Sweep 0 also adds the core itself."""
    slots, _ = slots_of(scratch, sweep)
    for lane in range(LANES):
        for s in range(scratch.counts[sweep, lane]):
            slot = scalars(slots + s * scratch.stride)
            r = slot[DISTANCE * LANES + lane]
            core = sums.cores[centre * sums.weights.shape[1] + int(slot[ELEMENT * LANES + lane])]
            if r >= core[0]:
                continue
            if r < OVERLAP:
                scratch.overlap[0] = atoms[lane]
                scratch.overlap[1] = scratch.neighbours[sweep, s, lane]
            depth = min((core[0] - r) / core[1], 1.0)
            rho = core[0] + core[1] * (depth**3 * (1 - depth / 2) - depth)
            rho_slope = 1 - depth**2 * (3 - 2 * depth)
            slot[RHO * LANES + lane], slot[RHO_SLOPE * LANES + lane] = rho, rho_slope
            if sweep == 0:
                energy, slope = _zbl(r, core, sums.screening)
                seen, seen_slope = _zbl(rho, core, sums.screening)
                scalars(energies)[lane] += (energy - seen) / 2
                slot[RADIAL * LANES + lane] = (slope - seen_slope * rho_slope) / 2


@inlined
def _channels(sums: Sums, sweep: int, centre: int, slot: Pointer) -> None:
    _, shell, first, stop, first_copy, stop_copy, _, _ = sums.sweeps[sweep]
    count = sums.weights.shape[1]
    ranges = sums.ranges[shell * count + centre]
    scale = by_element(slot[ELEMENT], ranges[count:])
    t = (by_element(slot[ELEMENT], ranges[:count]) - slot[RHO]) * scale
    t = if_less(t, 0.0, 0.0, t)
    t_slope = -1.0 * scale * slot[RHO_SLOPE]
    out = slot + CHANNELS
    p, dp = sums.polynomials[first, 0] * t * t, 2 * sums.polynomials[first, 0] * t * t_slope
    out[0], out[1] = p, dp
    last = d_last = splat(0.0)
    for k in range(first + 1, stop):
        a, b, c = sums.polynomials[k, 0], sums.polynomials[k, 1], sums.polynomials[k, 2]
        factor = a * t + b
        dp, d_last = factor * dp + (a * t_slope * p + c * d_last), dp
        p, last = factor * p + c * last, p
        out = out + 2
        out[0], out[1] = p, dp
    for k in range(first_copy, stop_copy):
        plain = slot + CHANNELS + 2 * sums.channels[k, 0]
        weight = by_element(slot[ELEMENT], sums.weights[sums.channels[k, 1]])
        out = out + 2
        out[0], out[1] = weight * plain[0], weight * plain[1]


@inlined
def _harmonics(recurrence: Floats, highest: int, slot: Pointer) -> None:
    x, y, z = slot[U], slot[U + 1], slot[U + 2]
    slot[HARMONICS] = cos = splat(1.0)
    sin = splat(0.0)
    for l in range(1, highest + 1):
        row = l * (l + 1) // 2
        new, old = slot + HARMONICS + l * (l + 1), slot + HARMONICS + l * (l - 1)
        older = old + 2 * (1 - l)
        for m in range(l - 1):
            az, b = recurrence[row + m, 0] * z, recurrence[row + m, 1]
            new[m], new[-m] = az * old[m] + b * older[m], az * old[-m] + b * older[-m]
        az, a = recurrence[row + l - 1, 0] * z, recurrence[row + l, 0]
        new[1 - l], new[l - 1] = az * sin, az * cos
        cos, sin = a * (x * cos - y * sin), a * (x * sin + y * cos)
        new[l], new[-l] = cos, sin


@inlined
def highest_l(sums: Sums, sweep: int) -> int:
    first, stop = sums.sweeps[sweep, 6], sums.sweeps[sweep, 7]
    return sums.runs[stop - 1, 0] if stop > first else 0


@step
def expand(
    sums: Sums, system: System, atoms: Ints, scratch: Scratch, sweep: int, energies: Pointer
) -> None:
    """Gather a block's neighbours and fill their slots. The core goes to energies[0]."""
    centre, count = system.elements[atoms[0]], sums.weights.shape[1]
    cutoff, outer = _cutoff(sums, sweep, centre), 0.0
    for z in range(count):
        outer = max(outer, sums.cores[centre * count + z, 0])
    follows = sweep > 0 and sums.sweeps[sweep - 1, 0] == sums.sweeps[sweep, 0]
    gather(
        system,
        atoms,
        cutoff,
        scratch,
        sweep,
        follows and _cutoff(sums, sweep - 1, centre) >= cutoff,
    )
    slots, used = slots_of(scratch, sweep)
    closest = splat(FAR_AWAY)
    for s in range(used):
        slot = slots + s * scratch.stride
        r = sqrt(slot[U] * slot[U] + slot[U + 1] * slot[U + 1] + slot[U + 2] * slot[U + 2])
        inverse = slot[INVERSE] = 1.0 / r
        for k in range(3):
            slot[U + k] *= inverse
            slot[TORQUE + k] = splat(0.0)
        slot[DISTANCE], slot[RHO], slot[RHO_SLOPE], slot[RADIAL] = r, r, splat(1.0), splat(0.0)
        closest = if_less(r, closest, r, closest)
    for lane in range(LANES):
        if lane_of(closest, lane) < outer:
            _freeze(sums, atoms, centre, scratch, sweep, energies)
            break
    highest = highest_l(sums, sweep)
    for s in range(used):
        _channels(sums, sweep, centre, slots + s * scratch.stride)
        _harmonics(sums.harmonics, highest, slots + s * scratch.stride)


@inlined
def torque(width: int, recurrence: Floats, y: Pointer, bar: Pointer) -> tuple[Lanes, Lanes, Lanes]:
    """Σ_m bar_m (u × ∇) Y_m, for one l, from the ladder constants of `harmonics.recurrence`."""
    l = width // 2
    y, bar = y + l, bar + l
    tx = ty = tz = splat(0.0)
    for m in range(l):
        about_x = bar[m] * y[-m - 1] - bar[-m - 1] * y[m]
        about_y = bar[m + 1] * y[m] - bar[m] * y[m + 1]
        if m > 0:
            about_x = about_x + bar[m + 1] * y[-m] - bar[-m] * y[m + 1]
            about_y = about_y + bar[-m - 1] * y[-m] - bar[-m] * y[-m - 1]
        ladder = flat(recurrence)[3 * (l * (l + 1) // 2 + m) + 2]
        tx += ladder * about_x
        ty += ladder * about_y
        tz += (m + 1) * (bar[-m - 1] * y[m + 1] - bar[m + 1] * y[-m - 1])
    return tx, ty, tz


@inlined
def gradient(slot: Pointer) -> tuple[Lanes, Lanes, Lanes]:
    """dE/d(bond) = RADIAL u + TORQUE × u / r."""
    x, y, z, radial = slot[U], slot[U + 1], slot[U + 2], slot[RADIAL]
    tx, ty, tz, inverse = slot[TORQUE], slot[TORQUE + 1], slot[TORQUE + 2], slot[INVERSE]
    return (
        radial * x + (ty * z - tz * y) * inverse,
        radial * y + (tz * x - tx * z) * inverse,
        radial * z + (tx * y - ty * x) * inverse,
    )
