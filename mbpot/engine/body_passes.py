"""Energies and forces, or design rows, of the bodies of the `distances` descriptor."""

from mbpot.arrays import Floats, Ints
from mbpot.engine.body_steps import (
    MOST_PAIRS,
    BodyScratch,
    load,
    measure,
    multiply,
    new_body_scratch,
    pull_all,
    pull_one,
    scatter,
)
from mbpot.engine.finder import KIND, find_bodies
from mbpot.engine.jit import inlined, kernel, step
from mbpot.engine.lanes import (
    LANES,
    Pointer,
    lane_of,
    lane_sum,
    pointer,
    registers,
    scalars,
    splat,
)
from mbpot.engine.neighbours import System
from mbpot.engine.passes import Tally
from mbpot.engine.scatter import VOIGT
from mbpot.engine.tiles import Target
from mbpot.engine.vectors import clear
from mbpot.model.bodies import Bodies


def add_bodies(plan: Bodies, amplitudes: Floats, system: System, roots: Ints, tally: Tally) -> None:
    """Add the bodies of these roots to `tally`. A body's energy belongs to its root."""
    for found in find_bodies(plan, system, roots):
        _evaluate(plan, amplitudes, system, found, new_body_scratch(plan), tally)


def add_body_rows(plan: Bodies, system: System, roots: Ints, out: Target) -> None:
    """Add the bodies of these roots to `out.matrix`."""
    for found in find_bodies(plan, system, roots):
        _fill_rows(plan, system, found, new_body_scratch(plan), out)


@step
def _share_virial(size: int, count: int, scratch: BodyScratch, atom_virials: Floats) -> None:
    """As for a bond, half of each arm's symmetrised virial goes to either end."""
    arms, gradients = pointer(scratch.arms), pointer(scratch.gradients)
    for atom in range(1, size):
        for k in range(6):
            a, b = 3 * atom + VOIGT[k][0], 3 * atom + VOIGT[k][1]
            share = 0.25 * (arms[a] * gradients[b] + arms[b] * gradients[a])
            for lane in range(count):
                atom_virials[scratch.atoms[0, lane], k] += lane_of(share, lane)
                atom_virials[scratch.atoms[atom, lane], k] += lane_of(share, lane)


@kernel
def _evaluate(
    plan: Bodies,
    amplitudes: Floats,
    system: System,
    found: Ints,
    scratch: BodyScratch,
    tally: Tally,
) -> None:
    first, virial = 0, registers()
    while first < len(found):
        kind, count = found[first, KIND], load(plan, system, found, first, scratch)
        measure(plan, kind, scratch)
        multiply(plan, kind, scratch)
        energy = pull_all(plan, amplitudes, kind, scratch)
        scatter(plan, kind, count, scratch, tally.forces, virial)
        for lane in range(count):
            tally.energies[scratch.atoms[0, lane], 0] += lane_of(energy, lane)
            for k in range(6):
                tally.virial[k * LANES + lane] += scalars(virial + k)[lane]
        if len(tally.atom_virials):
            size = plan.kinds[kind, 1] - plan.kinds[kind, 0]
            _share_virial(size, count, scratch, tally.atom_virials)
        first += count


@inlined
def _add_to_roots(
    source: Pointer, width: int, count: int, scratch: BodyScratch, rows: Ints, column: Floats
) -> None:
    """column[rows[root] + k] += source[k], for the first `count` lanes."""
    if scratch.is_shared[0]:
        for k in range(width):
            column[rows[scratch.atoms[0, 0]] + k] += lane_sum(source[k])
        return
    for lane in range(count):
        for k in range(width):
            column[rows[scratch.atoms[0, lane]] + k] += scalars(source + k)[lane]


@kernel
def _fill_rows(
    plan: Bodies, system: System, found: Ints, scratch: BodyScratch, out: Target
) -> None:
    first, energy, virial, derivatives = 0, registers(), registers(), len(out.virial_row) > 0
    while first < len(found):
        kind, count = found[first, KIND], load(plan, system, found, first, scratch)
        measure(plan, kind, scratch)
        multiply(plan, kind, scratch)
        nodes = plan.nodes[plan.kinds[kind, 4] :]
        term, stop = plan.kinds[kind, 6], plan.kinds[kind, 7]
        while term < stop:
            function, value = plan.terms[term, 1], splat(0.0)
            clear(MOST_PAIRS, pointer(scratch.slopes))
            while term < stop and plan.terms[term, 1] == function:
                value += plan.shares[term, 0] * pointer(scratch.nodes)[2 * plan.terms[term, 0]]
                if derivatives:
                    pull_one(nodes, plan.terms[term, 0], plan.shares[term, 0], scratch)
                term += 1
            column = out.matrix[:, out.first + function]
            energy[0] = value
            _add_to_roots(energy, 1, count, scratch, out.energy_row, column)
            if derivatives:
                scatter(plan, kind, count, scratch, column, virial)
                _add_to_roots(virial, 6, count, scratch, out.virial_row, column)
        first += count
