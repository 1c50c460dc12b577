"""Dynamics and relaxation in ASE, to sample structures and not to measure."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.filters import FrechetCellFilter
from ase.md.langevin import Langevin
from ase.optimize import LBFGS

from mbpot.active.settings import Stage

STRIDE = 10  # steps between grades, and between moves of the barostat
FRICTION = 0.01  # per step
BAROSTAT = 0.04 / (100 * units.GPa)  # strain a stride per pressure; stable up to a modulus of 1 TPa
LARGEST_STRAIN = 0.003  # a stride
RELAXED_FORCE = 5e-3  # eV/Å


def dynamics(
    atoms: Atoms,
    schedule: Sequence[Stage],
    rng: np.random.Generator,
    timestep: float | None = None,
    largest_volume: float = np.inf,
) -> Iterator[tuple[int, float]]:
    """Move `atoms` through the schedule, and yield (stage, ps) every STRIDE steps.

    A Langevin thermostat, with Berendsen's isotropic barostat.
    """
    masses = atoms.get_masses()
    fs = timestep or usual_timestep(atoms)
    step, stride = fs * units.fs, STRIDE * fs / 1e3
    run = Langevin(atoms, step, temperature_K=0, friction=FRICTION / step, fixcm=False, rng=rng)
    kT = units.kB * np.ravel(schedule[0].temperature)[0]
    atoms.set_momenta(np.sqrt(kT * masses)[:, None] * rng.normal(size=(len(atoms), 3)))
    time = 0.0
    for number, stage in enumerate(schedule, 1):
        strides = max(round(stage.time / stride), 1)
        for share in np.arange(1, strides + 1) / strides:
            run.set_temperature(temperature_K=_ramp(stage.temperature, share))
            if stage.pressure is not None:
                pressure = -atoms.get_stress(include_ideal_gas=True)[:3].mean()
                strain = BAROSTAT * (pressure - _ramp(stage.pressure, share) * units.GPa)
                most = LARGEST_STRAIN * (atoms.get_volume() < largest_volume)
                strain = np.clip(strain, -LARGEST_STRAIN, most)
                atoms.set_cell(atoms.cell * (1 + strain), scale_atoms=True)
            forces = None
            for _ in range(STRIDE):
                forces = run.step(forces)
            yield number, (time := time + stride)


def _ramp(ends: float | tuple[float, float], share: float) -> float:
    return float(np.interp(share, [0, 1], np.broadcast_to(ends, 2)))


def usual_timestep(atoms: Atoms) -> float:
    """In fs. Periods of vibration grow as the root of the mass."""
    return min(0.4 * float(np.sqrt(atoms.get_masses().min())), 3.0)


def relaxed(start: Atoms, calculator: Any, steps: int, pressure: float | None = None) -> Atoms:
    """A copy after so many steps at most. With a `pressure` in GPa, the cell relaxes too."""
    system: Any
    system = atoms = start.copy()
    atoms.calc = calculator
    if pressure is not None:
        system = FrechetCellFilter(atoms, scalar_pressure=pressure * units.GPa)
    LBFGS(system, logfile=None, maxstep=0.1).run(RELAXED_FORCE, steps)
    return atoms.copy()
