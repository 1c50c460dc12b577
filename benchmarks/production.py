"""Energy drift, precision, threads and ranks in LAMMPS.

python benchmarks/production.py [drift] [parallel] [--model Mo]
"""

import argparse

import numpy as np
from ase.build import bulk
from timing import OUTPUT, mbsg, step_time, thermalised

from mbpot.model.shipped import model_path
from mbpot.plugin.build import program
from mbpot.plugin.driver import run_lammps, single_point, structure_commands


def crystal(cells: int):
    return bulk("Mo", a=3.168, cubic=True).repeat(cells)


def drift(model: str) -> None:
    for precision in ("double", "mixed"):
        script = f"""{structure_commands(crystal(5), ["Mo"])[0]}
            {mbsg(model, "Mo", f"precision {precision}")}
            neighbor 1.0 bin
            velocity all create 2000 1
            fix 1 all nve
            run 2000
            fix 2 all print 10 "$(time) $(etotal/atoms:%.15g) $(temp)" file drift.txt screen no
            run 100000"""
        run_lammps(script, OUTPUT)
        picoseconds, energy, kelvin = np.loadtxt(OUTPUT / "drift.txt").T
        slope = 1e5 * np.polyfit(picoseconds, energy, 1)[0]
        print(f"{precision}: {slope:+.4f} meV/atom per 100 ps at {kelvin.mean():.0f} K")


def parallel(model: str) -> None:
    setup, pair = thermalised("Mo", mbsg(model, "Mo")) + "replicate 2 2 2\n", mbsg(model, "Mo")
    mixed = mbsg(model, "Mo", "precision mixed")
    plain = step_time(setup, pair, 1)
    print(f"16,000 atoms: {plain:.2f} µs per atom-step")
    others = {
        "mixed precision": step_time(setup, mixed, 1),
        "two ranks": step_time(setup, pair, 1, ranks=2),
        "two threads": step_time(setup, pair, 1, lmp=["env", "OMP_NUM_THREADS=2", program("lmp")]),
    }
    for name, own in others.items():
        print(f"{name}: {plain / own:.2f} times as fast")
    atoms = crystal(10)
    atoms.rattle(0.12, seed=0)
    exact, rough = (single_point(atoms, ["Mo"], own).forces for own in (pair, mixed))
    print(f"mixed precision: forces within {1e3 * abs(exact - rough).max():.3f} meV/Å")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (parallel, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", default="Mo", help="a molybdenum model")
    given = parser.parse_args()
    OUTPUT.mkdir(exist_ok=True)
    for name in given.parts:
        parts[name](str(model_path(given.model)))
