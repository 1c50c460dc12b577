"""Do the potentials survive far outside their data? Hot, compressed and recoil MD in LAMMPS.

python benchmarks/stability.py [NAME...] [--models DIR] [--scale 0.2]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import bulk
from timing import CRYSTALS, ROOT, crystal_commands, mbsg

from mbpot import InputError
from mbpot.plugin.driver import run_lammps, structure_commands


def alloy(formula: str, lattice: str, constant: float, cells: int) -> Atoms:
    atoms, symbols = bulk("Mo", lattice, constant, cubic=True).repeat(cells), Atoms(formula).numbers
    atoms.numbers = np.random.default_rng(0).permutation(np.resize(symbols, len(atoms)))
    return atoms


# About 250 atoms, and the melting point in K.
MATERIALS = {
    "Mo": (bulk("Mo", a=3.168, cubic=True).repeat(5), 2896),
    "Si": (bulk("Si", a=5.469, cubic=True).repeat(3), 1687),
    "Cu": (bulk("Cu", "fcc", a=3.621, cubic=True).repeat(4), 1358),
    "Li": (bulk("Li", "bcc", a=3.427, cubic=True).repeat(5), 454),
    "InP": (bulk("InP", "zincblende", a=5.83, cubic=True).repeat(3), 1335),
    "NbMoTaW": (alloy("NbMoTaW", "bcc", 3.24, 5), 3200),
    "AlCrFeCoNi": (alloy("AlCrFeCoNi", "fcc", 3.58, 4), 1650),
    "W": (bulk("W", a=3.18, cubic=True).repeat(5), 3695),
}
RECOILS = {"Mo": (20, 20, 20), "Si": (12, 13, 13)}  # cells


def heat(model: Path, atoms: Atoms, kelvin: float, volume: float, picoseconds: float) -> str:
    """The verdict on Langevin dynamics with 1 fs steps, with what it rests on."""
    atoms, types = atoms.copy(), sorted(set(atoms.symbols))
    linear = volume ** (1 / 3)
    script = f"""{structure_commands(atoms, types)[0]}{mbsg(model, " ".join(types))}
        variable crystal equal pe
        run 0 post no
        variable start equal ${{crystal}}
        change_box all x scale {linear} y scale {linear} z scale {linear} remap
        neighbor 1.0 bin
        velocity all create {kelvin} 1
        fix 1 all nve
        fix 2 all langevin {kelvin} {kelvin} 0.2 1 zero yes
        fix 3 all print 10 "$((pe-v_start)/atoms) $(temp)" file history.txt screen no
        compute 4 all rdf 300
        fix 4 all ave/time 50 1 50 c_4[*] mode vector ave running overwrite file rdf.txt
        run {round(1000 * picoseconds)} post no
    """
    with tempfile.TemporaryDirectory() as folder:
        try:
            run_lammps(script, folder)
        except InputError as error:
            return "FAILED " + next(line for line in str(error).splitlines() if "ERROR" in line)
        energy, temperature = np.loadtxt(Path(folder, "history.txt")).T
        _, r, g, _ = np.loadtxt(Path(folder, "rdf.txt"), skiprows=4, max_rows=300).T
    # A collapse releases energy: the cell falls below the crystal, or heats far past its bath.
    is_sound = energy.min() > -0.05 and temperature[len(energy) // 2 :].max() < 1.5 * kelvin
    return (
        f"{'ok' if is_sound else 'COLLAPSED'}: {energy.min():.2f} to {energy.max():.2f} eV/atom "
        f"above the crystal, at the end {energy[-1]:.2f}; at most {temperature.max():.0f} K; "
        f"closest pair {r[g > 0][0]:.2f} Å"
    )


def free_surface(model: Path, atoms: Atoms, kelvin: float, picoseconds: float) -> str:
    """Does a slab or a particle stay in one piece?"""
    types = sorted(set(atoms.symbols))
    script = f"""{structure_commands(atoms, types)[0]}{mbsg(model, " ".join(types))}
        velocity all create {kelvin} 1 mom yes rot yes
        fix 1 all nve
        fix 2 all langevin {kelvin} {kelvin} 0.2 1 zero yes
        compute 3 all cluster/atom 4.0
        compute 4 all chunk/atom c_3 compress yes
        compute 5 all property/chunk 4 count
        variable largest equal max(c_5)
        thermo_style custom step v_largest
        run {round(1000 * picoseconds)} post no
        print "result ${{largest}}"
    """
    with tempfile.TemporaryDirectory() as folder:
        largest = int(run_lammps(script, folder).split("\nresult ")[-1].split()[0])
    return (
        f"{'ok' if largest == len(atoms) else 'BROKEN'}: {largest} of {len(atoms)} atoms together"
    )


def recoil(model: Path, element: str, picoseconds: float) -> str:
    """1 keV given to one of about 16,000 atoms at 300 K."""
    mass = CRYSTALS[element][3]
    speed = 98.227 * np.sqrt(2 * 1000 / mass) / np.sqrt(35)  # Å/ps, along [1 3 5]
    script = f"""{crystal_commands(element, RECOILS[element])}
        {mbsg(model, element)}
        neighbor 1.0 bin
        velocity all create 600 1
        group struck id 1
        velocity struck set {speed} {3 * speed} {5 * speed} units box
        fix 1 all nve
        fix 2 all dt/reset 1 NULL 0.002 0.05 units box
        variable now equal time
        fix 3 all halt 10 v_now > {picoseconds} error continue
        run 0 post no
        variable start equal $(etotal)
        run 1000000 post no
        print "result $(atoms) $(time) $(etotal-v_start)"
    """
    with tempfile.TemporaryDirectory() as folder:
        atoms, time, change = run_lammps(script, folder).split("\nresult ")[-1].split()[:3]
    return f"{atoms} atoms after {float(time):.2f} ps, energy changed by {float(change):.2f} eV"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MATERIALS))
    parser.add_argument("--models", type=Path, default=ROOT / "potentials")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every run's length")
    given = parser.parse_args()
    for name in given.names:
        model, (atoms, melting) = given.models / f"{name}.mbsg", MATERIALS[name]
        runs = [(2 * melting, 1.0, 50), (8000, 1.0, 10), (melting, 0.7, 10), (8000, 0.7, 10)]
        for kelvin, volume, picoseconds in runs:
            verdict = heat(model, atoms, kelvin, volume, picoseconds * given.scale)
            print(f"{name} {kelvin} K, {volume:.0%} volume: {verdict}", flush=True)
        slab = atoms.copy()
        slab.center(vacuum=12, axis=2)
        particle = atoms[atoms.get_distances(0, range(len(atoms)), mic=True) < 7.5]
        particle.positions = particle.get_distances(0, range(len(particle)), True, vector=True)
        particle.center(vacuum=12)
        for kind, piece in (("slab", slab), ("particle", particle)):
            verdict = free_surface(model, piece, 0.9 * melting, 10 * given.scale)
            print(f"{name} {kind} at {0.9 * melting:.0f} K: {verdict}", flush=True)
        if name in RECOILS and given.scale >= 1:
            print(f"{name} recoil: {recoil(model, name, 1.0)}", flush=True)


if __name__ == "__main__":
    main()
