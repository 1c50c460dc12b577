"""The steps of the `distances` descriptor, one body to a lane. `mbpot.model.bodies` names them."""

from typing import NamedTuple

import numpy as np

from mbpot.arrays import Bools, Floats, Ints
from mbpot.engine.finder import KIND, ROOT
from mbpot.engine.jit import inlined, step
from mbpot.engine.lanes import (
    LANES,
    Lanes,
    Pointer,
    aligned_zeros,
    flat,
    if_less,
    lane_sum,
    pointer,
    scalars,
    splat,
    sqrt,
)
from mbpot.engine.neighbours import System
from mbpot.engine.scatter import VOIGT
from mbpot.engine.vectors import clear
from mbpot.model.bodies import Bodies

MOST_ATOMS, MOST_PAIRS = 5, 10
# The fields of a factor. A slope is d/dr over r, so a gradient is a slope times a vector.
VALUE, SLOPE, ADJOINT, FIELDS = 0, 1, 2, 3


class BodyScratch(NamedTuple):
    """One thread's working memory, in vectors."""

    arms: Floats  # 3 for each atom: the vector from the root
    gradients: Floats  # the same
    slopes: Floats  # of the energy, for each pair
    factors: Floats  # FIELDS for each factor
    nodes: Floats  # value and adjoint of each node
    pair_of: Ints  # (factors,)
    atoms: Ints  # (MOST_ATOMS, LANES)
    is_shared: Bools  # (MOST_ATOMS,) whether all lanes are in use and have the same such atom


def new_body_scratch(plan: Bodies) -> BodyScratch:
    factors = MOST_PAIRS * (1 + int(np.diff(plan.pairs[:, 2:]).max(initial=0)))
    nodes = int(np.diff(plan.kinds[:, 4:6]).max(initial=0))
    sizes = 3 * MOST_ATOMS, 3 * MOST_ATOMS, MOST_PAIRS, FIELDS * factors, 2 * nodes
    arms, gradients, slopes, values, products = map(aligned_zeros, sizes)
    pair_of, atoms = np.zeros(factors, np.int32), np.zeros((MOST_ATOMS, LANES), np.int32)
    return BodyScratch(
        arms, gradients, slopes, values, products, pair_of, atoms, np.zeros(MOST_ATOMS, bool)
    )


@step
def load(plan: Bodies, system: System, found: Ints, first: int, scratch: BodyScratch) -> int:
    """Put found[first:] into the lanes, as far as they are of one kind, and return how many.

    Spare lanes repeat the last body.
    """
    kind, count = found[first, KIND], 1
    while count < LANES and first + count < len(found) and found[first + count, KIND] == kind:
        count += 1
    x, arms = system.sites, scalars(pointer(scratch.arms))
    for lane in range(LANES):
        body = found[first + min(lane, count - 1)]
        root = scratch.atoms[0, lane] = body[ROOT]
        for atom in range(1, plan.kinds[kind, 1] - plan.kinds[kind, 0]):
            j = scratch.atoms[atom, lane] = system.other[body[ROOT + atom]]
            image = system.images[system.image[body[ROOT + atom]]]
            for c in range(3):
                arms[(3 * atom + c) * LANES + lane] = x[j, c] - x[root, c] + image[c]
    for atom in range(MOST_ATOMS):
        scratch.is_shared[atom] = count == LANES
        for lane in range(1, LANES):
            scratch.is_shared[atom] &= scratch.atoms[atom, lane] == scratch.atoms[atom, 0]
    return count


@inlined
def _clamped(x: Lanes) -> Lanes:
    return if_less(x, 0.0, 0.0, if_less(x, 1.0, x, 1.0))


@inlined
def _taper(rho: Lanes, cutoff: float, width: float, cosine: Floats) -> tuple[Lanes, Lanes]:
    """f_cut and its derivative."""
    u = _clamped((rho - (cutoff - width)) * (1 / width)) - 0.5
    series = derivative = splat(0.0)
    for k in range(len(cosine)):
        series, derivative = series * (u * u) + cosine[k, 0], derivative * (u * u) + series
    return 0.5 + u * series, (series + 2.0 * u * u * derivative) * (1 / width)


