"""What to explore from one start: the first frames, the runs of dynamics, and what to relax."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from ase import Atoms
from numpy.random import Generator

from mbpot.active import cells
from mbpot.active.dynamics import dynamics, relaxed, usual_timestep
from mbpot.active.settings import Learning, Stage
from mbpot.active.structures import ELASTIC, RELAXED, request_for
from mbpot.analysis.specimen import shortest_distance
from mbpot.calculator import MBSGCalculator

DISTORTIONS = 8
# Å that the first frames are rattled at most, if bonds are so long. Shorter ones are stiffer.
NOISE, LONG_BOND, LEAST_NOISE = 0.15, 2.5, 0.06
ELASTIC_STRAIN, ELASTIC_NOISE = 0.012, 0.01  # and Å, which shows how sublattices shift
ELASTIC_ATOMS = 200  # in all such frames, if there are 4 to 16
LENGTHS = 0.88, 0.91, 0.94, 0.97, 1.03, 1.06, 1.09, 1.12  # for the equation of state
RELAXATION, EASING = 100, 8  # steps: to the minimum, and to take the worst overlaps out
DILUTE, DILUTE_ATOMS = 12 / 7, 300  # times the width of the supercell, and the most atoms
SAME_CRYSTAL = 0.12  # a relaxation that changes ln(volume) by more has left the data

# The crystal is held at ever higher temperatures until it melts. Heated so fast, and with no
# surface, it does so far above its melting point. Lindemann's rule finds that point better.
LADDER, RUNG = 100 * 1.15 ** np.arange(35), 250  # K, and steps
LINDEMANN, MOLTEN = 0.17, 0.5  # values of `_shift`
BOILING = 1.6  # times the crystal's volume, where the barostat stops
SUPERHEATED = 0.8  # times the temperature at which it did melt: a long run stays solid below
WARM, LIQUID = 0.75, (1.4, 0.85)  # times the hottest crystal's: for defects, and for the melt
HOT_MOLECULE = 1000.0  # K, for whatever is not heated until it melts
# Steps of dynamics. Labels are shared out in the same proportion.
STEPS = {"crystal": 4000, "liquid": 2000, "strain": 800, "defects": 1200, "swaps": 600}
STEPS |= {"surfaces": 1200, "schedule": 5500}
FEWEST_STEPS = 150


class Run(NamedTuple):
    group: str
    atoms: Atoms
    schedule: Sequence[Stage]
    share: float  # of the labels, against that of the other runs
    largest_volume: float = np.inf  # Å³


class Melt(NamedTuple):
    hot: float  # K, the most for the crystal: about its melting point
    liquid: Atoms


@dataclass(frozen=True)
class Plan:
    start: Atoms
    learning: Learning  # with `explore` and `supercell` filled in
    pressure: float | None  # GPa; None keeps the start's cell
    # A potential labels any cell. DFT needs other k-points for a small one, and hours for a large.
    any_cell: bool = False

    @cached_property
    def bulk(self) -> Atoms:
        return cells.supercell(self.start, self.learning.supercell or 0)

    @property
    def topics(self) -> set[str]:
        if not (self.start.pbc.all() and cells.may_change(self.start)):
            return set()
        return set[str](self.learning.explore or ()) - ({"surfaces"} if self.pressure else set())

    def first_frames(self, rng: Generator) -> Iterator[Atoms]:
        """Before there is a model: distorted copies, compressed and stretched in turn.

        A strain would move fixed atoms, so with constraints it takes a schedule with a pressure.
        """
        bulk, none = self.bulk, np.zeros((3, 3))
        is_strained = bulk.pbc.all() and (self.learning.has_pressure or not bulk.constraints)
        noise = max(NOISE * min(shortest_distance(bulk) / LONG_BOND, 1) ** 2, LEAST_NOISE)
        # A teacher's first round has the small cells below as well.
        count = DISTORTIONS // (2 if self.any_cell and self.topics else 1)
        for k, size in enumerate(np.linspace(0.2, 1, count)):
            strain = size * (0.04 * (-1) ** k * np.eye(3) + cells.random_strain(0.02, rng))
            atoms = cells.distorted(bulk, strain * is_strained, size * noise, rng)
            yield request_for(atoms, "start")
        for topic, structures in self._faulty(rng).items():
            for atoms in structures[-2:]:
                yield request_for(cells.distorted(atoms, none, noise / 2, rng), topic)
        if self.any_cell and "strain" in self.topics:
            yield from self._elastic_frames(rng)
            for length in LENGTHS:
                atoms = cells.distorted(self.start, (length - 1) * np.eye(3), noise / 3, rng)
                yield request_for(atoms, "strain")

    def settled(self, calculator: MBSGCalculator) -> Plan:
        """For the crystal as the model relaxes it, if that is near the start."""
        if not self.topics or self.any_cell:  # a teacher has relaxed the start itself
            return self
        crystal = relaxed(self.start, calculator, RELAXATION, self.pressure or 0)
        is_near = abs(np.log(crystal.get_volume() / self.start.get_volume())) < SAME_CRYSTAL
        return replace(self, start=crystal) if is_near or self.pressure else self

    def minima(self, calculator: MBSGCalculator, rng: Generator) -> Iterator[Atoms]:
        """The structures whose labels fix lattice and elastic constants, and defect energies."""
        host = self.bulk
        if self.any_cell:  # a teacher's vacancies feel each other from far beyond our cutoff
            host = cells.supercell(
                self.start, DILUTE * (self.learning.supercell or 0), DILUTE_ATOMS
            )
        faulty = cells.vacancies(host) if "defects" in self.topics else []
        if "surfaces" in self.topics:
            specimen = cells.specimen_of(self.start)
            is_narrow = self.any_cell
            faulty += (
                cells.narrow_slabs(specimen) if is_narrow else cells.wide_slabs(specimen, self.bulk)
            )
        if self.topics:
            yield request_for(self.bulk, RELAXED)
        for atoms in faulty:
            # Off the saddle that symmetry may hold it on.
            moved = cells.distorted(atoms, np.zeros((3, 3)), 1e-3, rng)
            minimum = relaxed(moved, calculator, RELAXATION)
            if _shift(atoms, minimum) < LINDEMANN:  # or a poor model has wrecked it
                yield request_for(minimum, RELAXED)
        if "strain" in self.topics and not self.any_cell:
            yield from self._elastic_frames(np.random.default_rng(self.learning.seed))

    def _elastic_frames(self, rng: Generator) -> Iterator[Atoms]:
        cell = self.bulk
        if self.any_cell:
            cell = cells.specimen_of(self.start).atoms
        for _ in range(np.clip(ELASTIC_ATOMS // len(cell), 4, 16) // 2):
            strain = cells.random_strain(ELASTIC_STRAIN, rng)
            for own in (strain, -strain):
                yield request_for(cells.distorted(cell, own, ELASTIC_NOISE, rng), ELASTIC)

    def _faulty(self, rng: Generator) -> dict[str, list[Atoms]]:
        bulk = self.bulk
        builders = {
            "defects": lambda: [*cells.interstitials(bulk, rng), *cells.vacancies(bulk)],
            "swaps": lambda: list(cells.antisites(bulk, rng)),
            "surfaces": lambda: cells.wide_slabs(cells.specimen_of(self.start), bulk),
        }
        return {topic: build() for topic, build in builders.items() if topic in self.topics}

    def runs(self, calculator: MBSGCalculator, rng: Generator) -> Iterator[Run]:
        learning, bulk = self.learning, self.bulk
        if learning.schedule:
            yield Run("", bulk, learning.schedule, STEPS["schedule"])
        elif not self.topics:
            hottest = learning.temperature or HOT_MOLECULE
            yield self._run("heat", bulk, STEPS["schedule"], (hottest / 5, hottest))
        if not self.topics:
            return
        scheduled = [np.max(stage.temperature) for stage in learning.schedule]
        wanted = float(max(scheduled, default=learning.temperature or np.inf))
        melt = self._melted(calculator, wanted / WARM if scheduled else np.inf, rng)
        if not scheduled:
            yield from self._heating(melt, wanted)
        warm = min(WARM * melt.hot, wanted)
        if "strain" in self.topics:
            for change in (-0.04, 0.04):
                strain = change * np.eye(3) + cells.random_strain(0.03, rng)
                atoms = cells.distorted(bulk, strain, 0, rng)
                yield self._run("strain", atoms, STEPS["strain"] / 2, (warm / 2, warm))
        faulty = self._faulty(rng)
        if faulty.get("swaps"):
            faulty["swaps"] += [cells.disordered(bulk, calculator, rng) for _ in range(2)]
        for topic, structures in faulty.items():
            for atoms in structures:
                eased, steps = relaxed(atoms, calculator, EASING), STEPS[topic] / len(structures)
                pressure = None if topic == "surfaces" else self.pressure
                yield self._run(topic, eased, steps, (warm / 2, warm), pressure)

    def _heating(self, melt: Melt, wanted: float) -> Iterator[Run]:
        """With two plans for two pressures, each also covers half of the way to the other."""
        own = self.pressure or 0.0
        pressures = own, self.learning.pressure / 2
        hottest, coolest = (factor * melt.hot for factor in LIQUID)
        hot = melt.hot if wanted == np.inf else min(wanted, hottest)
        steps = STEPS["crystal"] / 5
        yield self._run("crystal", self.bulk, steps, (hot / 8, hot / 2), own)
        yield self._run("crystal", self.bulk, 2 * steps, (hot / 2, hot), pressures)
        yield self._run("crystal", self.bulk, 2 * steps, (hot / 2, hot))  # in the cold cell
        hottest = hottest if wanted == np.inf else max(hottest, wanted)
        steps = STEPS["liquid"] / (3 if wanted < coolest else 1)
        yield self._run("liquid", melt.liquid, steps, (hottest, coolest), pressures)

    def _run(
        self,
        group: str,
        atoms: Atoms,
        steps: float,
        kelvin: tuple[float, float],
        pressure: float | tuple[float, float] | None = None,
    ) -> Run:
        stage = Stage(self._time(max(steps, FEWEST_STEPS)), kelvin, pressure)
        return Run(group, atoms, [stage], steps, BOILING * self.bulk.cell.volume)

    def _time(self, steps: float) -> float:
        return steps * (self.learning.timestep or usual_timestep(self.start)) / 1e3

    def _melted(self, calculator: MBSGCalculator, ceiling: float, rng: Generator) -> Melt:
        """Heat the model's crystal until it melts, or up to `ceiling`."""
        atoms, volume, hot = self.bulk.copy(), self.bulk.get_volume(), 0.0
        atoms.calc = calculator
        rungs = np.minimum(LADDER[: np.searchsorted(LADDER, ceiling) + 1], ceiling).tolist()
        ladder = [Stage(self._time(RUNG), kelvin, self.pressure) for kelvin in rungs]
        strides = dynamics(atoms, ladder, rng, self.learning.timestep, BOILING * volume)
        for rung, some in groupby(strides, itemgetter(0)):
            # `groupby` looks one stride ahead, which does no harm to the mean.
            shifts = [_shift(self.bulk, atoms) for _ in some]
            kelvin = rungs[rung - 1]
            hot = kelvin if np.mean(shifts) < LINDEMANN or not hot else hot
            if shifts[-1] > MOLTEN:
                return Melt(min(hot, SUPERHEATED * kelvin), atoms.copy())
        return Melt(hot, atoms.copy())


def _shift(sites: Atoms, atoms: Atoms) -> float:
    """The median distance of the atoms from their sites, over the cube root of an atom's volume.

    That of a slab counts the vacuum too.
    """
    moves = atoms.get_scaled_positions(wrap=False) - sites.get_scaled_positions(wrap=False)
    distances = np.linalg.norm((moves - moves.mean(axis=0)) @ sites.cell, axis=1)
    return float(np.median(distances) / np.cbrt(sites.get_volume() / len(sites)))


def plans_for(starts: Sequence[Atoms], learning: Learning) -> list[Plan]:
    """One for each start; without a schedule, one more for each at the settings' pressure."""
    if learning.schedule:
        first = learning.schedule[0].pressure
        pressure = None if first is None else float(np.ravel(first)[0])
        return [Plan(start, learning, pressure) for start in starts]
    pressures = sorted({0.0, learning.pressure})
    return [Plan(start, learning, pressure) for start in starts for pressure in pressures]
