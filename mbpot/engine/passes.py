"""Energies and forces, in up to three passes over the blocks.

Without hops, `evaluate` is all there is. With them, `send` first makes the bonds that
neighbours read, and `receive` at last turns the adjoints they return into forces.
"""

from typing import NamedTuple

from mbpot.arrays import Floats, Ints
from mbpot.engine.jit import kernel, step
from mbpot.engine.lanes import LANES, Pointer, pointer, registers, scalars
from mbpot.engine.neighbours import System
from mbpot.engine.slots import DISTANCE, TORQUE, Scratch, U, expand, slots_of
from mbpot.engine.steps import (
    VOIGT,
    add_rows,
    clear,
    contract,
    dot,
    forward,
    has_hops,
    load_rows,
    pull,
    return_far,
    scatter,
    sum_bonds,
)
from mbpot.model.plan import Dots, Products, Sums


class Tally(NamedTuple):
    """What one thread adds up. A virial here is dE/d(strain), in Voigt order."""

    energies: Floats  # (atoms, 1)
    forces: Floats  # (3 atoms,)
    virial: Floats  # 6 vectors, to be summed over lanes
    atom_virials: Floats  # (atoms, 6), or empty if not wanted
    returned: Floats  # (atoms, sent) adjoints of the sent values


@step
def _tally(
    sums: Sums, adjoints: Pointer, atoms: Ints, scratch: Scratch, sweep: int, tally: Tally
) -> None:
    pull(sums, adjoints, scratch, sweep)
    virial = registers()
    scatter(atoms, scratch, sweep, tally.forces, virial)
    for k in range(6):
        pointer(tally.virial)[k] += virial[k]
    if len(tally.atom_virials):
        _share_virial(atoms, scratch, sweep, tally.atom_virials)


@step
def _share_virial(atoms: Ints, scratch: Scratch, sweep: int, atom_virials: Floats) -> None:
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
                atom_virials[scratch.neighbours[sweep, s, lane], k] += share


@kernel
def send(sums: Sums, system: System, blocks: Ints, scratch: Scratch, sent: Floats) -> None:
    """Fill the blocks' rows of `sent` (atoms, sent), which start at zero."""
    for b in range(len(blocks)):
        for sweep in range(len(sums.sweeps)):
            if sums.sweeps[sweep, 0]:
                expand(sums, system, blocks[b], scratch, sweep, registers())
                sum_bonds(sums, scratch, sweep)
        add_rows(pointer(scratch.values), sent.shape[1], blocks[b], sent)


@kernel
def evaluate(
    sums: Sums,
    products: Products,
    dots: Dots,
    system: System,
    blocks: Ints,
    scratch: Scratch,
    sent: Floats,
    tally: Tally,
) -> None:
    values, size, energies = pointer(scratch.values), products.sizes[0, 0], registers()
    for b in range(len(blocks)):
        atoms = blocks[b]
        clear(1, energies)
        forward(sums, products, system, atoms, sent, scratch, energies)
        dot(dots, system.elements[atoms[0]], values, size, energies)
        contract(products, products.reverse, values, False)
        for sweep in range(len(sums.sweeps)):
            if not sums.sweeps[sweep, 0]:
                _tally(sums, values + size, atoms, scratch, sweep, tally)
                if has_hops(sums, sweep):
                    return_far(0, sent.shape[1], scratch, sweep, tally.returned, 0)
        add_rows(energies, 1, atoms, tally.energies)


@kernel
def receive(
    sums: Sums, system: System, blocks: Ints, scratch: Scratch, returned: Floats, tally: Tally
) -> None:
    adjoints = pointer(scratch.values)
    for b in range(len(blocks)):
        load_rows(returned, blocks[b], 0, returned.shape[1], adjoints)
        for sweep in range(len(sums.sweeps)):
            if sums.sweeps[sweep, 0]:
                expand(sums, system, blocks[b], scratch, sweep, registers())
                _tally(sums, adjoints, blocks[b], scratch, sweep, tally)
