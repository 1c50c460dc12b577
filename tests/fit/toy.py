"""Small data sets whose right answer is known."""

from dataclasses import replace

import numpy as np
from ase.build import bulk
from ase.calculators.emt import EMT

from mbpot import Frame, Settings

QUICK = Settings(degree=6, repair=False)
OFFSETS = {"Cu": -3.1, "Ag": -250.4, "Au": 17.3, "Ni": -1.2, "Pd": -8.0}


def alloys(count=30, symbols=("Cu", "Ag"), seed=0, repeat=(2, 1, 1)):
    """Rattled, strained random alloys with EMT's labels, plus an energy for each element."""
    rng, frames = np.random.default_rng(seed), []
    for k in range(count):
        atoms = bulk("Cu", a=rng.uniform(3.7, 4.0), cubic=True).repeat(repeat)
        atoms.symbols = rng.choice(symbols, len(atoms))
        atoms.set_cell(atoms.cell @ (np.eye(3) + rng.normal(0, 0.02, (3, 3))), scale_atoms=True)
        atoms.rattle(rng.uniform(0.03, 0.15), rng=rng)
        atoms.calc = EMT()
        energy = atoms.get_potential_energy() + sum(OFFSETS[s] for s in atoms.symbols)
        labels = {"energy": energy, "forces": atoms.get_forces(), "stress": atoms.get_stress()}
        frames.append(Frame.of(atoms, **labels, group="ab"[k % 2], source=f"toy, frame {k + 1}"))
    return frames


def changed(frames, **functions):
    return [replace(f, **{name: get(f) for name, get in functions.items()}) for f in frames]
