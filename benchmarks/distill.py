"""Distil materials from one structure each, and hold the models against their teacher.

    python benchmarks/distill.py FOLDER [MATERIAL...] [--teacher NAME]

The teacher relaxes the lattice on its own. Its defects, slabs and strained cells start from the
student's minima, and relax for a few more steps: from the ideal sites they would take hours.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import numpy as np
from ase import units
from ase.build import bulk
from ase.md.langevin import Langevin
from ase.optimize import LBFGS
from ase.spacegroup import crystal

from mbpot import MBSGCalculator, distill, load_model
from mbpot.analysis.findings import Point
from mbpot.analysis.specimen import Specimen
from mbpot.analysis.validation import examine
from mbpot.cli.display import progress_bar
from mbpot.teachers import DEFAULT_TEACHER, teacher_calculator

OLIVINE = [
    *[(0, 0, 0), (0.2822, 0.25, 0.9747), (0.0949, 0.25, 0.4182)],
    *[(0.0968, 0.25, 0.7428), (0.4571, 0.25, 0.2060), (0.1656, 0.0466, 0.2847)],
]
# Each with the temperature of its hot dynamics: about 80% of where it melts or decomposes.
MATERIALS = {
    "MgO": (bulk("MgO", "rocksalt", a=4.21), 2500),
    "SiC": (bulk("SiC", "zincblende", a=4.36), 2500),
    "Cu3Au": (
        crystal(["Au", "Cu"], [(0, 0, 0), (0, 0.5, 0.5)], spacegroup=221, cellpar=[3.75] * 3),
        1000,
    ),
    "LiFePO4": (
        crystal(["Li", "Fe", "P", *"OOO"], OLIVINE, spacegroup=62, cellpar=(10.33, 6.01, 4.69)),
        1000,
    ),
}
STEPS = 4  # of the teacher, from the student's minimum


def hot_forces(start, kelvin, student, teacher):
    """The force RMSE over the RMS force, and the teacher's seconds for each atom."""
    atoms, rng = Specimen(start, "crystal").supercell(8.5), np.random.default_rng(1)
    atoms.calc, forces, seconds = student, [], []
    run = Langevin(atoms, 1.5 * units.fs, temperature_K=kelvin, friction=0.1, fixcm=False, rng=rng)
    run.run(1000)
    while len(forces) * len(atoms) < 600:
        run.run(300)
        began = time.process_time()
        forces.append((teacher.get_forces(atoms), atoms.get_forces()))
        seconds.append((time.process_time() - began) / len(atoms))
    true, own = np.swapaxes(forces, 0, 1)
    return np.std(own - true) / np.std(true), min(seconds)


def seconds_per_atom(start, student):
    """Of a call to the ASE calculator, with its neighbour list in place."""
    atoms, seconds = Specimen(start, "crystal").supercell(28), []
    atoms.rattle(0.05)
    for seed in range(20):
        atoms.rattle(1e-3, seed)
        began = time.process_time()
        student.get_forces(atoms)
        seconds.append((time.process_time() - began) / len(atoms))
    return min(seconds)


def properties(start, model, teacher):
    """The student's values and the teacher's, by name."""
    parts = "elastic", "vacancy", "surfaces", "holes"
    found = examine(start, MBSGCalculator(model), model, parts)[0]
    frames = {f.positions.tobytes(): f for own in found.measurements for f in own.frames}

    @cache
    def point(key):
        atoms = frames[key].to_atoms()
        atoms.calc = teacher
        LBFGS(atoms, logfile=None, alpha=25).run(0.02 if len(atoms) > 30 else 1e-3, STEPS)
        return Point.of(atoms)

    true = examine(start, teacher, parts=())[0].values
    for own in found.measurements[1:]:
        true |= own.formula([point(frame.positions.tobytes()) for frame in own.frames])
    return found.values, true


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("materials", nargs="*", choices=MATERIALS)
    parser.add_argument("--teacher", default=DEFAULT_TEACHER)
    options = parser.parse_args()
    for name in options.materials or MATERIALS:
        (start, kelvin), path = MATERIALS[name], options.folder / f"{name}.mbsg"
        if not path.exists():
            began = time.process_time()
            with progress_bar() as progress:
                distill(start, path, options.teacher, progress=progress)
            print(f"{name}: distilled in {time.process_time() - began:.0f} CPU-s")
        model, teacher = load_model(path), teacher_calculator(options.teacher)
        for group, errors in model.record["distilled"]["errors"].items():
            print(f"  report, {group}: {errors['forces']['rmse'] / errors['forces']['rms']:.1%}")
        student = MBSGCalculator(model, threads=1)
        share, slow = hot_forces(start, kelvin, student, teacher)
        fast = seconds_per_atom(start, student)
        print(f"  force RMSE at {kelvin} K: {share:.1%} of the RMS force")
        print(f"  {1e6 * fast:.2f} µs an atom against {1e3 * slow:.1f} ms: {slow / fast:.0f} times")
        values, true = properties(start, model, teacher)
        print(f"  holes: {values['holes']:.0f}")
        for key, value in true.items():
            print(f"  {key}: {values[key]:.4g} against {value:.4g}, {values[key] / value - 1:+.2%}")


if __name__ == "__main__":
    main()
