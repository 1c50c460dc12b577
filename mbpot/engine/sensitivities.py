"""How the energy changes with a model's numbers: its coefficients, learned channels and embedding.

Only for stars, whose learned channels each enter one sum.
"""

from typing import NamedTuple

from mbpot.arrays import Floats, Ints
from mbpot.engine.bonds import pull
from mbpot.engine.expand import find_cubics, radial_coordinate
from mbpot.engine.jit import inlined, kernel, step, unrolled
from mbpot.engine.lanes import (
    LANES,
    Lanes,
    Pointer,
    lane_sum,
    pointer,
    registers,
    scalars,
    splat,
    transpose,
)
from mbpot.engine.neighbours import NO_ATOM, System
from mbpot.engine.passes import Tally, forward, reverse
from mbpot.engine.scatter import scatter
from mbpot.engine.slots import HARMONICS, Scratch, slots_of
from mbpot.engine.vectors import add_rows, clear, copy, inner
from mbpot.model.plan import Dots, Products, Sums


class Sensitivities(NamedTuple):
    """Derivatives of Σ_i seeds[i] E_i."""

    amplitudes: Floats  # (centre elements, functions) by each function's coefficient on them
    splines: Floats  # by each number of `Scratch.splines`
    inputs: Floats  # (blocks, inputs, LANES) the embedding's, as they are
    arguments: Floats  # (blocks, units, LANES) by the argument of each unit


@unrolled
def _pull_to_channel(
    width: int, adjoint: Pointer, seed: Lanes, field: int, scratch: Scratch, sweep: int
) -> None:
    """A channel's adjoint takes the place of its value."""
    (slots, used), seeded = slots_of(scratch, sweep), registers()
    for m in range(width):
        seeded[m] = seed * adjoint[m]
    for s in range(used):
        slot = slots + s * scratch.stride
        slot[field] = inner(width, seeded, slot + HARMONICS + (width // 2) ** 2)


@inlined
def _add_to_cubics(
    count: int, adjoints: Pointer, places: Pointer, table: Pointer, step: int
) -> None:
    """The reverse of `expand._splines`."""
    tile = registers()
    for first in range(0, count, LANES):
        for k in range(LANES):
            tile[k] = adjoints[2 * (first + k)] if first + k < count else splat(0.0)
        transpose(tile, tile)
        for lane in range(LANES):
            row, x, term = table + int(scalars(places)[lane]), scalars(places + 1)[lane], tile[lane]
            for power in range(4):
                row[power * step] += term
                term = term * x
        table = table + 1


@step
def _pull_to_splines(
    sums: Sums,
    centre: int,
    adjoints: Pointer,
    seed: Lanes,
    scratch: Scratch,
    sweep: int,
    out: Floats,
) -> None:
    _, _, first, stop, first_copy, stop_copy, first_run, stop_run = sums.sweeps[sweep]
    plain, channels = stop - first + stop_copy - first_copy, scratch.channels[sweep]
    for run in range(first_run, stop_run):
        for k in range(sums.runs[run, 2], sums.runs[run, 3]):
            channel, _, target = sums.sums[k]
            width, field = 2 * sums.runs[run, 0] + 1, channels + 2 * channel
            _pull_to_channel(width, adjoints + target, seed, field, scratch, sweep)
    (slots, used), places = slots_of(scratch, sweep), registers()
    count, table = (
        sums.learned[sweep, 1] - sums.learned[sweep, 0],
        pointer(out) + scratch.tiles[sweep],
    )
    for s in range(used):
        slot = slots + s * scratch.stride
        t, _ = radial_coordinate(sums, sweep, centre, slot)
        find_cubics(sums, scratch, centre, slot, t, places)
        _add_to_cubics(count, slot + channels + 2 * plain, places, table, out.shape[1] // LANES)


@kernel
def add_sensitivities(
    sums: Sums,
    products: Products,
    dots: Dots,
    functions: Ints,
    system: System,
    scratch: Scratch,
    seeds: Floats,
    tally: Tally,
    out: Sensitivities,
) -> None:
    """If the tally has room for forces, it gets them and the energies."""
    values, size = pointer(scratch.values), products.sizes[0, 0]
    energies, seed = registers(), registers()
    for b in range(len(system.blocks)):
        atoms = system.blocks[b]
        centre = system.elements[atoms[0]]
        for lane in range(LANES):
            scalars(seed)[lane] = 0.0 if atoms[lane] == NO_ATOM else seeds[atoms[lane]]
        clear(1, energies)
        forward(sums, products, system, atoms, tally.returned, scratch, energies)
        for f in range(len(functions)):
            value = inner(functions[f, 2], values + functions[f, 0], values + functions[f, 1])
            out.amplitudes[centre, f] += lane_sum(seed[0] * value)
        reverse(products, dots, centre, values, energies)
        inputs, units = len(products.inputs), len(products.biases)
        copy(inputs, values + products.embedded[0, 0], pointer(out.inputs) + b * inputs)
        for h in range(units):
            argument = values[size + products.embedded[0, 2] + h]
            pointer(out.arguments)[b * units + h] = seed[0] * argument
        if len(tally.forces):
            for sweep in range(len(sums.sweeps)):
                pull(sums, values + size, scratch, sweep)
            scatter(atoms, scratch, 0, tally.forces, pointer(tally.virial))
            add_rows(energies, 1, atoms, tally.energies)
        for sweep in range(len(sums.sweeps)):
            _pull_to_splines(sums, centre, values + size, seed[0], scratch, sweep, out.splines)