@step
def measure(plan: Bodies, kind: int, scratch: BodyScratch) -> None:
    """Fill each pair's factors: f_cut, then the polynomials from degree 1."""
    arms, out, factor = pointer(scratch.arms), pointer(scratch.factors), 0
    for row in range(plan.kinds[kind, 2], plan.kinds[kind, 3]):
        a, b, first, stop = plan.pairs[row]
        outer, width, cutoff, taper = plan.lengths[row]
        dx, dy = arms[3 * b] - arms[3 * a], arms[3 * b + 1] - arms[3 * a + 1]
        dz = arms[3 * b + 2] - arms[3 * a + 2]
        r = sqrt(dx * dx + dy * dy + dz * dz)
        depth = _clamped((outer - r) * (1 / width))
        rho = if_less(depth, 1.0, r, outer - width)
        rho += width * depth * depth * depth * (1.0 - 0.5 * depth)
        rho_slope = (1.0 - depth * depth * (3.0 - 2.0 * depth)) / r
        if cutoff:
            value, derivative = _taper(rho, cutoff, taper, plan.cosine)
            out[VALUE], out[SLOPE] = value, derivative * rho_slope
        p, dp, last, d_last = splat(1.0), splat(0.0), splat(0.0), splat(0.0)
        for k in range(first, stop):
            times, plus, link = plan.polynomials[k]
            linear = times * rho + plus
            dp, d_last = linear * dp + (times * rho_slope * p + link * d_last), dp
            p, last = linear * p + link * last, p
            out = out + FIELDS
            out[VALUE], out[SLOPE] = p, dp
        out = out + FIELDS
        for _ in range(first, stop + 1):
            scratch.pair_of[factor] = row - plan.kinds[kind, 2]
            factor += 1


@step
def multiply(plan: Bodies, kind: int, scratch: BodyScratch) -> None:
    """Make every node's value."""
    values, factors = pointer(scratch.nodes), pointer(scratch.factors)
    nodes = plan.nodes[plan.kinds[kind, 4] : plan.kinds[kind, 5]]
    values[0] = splat(1.0)
    for k in range(1, len(nodes)):
        values[2 * k] = values[2 * nodes[k, 0]] * factors[FIELDS * nodes[k, 1]]


@step
def pull_all(plan: Bodies, amplitudes: Floats, kind: int, scratch: BodyScratch) -> Lanes:
    """The bodies' energy, Σ amplitude · node. Its slope for each pair goes to `slopes`."""
    values, factors = pointer(scratch.nodes), pointer(scratch.factors)
    first, stop = plan.kinds[kind, 4], plan.kinds[kind, 5]
    last_pair = plan.kinds[kind, 3] - 1
    count = plan.pairs[last_pair, 3] - plan.pairs[plan.kinds[kind, 2], 2]
    count += plan.kinds[kind, 3] - plan.kinds[kind, 2]
    for k in range(stop - first):
        values[2 * k + 1] = splat(amplitudes[first + k, 0])
    for k in range(count):
        factors[FIELDS * k + ADJOINT] = splat(0.0)
    for k in range(stop - first - 1, 0, -1):
        earlier, factor = values + 2 * plan.nodes[first + k, 0], plan.nodes[first + k, 1]
        earlier[1] += values[2 * k + 1] * factors[FIELDS * factor]
        factors[FIELDS * factor + ADJOINT] += values[2 * k + 1] * earlier[0]
    slopes = pointer(scratch.slopes)
    clear(MOST_PAIRS, slopes)
    for k in range(count):
        slopes[scratch.pair_of[k]] += factors[FIELDS * k + ADJOINT] * factors[FIELDS * k + SLOPE]
    return values[1]  # the energy is linear in node 0, which is 1


@inlined
def pull_one(nodes: Ints, node: int, share: float, scratch: BodyScratch) -> None:
    """Add to `slopes` those of share · node. `nodes` are the kind's own."""
    values, factors, slopes = pointer(scratch.nodes), pointer(scratch.factors), scratch.slopes
    adjoint = splat(share)
    while node:
        node, factor = flat(nodes)[2 * node], flat(nodes)[2 * node + 1]
        own = factors + FIELDS * factor
        pointer(slopes)[flat(scratch.pair_of)[factor]] += adjoint * values[2 * node] * own[SLOPE]
        adjoint *= own[VALUE]


@inlined
def scatter(
    plan: Bodies, kind: int, count: int, scratch: BodyScratch, forces: Floats, virial: Pointer
) -> None:
    """From `slopes`, add to forces (3 atoms,) and set virial[:6] = Σ arm ⊗ gradient."""
    arms, gradients = pointer(scratch.arms), pointer(scratch.gradients)
    size, first = plan.kinds[kind, 1] - plan.kinds[kind, 0], plan.kinds[kind, 2]
    clear(3 * size, gradients)
    for row in range(first, plan.kinds[kind, 3]):
        a, b = flat(plan.pairs)[4 * row], flat(plan.pairs)[4 * row + 1]
        slope = pointer(scratch.slopes)[row - first]
        for c in range(3):
            part = slope * (arms[3 * b + c] - arms[3 * a + c])
            gradients[3 * a + c] -= part
            gradients[3 * b + c] += part
    clear(6, virial)
    for atom in range(1, size):
        for k in range(6):
            virial[k] += arms[3 * atom + VOIGT[k][0]] * gradients[3 * atom + VOIGT[k][1]]
    for atom in range(size):
        own, atoms = gradients + 3 * atom, flat(scratch.atoms[atom])
        if scratch.is_shared[atom]:  # as a rule so, but for the last atom
            for c in range(3):
                forces[np.uint64(3 * atoms[0] + c)] -= lane_sum(own[c])
            continue
        for lane in range(count):
            for c in range(3):
                forces[np.uint64(3 * atoms[lane] + c)] -= scalars(own + c)[lane]
