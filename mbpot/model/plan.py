"""The plan of the `angles` functions and the core: flat tables, which the engines only interpret.

docs/file-format.md describes each table. For a block of atoms the steps are

    gather    neighbours within a sweep's cutoff into slots
    expand    radial channels R and harmonics Y in each slot
    sum       A = Σ_slots R Y
    contract  the `forward` products: couples and hops
    embed     the units, from dot products of branches
    dot       each branch's adjoint, and with it the energy; then the wall
    embed     in reverse: the units' adjoints to the branches'
    contract  the `reverse` products: adjoints back to the sums
    pull      adjoints of the sums to a gradient in each slot
    scatter   gradients to forces
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mbpot.arrays import Floats, Ints, table
from mbpot.basis import harmonics, radial, splines
from mbpot.basis.angles import LEARNED, Bond, Function
from mbpot.basis.basis import Basis
from mbpot.basis.embedding import Embedding, bent
from mbpot.model.couplings import Couplings
from mbpot.model.layout import NO_FAR, UNIT_TILE, Layout, Sum
from mbpot.model.model import Model
from mbpot.model.parts import channels_of
from mbpot.model.wall import Wall


class Sums(NamedTuple):
    """Tables for gather, expand, sum and pull. "first" and "stop" bound rows of a table."""

    sweeps: Ints  # sent, shell, first and stop polynomial, channel, run
    runs: Ints  # l, is hop, first and stop sum
    sums: Ints  # channel, far value, target
    channels: Ints  # polynomial, weighting
    polynomials: Floats  # a, b, c
    ranges: Floats  # row (shell, z_i): cutoff for each z_j, then 1 / span for each z_j
    weights: Floats  # (weightings, elements)
    harmonics: Floats  # a, b, ladder
    cores: Floats  # row (z_i, z_j): outer, width, Z Z' e², 1 / screening length
    screening: Floats  # c, d
    learned: Ints  # for each sweep: the first and stop column of `splines`, its last channels
    splines: Floats  # row (z_i, z_j, interval, power), and a column for each learned channel


class Products(NamedTuple):
    """Tables for contract and embed. Adjoints follow the values, at an offset of `size`."""

    sizes: Ints  # one row: values, sent values
    forward: Ints  # target, width, first and stop step
    reverse: Ints  # the same
    steps: Ints  # left, right, coupling
    couplings: Ints  # this and the rest are `couplings.CouplingTables`
    orders: Ints
    entries: Ints
    factors: Floats
    complex_factors: Floats
    embedded: Ints  # one row: the first value of the inputs, of the units, and of their slopes
    inputs: Ints  # left, right, width
    unit_weights: Floats  # row (tile of units, input), and a column for each unit of the tile
    biases: Floats  # (units, elements)
    rests: Floats  # (units, elements) g of the biases


class Dots(NamedTuple):
    """Tables for dot: adjoint[target] = Σ coefficient · values[source]."""

    dots: Ints  # target, width, first and stop source
    sources: Ints  # source
    amplitudes: Floats  # for each source, its coefficient for each centre element
    densities: Ints  # the values that have a wall
    walls: Floats  # for each, its onset and strength


class Planner:
    """Builds the tables of one basis."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        self.layout = Layout(basis)
        self.couplings = Couplings()
        self.channel: dict[tuple[bool, Bond], int] = {}  # (is sent, bond): channel in its sweep
        self.learned: list[Bond] = []  # the columns of `splines`
        self.sums = self._sums()

    def _sums(self) -> Sums:
        basis = self.basis
        sweeps: list[tuple[int, ...]] = []
        runs: list[tuple[int, ...]] = []
        sums: list[tuple[int, ...]] = []
        channels: list[tuple[int, int]] = []
        polynomials: list[Floats] = []
        columns: list[tuple[int, int]] = []
        for (sent, shell), targets in self.layout.sweeps.items():
            first = len(polynomials), len(channels), len(runs)
            bonds = {s.bond for s in targets}
            # The plain polynomials are channels 0..count-1; weighted copies and splines follow.
            learned = sorted(bond for bond in bonds if bond.weighting == LEARNED)
            needed = {channel for bond in bonds for channel in channels_of(bond)}
            weighted = sorted((n, weighting) for n, weighting in needed if weighting)
            count = len(needed) - len(weighted)
            for k, bond in enumerate(learned, len(needed)):
                self.channel[sent, bond] = k
            columns.append((len(self.learned), len(self.learned) + len(learned)))
            self.learned += learned
            for bond in bonds.difference(learned):
                copy = count + weighted.index((bond.n, bond.weighting)) if bond.weighting else None
                self.channel[sent, bond] = bond.n if copy is None else copy
            polynomials.extend(basis.shells[shell].recurrence[:count])
            channels.extend(weighted)
            for key, run in groupby(sorted(targets, key=_run_of), _run_of):
                rows = [(self.channel[sent, s.bond], s.far, targets[s]) for s in run]
                runs.append((*key, len(sums), len(sums) + len(rows)))
                sums.extend(rows)
            stop = len(polynomials), len(channels), len(runs)
            sweeps.append((sent, shell, *np.column_stack([first, stop]).ravel()))

        z = np.array(basis.numbers, float)
        inverse_length = np.add.outer(z**0.23, z**0.23) / radial.SCREENING_LENGTH
        core = basis.core.outer, basis.core.width, radial.COULOMB * np.outer(z, z), inverse_length
        ranges = [np.hstack([s.cutoff, 1 / (s.cutoff - basis.core.inner)]) for s in basis.shells]
        return Sums(
            table(sweeps, 8),
            table(runs, 4),
            table(sums, 3),
            table(channels, 2),
            np.array(polynomials),
            np.vstack(ranges),
            np.ascontiguousarray(basis.weights, float),
            harmonics.recurrence(),
            np.stack(core, axis=-1).reshape(-1, 4),
            radial.SCREENING,
            table(columns, 2),
            self._splines(),
        )

    def _splines(self) -> Floats:
        if not self.learned:
            return np.zeros((0, 0))
        values = np.array([self.basis.shells[b.shell].learned[b.l, b.n] for b in self.learned])
        cubics = np.tensordot(values, splines.cubics(values.shape[-1]), 1)
        return np.ascontiguousarray(cubics.reshape(len(values), -1).T)

    def products(self, with_reverse: bool = True) -> Products:
        """Call this last: it lists every coupling that has been given a number."""
        layout = self.layout
        steps: list[tuple[int, int, int]] = []
        forward, reverse = [], []
        pulled = defaultdict(list)
        for branch in layout.products:
            left, right, key = layout.product(branch)
            forward.append((layout.offset[branch], 2 * branch.L + 1, len(steps), len(steps) + 1))
            steps.append((left, right, self.couplings.number(key)))
            for pull in layout.pulls(branch) if with_reverse else ():
                adjoint = layout.size + layout.offset[branch]
                pulled[pull.target].append((adjoint, pull.other, self.couplings.number(pull.key)))
        for target, rows in sorted(pulled.items()):
            adjoint, width = layout.size + layout.sums[target], 2 * target.bond.l + 1
            reverse.append((adjoint, width, len(steps), len(steps) + len(rows)))
            steps.extend(sorted(rows, key=lambda row: row[2]))
        return Products(
            table([(layout.size, layout.sent_size)], 2),
            table(forward, 4),
            table(reverse, 4),
            table(steps, 3),
            *self.couplings.tables(),
            *self._embedding(),
        )

    def _embedding(self) -> tuple[Ints, Ints, Floats, Floats, Floats]:
        nothing = Embedding((), np.zeros((0, 0)), np.zeros((0, len(self.basis.numbers))))
        inputs, weights, biases = self.basis.embedding_in_use or nothing
        padding = (0, self.layout.units - len(weights)), (0, 0)
        rows = np.ascontiguousarray(self.functions(inputs)[:, :3])
        starts = table([self.layout.embedded], 3)
        weights, biases = np.pad(weights, padding), np.pad(biases, padding)
        return starts, rows, tiled(weights), biases, bent(biases)

    def functions(self, functions: Sequence[Function] | None = None) -> Ints:
        """Rows (left, right, width, centre weighting) of these functions, or of the basis's."""
        offset = self.layout.offset
        rows = [
            (*(offset[branch] for branch in f.branches), 2 * f.L + 1, f.centre)
            for f in (self.basis.angles if functions is None else functions)
        ]
        return table(rows, 4)

    def dots(self, coefficients: Floats, wall: Wall | None = None) -> Dots:
        """The energy is the quadratic form ½ Σ values·adjoints. Every value gets a row."""
        layout = self.layout
        widths = {at: 2 * branch.L + 1 for branch, at in layout.offset.items()}
        widths |= {at: 2 * s.bond.l + 1 for s, at in layout.sums.items()}
        form: dict[int, dict[int, Floats]] = {at: {} for at in widths}
        for function, coefficient in zip(self.basis.angles, coefficients, strict=False):
            left, right = (layout.offset[branch] for branch in function.branches)
            amplitude = coefficient * self.basis.weights[function.centre]
            for target, source in ((left, right), (right, left)):
                form[target][source] = form[target].get(source, 0.0) + amplitude
        dots: list[tuple[int, ...]] = []
        sources: list[int] = []
        amplitudes: list[Floats] = []
        for target in sorted(form, key=lambda at: (widths[at], len(form[at]), at)):
            dots.append((target, widths[target], len(sources), len(sources) + len(form[target])))
            sources.extend(form[target])
            amplitudes.extend(form[target].values())
        walled = layout.densities if wall else {}
        return Dots(
            table(dots, 4),
            table(sources, 1),
            table(amplitudes, len(self.basis.numbers), float),
            table(list(walled.values()), 1),
            table([(wall.onsets[shell], wall.strength) for shell in walled if wall], 2, float),
        )


def tiled(weights: Floats) -> Floats:
    """`Products.unit_weights`, from (units, inputs)."""
    tiles = weights.reshape(len(weights) // UNIT_TILE, UNIT_TILE, weights.shape[1])
    return np.ascontiguousarray(tiles.mT.reshape(-1, UNIT_TILE))


def _run_of(s: Sum) -> tuple[int, bool]:
    return s.bond.l, s.far != NO_FAR


def plan(model: Model) -> tuple[Sums, Products, Dots]:
    planner = Planner(model.basis)
    return planner.sums, planner.products(), planner.dots(model.coefficients, model.wall)
