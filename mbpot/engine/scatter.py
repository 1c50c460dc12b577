"""The scatter step: from the slots' gradients to forces, virials and returned adjoints."""

import numpy as np

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import inlined, step
from mbpot.engine.lanes import LANES, Pointer, flat, lane_at, lane_of, pointer, registers, scalars
from mbpot.engine.neighbours import NO_ATOM
from mbpot.engine.slots import DISTANCE, INVERSE, RADIAL, TORQUE, Scratch, U, slots_of
from mbpot.engine.vectors import clear

VOIGT = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))


@inlined
def gradients(
    scratch: Scratch, used: int, scale: float, out: Pointer, stride: int, step: int, totals: Pointer
) -> None:
    """out[slot · stride + axis · step] = scale · dE/d(bond) = scale (RADIAL u + TORQUE × u / r).

    totals[:3] become their sum, and totals[3:9] the virial Σ bond ⊗ gradient in Voigt order.
    """
    clear(9, totals)
    for s in range(used):
        slot, own = pointer(scratch.slots) + s * scratch.stride, out + s * stride
        x, y, z, radial = slot[U], slot[U + 1], slot[U + 2], scale * slot[RADIAL]
        tx, ty, tz = slot[TORQUE], slot[TORQUE + 1], slot[TORQUE + 2]
        inverse = scale * slot[INVERSE]
        gx = own[0] = radial * x + (ty * z - tz * y) * inverse
        gy = own[step] = radial * y + (tz * x - tx * z) * inverse
        gz = own[2 * step] = radial * z + (tx * y - ty * x) * inverse
        dx, dy, dz = slot[DISTANCE] * x, slot[DISTANCE] * y, slot[DISTANCE] * z
        totals[0], totals[1], totals[2] = totals[0] + gx, totals[1] + gy, totals[2] + gz
        totals[3] += dx * gx
        totals[4] += dy * gy
        totals[5] += dz * gz
        totals[6] += dy * gz
        totals[7] += dx * gz
        totals[8] += dx * gy


@inlined
def scatter(atoms: Ints, scratch: Scratch, sweep: int, forces: Floats, virial: Pointer) -> None:
    """Add to forces (3 atoms,) and to virial[:6]. The gradient replaces TORQUE."""
    slots, used = slots_of(scratch, sweep)
    neighbours, totals, out = flat(scratch.neighbours), registers(), flat(forces)
    gradients(scratch, used, 1.0, slots + TORQUE, scratch.stride, 1, totals)
    for k in range(6):
        virial[k] += totals[3 + k]
    for lane in range(LANES):
        for s in range(scratch.counts[sweep, lane]):
            g = lane_at(slots + s * scratch.stride + TORQUE, lane)
            j, x, y, z = 3 * neighbours[s * LANES + lane], g[0], g[LANES], g[2 * LANES]
            out[j] -= x
            out[j + 1] -= y
            out[j + 2] -= z
        if atoms[lane] != NO_ATOM:
            for k in range(3):
                out[3 * atoms[lane] + k] += lane_of(totals[k], lane)


@inlined
def return_far(
    first: int, count: int, scratch: Scratch, sweep: int, returned: Floats, column: int
) -> None:
    """Move far adjoints first..first+count to the neighbours' rows of `returned`, at `column`."""
    slots, used = slots_of(scratch, sweep)
    sent = (scratch.stride - scratch.far) // 2
    neighbours = flat(scratch.neighbours)
    for s in range(used):
        adjoints = slots + s * scratch.stride + scratch.far + sent + first
        for lane in range(LANES):
            j = np.uint64(neighbours[s * LANES + lane])  # unsigned: no check for negative indices
            for k in range(count):
                returned[j, np.uint64(column + k)] += scalars(adjoints + k)[lane]
        clear(count, adjoints)


@step
def share_virial(atoms: Ints, scratch: Scratch, sweep: int, atom_virials: Floats) -> None:
    """Half of each bond's symmetrised virial goes to either end, as in LAMMPS's stress/atom."""
    slots, _ = slots_of(scratch, sweep)
    for lane in range(LANES):
        for s in range(scratch.counts[sweep, lane]):
            slot = scalars(slots + s * scratch.stride)
            for k in range(6):
                a, b = VOIGT[k]
                both = slot[(U + a) * LANES + lane] * slot[(TORQUE + b) * LANES + lane]
                both += slot[(U + b) * LANES + lane] * slot[(TORQUE + a) * LANES + lane]
                share = both * slot[DISTANCE * LANES + lane] / 4
                atom_virials[atoms[lane], k] += share
                atom_virials[scratch.neighbours[s, lane], k] += share
