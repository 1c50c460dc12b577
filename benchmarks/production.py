"""Energy drift, precision, threads, ranks and size in LAMMPS, and the ASE calculator beside it.

python benchmarks/production.py [drift] [parallel] [size] [ase] [--model Mo]
"""

import argparse
import resource
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
from ase import units
from ase.build import bulk
from ase.md.verlet import VelocityVerlet
from timing import OUTPUT, mbsg, step_time, thermalised

from mbpot import MBSGCalculator, load_model, save_model
from mbpot.basis.angles import HOP, SHAPES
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
        "AVX2": step_time(setup, mbsg(model, "Mo", "simd avx2"), 1),
        "two ranks": step_time(setup, pair, 1, ranks=2),
        "two threads": step_time(setup, pair, 1, lmp=["env", "OMP_NUM_THREADS=2", program("lmp")]),
    }
    for name, own in others.items():
        print(f"{name}: {plain / own:.2f} times as fast")
    atoms = crystal(10)
    atoms.rattle(0.12, seed=0)
    exact, rough = (single_point(atoms, ["Mo"], own).forces for own in (pair, mixed))
    print(f"mixed precision: forces within {1e3 * abs(exact - rough).max():.3f} meV/Å")


def size(model: str) -> None:
    """With and without the model's hops. The atoms stand still, as the second is no potential."""
    whole = load_model(model)
    is_star = np.array([HOP not in SHAPES[f.shape] for f in whole.basis.functions])
    basis = whole.basis.with_functions(
        f for f, keep in zip(whole.basis.functions, is_star, strict=True) if keep
    )
    stars = replace(whole, basis=basis, coefficients=whole.coefficients[is_star], uncertainty=None)
    save_model(stars, OUTPUT / "stars.mbsg")
    setup = thermalised("Mo", mbsg(model, "Mo")) + "timestep 1e-6\n"
    for name, path in (("without hops", OUTPUT / "stars.mbsg"), ("with hops", model)):
        small = step_time(setup, mbsg(path, "Mo"))
        large = step_time(setup + "replicate 8 8 8\n", mbsg(path, "Mo"), 1, runs=1)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1_024_000
        print(
            f"1,024,000 atoms {name}: {large / small:.2f} times the time per atom of 2000, "
            f"{peak:.0f} bytes per atom"
        )


def ase(model: str) -> None:
    for cells in (3, 10, 30):
        atoms = crystal(cells)
        spread = np.sqrt(2000 * units.kB * atoms.get_masses())[:, None]
        atoms.set_momenta(spread * np.random.default_rng(0).normal(size=(len(atoms), 3)))
        atoms.calc = MBSGCalculator(model, threads=1)
        dynamics, steps = VelocityVerlet(atoms, units.fs), max(40, 300_000 // len(atoms))
        dynamics.run(2)
        start = time.perf_counter()
        dynamics.run(steps)
        own = 1e6 * (time.perf_counter() - start) / steps / len(atoms)
        print(f"ASE, {len(atoms)} atoms: {own:.2f} µs per atom-step")
    code = f"import ase, mbpot; mbpot.MBSGCalculator({model!r}).get_forces(ase.Atoms('Mo'))"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    print(f"from starting Python to the first force: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (size, parallel, ase, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", default="Mo", help="a molybdenum model")
    given = parser.parse_args()
    OUTPUT.mkdir(exist_ok=True)
    for name in given.parts:
        parts[name](str(model_path(given.model)))
