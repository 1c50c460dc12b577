"""The gather step: a block's neighbours, laid out as [slot][field][lane].

The local sweeps share one set of slots, and so do the sent ones. Each lane lists the neighbours
of the shortest cutoff first, so a shorter sweep simply stops at an earlier slot. A lane with too
few neighbours is padded with far-away ones. Beyond its cutoff, every channel is zero.
"""

from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import inlined, step
from mbpot.engine.lanes import (
    LANES,
    Pointer,
    aligned_zeros,
    flat,
    lane_at,
    pointer,
    scalars,
)
from mbpot.engine.neighbours import NO_ATOM, System
from mbpot.engine.vectors import clear
from mbpot.model.plan import Sums

# The fields of a slot.
U = 0  # 3 fields: the bond vector after gather, its direction after expand
DISTANCE, INVERSE, ELEMENT, RHO, RHO_SLOPE = 3, 4, 5, 6, 7
RADIAL, TORQUE = 8, 9  # dE/dr, and 3 fields u × dE/du
HARMONICS = 12
# Then R and dR/dr of each sweep's channels, the neighbour's sent values, and their adjoints.

FAR_AWAY = 1e3  # Å


class Scratch(NamedTuple):
    """One thread's working memory."""

    values: Floats  # the plan's values, then their adjoints
    slots: Floats  # (capacity, stride) vectors
    neighbours: Ints  # (capacity, LANES)
    counts: Ints  # (sweeps, LANES + 1) neighbours in each lane, then the most
    bonds: Floats  # (capacity, 4) one atom's bonds and their squares, as listed
    picked: Ints  # (2, capacity) their neighbours, and their order in the slots
    overlap: Ints  # the first two atoms found on one spot, or NO_ATOM
    channels: Ints  # (sweeps,) the field of the first channel
    far: int  # the field of the first sent value
    stride: int
    first_sent: int  # the sweeps before it are local


def new_scratch(sums: Sums, sizes: Ints, system: System) -> Scratch:
    values, sent = sizes[0].tolist()
    sweeps = sums.sweeps
    widths = 2 * (sweeps[:, [3, 5]] - sweeps[:, [2, 4]]).sum(axis=1)
    bounds = np.cumsum([HARMONICS + (int(sums.runs[:, 0].max()) + 1) ** 2, *widths])
    stride = (int(bounds[-1]) + 2 * sent) | 1  # odd, so that slots spread over the cache's sets
    capacity = int(np.diff(system.first).max(initial=0)) + 1
    return Scratch(
        aligned_zeros(2 * values),
        aligned_zeros(capacity * stride),
        np.zeros((capacity, LANES), np.int32),
        np.zeros((len(sweeps), LANES + 1), np.int64),
        np.zeros((capacity, 4)),
        np.zeros((2, capacity), np.int32),
        np.full(2, NO_ATOM),
        bounds[:-1],
        int(bounds[-1]),
        stride,
        int(np.count_nonzero(sweeps[:, 0] == 0)),
    )


@inlined
def sweeps_of(scratch: Scratch, is_sent: bool) -> tuple[int, int]:
    """The first and stop sweep of one side. The first has the longest cutoff."""
    return (scratch.first_sent, len(scratch.counts)) if is_sent else (0, scratch.first_sent)


@inlined
def slots_of(scratch: Scratch, sweep: int) -> tuple[Pointer, int]:
    """The first slot, and how many a sweep uses."""
    return pointer(scratch.slots), flat(scratch.counts)[sweep * (LANES + 1) + LANES]


@inlined
def _reach(sums: Sums, first: int, stop: int, centre: int) -> float:
    """The longest cutoff of these sweeps."""
    count, cutoff = sums.weights.shape[1], 0.0
    for sweep in range(first, stop):
        for z in range(count):
            cutoff = max(cutoff, sums.ranges[sums.sweeps[sweep, 1] * count + centre, z])
    return cutoff


@inlined
def _select_within(cutoff: float, system: System, i: int, scratch: Scratch) -> int:
    """List atom i's bonds that are shorter than `cutoff`, and return their count."""
    x, images, bonds = flat(system.positions), flat(system.images), flat(scratch.bonds)
    xi, yi, zi, count = x[3 * i], x[3 * i + 1], x[3 * i + 2], 0
    for p in range(system.first[i], system.first[i + 1]):
        j, image = np.int64(flat(system.other)[p]), 3 * np.int64(flat(system.image)[p])
        dx, dy = x[3 * j] - xi + images[image], x[3 * j + 1] - yi + images[image + 1]
        dz = x[3 * j + 2] - zi + images[image + 2]
        square = dx * dx + dy * dy + dz * dz
        # Always written, and kept only by moving on: no branch to mispredict.
        bonds[4 * count], bonds[4 * count + 1], bonds[4 * count + 2] = dx, dy, dz
        bonds[4 * count + 3], flat(scratch.picked)[count] = square, j
        count += square < cutoff * cutoff
    return count


@step
def gather(sums: Sums, system: System, atoms: Ints, scratch: Scratch, is_sent: bool) -> None:
    """Fill U, ELEMENT, `neighbours` and `counts` for the sweeps of one side."""
    (first, stop), centre = sweeps_of(scratch, is_sent), system.elements[atoms[0]]
    slots, neighbours, bonds = pointer(scratch.slots), flat(scratch.neighbours), flat(scratch.bonds)
    others, order = flat(scratch.picked[0]), flat(scratch.picked[1])
    counts, reach = scratch.counts, _reach(sums, first, stop, centre)
    for lane in range(LANES):
        i, count, inner = np.int64(atoms[lane]), 0, 0.0
        listed = 0 if i == NO_ATOM else _select_within(reach, system, i, scratch)
        for sweep in range(stop - 1, first - 1, -1):
            outer = _reach(sums, sweep, stop, centre) ** 2
            for k in range(listed):
                order[count] = k
                count += (inner <= bonds[4 * k + 3]) & (bonds[4 * k + 3] < outer)
            counts[sweep, lane], inner = count, outer
            counts[sweep, LANES] = max(count, counts[sweep, LANES] if lane else 0)
        for s in range(count):
            slot, k = lane_at(slots + s * scratch.stride, lane), np.int64(order[s])
            slot[0], slot[LANES], slot[2 * LANES] = bonds[4 * k], bonds[4 * k + 1], bonds[4 * k + 2]
            slot[ELEMENT * LANES] = flat(system.elements)[others[k]]
            neighbours[s * LANES + lane] = others[k]
    for lane in range(LANES):
        for s in range(counts[first, lane], counts[first, LANES]):
            slot = lane_at(slots + s * scratch.stride, lane)
            slot[0], slot[LANES], slot[2 * LANES] = FAR_AWAY, 0.0, 0.0
            neighbours[s * LANES + lane] = atoms[0]


@step
def fetch(sent: Floats, scratch: Scratch, sweep: int) -> None:
    """Copy the neighbours' sent values (atoms, sent) into the slots, and clear their adjoints."""
    slots, used = slots_of(scratch, sweep)
    count = sent.shape[1]
    for s in range(used):
        far = slots + s * scratch.stride + scratch.far
        clear(count, far + count)
        for lane in range(LANES):
            first = np.int64(flat(scratch.neighbours)[s * LANES + lane]) * count
            for k in range(count):
                scalars(far + k)[lane] = flat(sent)[first + k]
