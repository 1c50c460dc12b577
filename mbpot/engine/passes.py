"""Energies and forces, in up to three passes over the blocks.

Without hops, `evaluate` is all there is. With them, `send` first makes the bonds that
neighbours read, and `receive` at last turns the adjoints they return into forces.
"""

from typing import NamedTuple

from mbpot.arrays import Floats, Ints
from mbpot.engine.bonds import pull, sum_bonds
from mbpot.engine.branches import contract, dot
from mbpot.engine.embedding import embed, pull_units
from mbpot.engine.expand import expand
from mbpot.engine.jit import inlined, kernel, step
from mbpot.engine.lanes import Pointer, pointer, registers, splat
from mbpot.engine.neighbours import System
from mbpot.engine.scatter import return_far, scatter, share_virial
from mbpot.engine.slots import Scratch, fetch, sweeps_of
from mbpot.engine.vectors import add_rows, clear, load_rows
from mbpot.model.plan import Dots, Products, Sums


class Tally(NamedTuple):
    """What one thread adds up. A virial here is dE/d(strain), in Voigt order."""

    energies: Floats  # (atoms, 1)
    forces: Floats  # (3 atoms,)
    virial: Floats  # 6 vectors, to be summed over lanes
    atom_virials: Floats  # (atoms, 6), or empty if not wanted
    returned: Floats  # (atoms, sent) adjoints of the sent values


@inlined
def _longest_hop(sums: Sums) -> int:
    """The first sweep that has hops, whose slots cover those of the others."""
    for sweep in range(len(sums.sweeps)):
        for run in range(sums.sweeps[sweep, 6], sums.sweeps[sweep, 7]):
            if sums.runs[run, 1]:
                return sweep
    return 0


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
    expand(sums, system, atoms, scratch, False, energies)
    if sent.shape[1]:
        fetch(sent, scratch, _longest_hop(sums))
    for sweep in range(*sweeps_of(scratch, False)):
        sum_bonds(sums, scratch, sweep)
    values = pointer(scratch.values)
    values[0] = splat(1.0)
    contract(products, products.forward, products.steps, values, True)
    embed(products, system.elements[atoms[0]], values)


@step
def reverse(
    products: Products, dots: Dots, centre: int, values: Pointer, energies: Pointer
) -> None:
    """From the branches to the energy, and to the adjoints of the sums."""
    size = products.sizes[0, 0]
    dot(dots, centre, values, size, energies)
    pull_units(products, values, values + size)
    contract(products, products.reverse, products.steps, values, False)


@step
def _backward(
    sums: Sums, adjoints: Pointer, atoms: Ints, scratch: Scratch, is_sent: bool, tally: Tally
) -> None:
    """From the adjoints of one side's sums to forces and virials."""
    first, stop = sweeps_of(scratch, is_sent)
    for sweep in range(first, stop):
        pull(sums, adjoints, scratch, sweep)
    scatter(atoms, scratch, first, tally.forces, pointer(tally.virial))
    if len(tally.atom_virials):
        share_virial(atoms, scratch, first, tally.atom_virials)


@kernel
def send(sums: Sums, system: System, blocks: Ints, scratch: Scratch, sent: Floats) -> None:
    """Fill the blocks' rows of `sent` (atoms, sent), which start at zero."""
    for b in range(len(blocks)):
        expand(sums, system, blocks[b], scratch, True, registers())
        for sweep in range(*sweeps_of(scratch, True)):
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
        reverse(products, dots, system.elements[atoms[0]], values, energies)
        _backward(sums, values + size, atoms, scratch, False, tally)
        if sent.shape[1]:
            return_far(0, sent.shape[1], scratch, _longest_hop(sums), tally.returned, 0)
        add_rows(energies, 1, atoms, tally.energies)


@kernel
def receive(
    sums: Sums, system: System, blocks: Ints, scratch: Scratch, returned: Floats, tally: Tally
) -> None:
    adjoints = pointer(scratch.values)
    for b in range(len(blocks)):
        load_rows(returned, blocks[b], 0, returned.shape[1], adjoints)
        expand(sums, system, blocks[b], scratch, True, registers())
        _backward(sums, adjoints, blocks[b], scratch, True, tally)
