"""Default fits of rMD17 molecules beside linear ACE, and 100 ps of each at 500 K in LAMMPS.

python benchmarks/molecules.py [NAME...] [--models DIR]    (with DIR, the fits are taken from there)
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.data import covalent_radii
from timing import OUTPUT, SHARED, mbsg

from mbpot import fit_model, load_model, model_errors, read_frames, save_model
from mbpot.plugin.driver import run_lammps, structure_commands

# Force MAE in meV/Å, from Batatia et al., arXiv:2206.07697.
LINEAR_ACE = {"ethanol": 7.3, "malonaldehyde": 11.1, "toluene": 6.5, "aspirin": 17.9}


def longest_stretch(path: Path, atoms: Atoms) -> float:
    """The most that any covalent bond is stretched in 100 ps, as a ratio to its first length."""
    types, radii = sorted(set(atoms.symbols)), covalent_radii[atoms.numbers]
    lengths = atoms.get_all_distances()
    i, j = np.nonzero(np.triu(lengths < 1.2 * np.add.outer(radii, radii), 1))
    script = f"""{structure_commands(atoms, types)[0]}{mbsg(path, " ".join(types))}
        timestep 0.0005
        velocity all create 500 1 mom yes rot yes
        fix 1 all nve
        fix 2 all langevin 500 500 0.2 1 zero yes
        dump 3 all custom 50 x.dump x y z
        dump_modify 3 sort id header no
        run 200000 post no"""
    with tempfile.TemporaryDirectory() as folder:
        run_lammps(script, folder)
        x = np.loadtxt(Path(folder, "x.dump")).reshape(-1, len(atoms), 3)
    return float((np.linalg.norm(x[:, i] - x[:, j], axis=2) / lengths[i, j]).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(LINEAR_ACE))
    parser.add_argument("--models", type=Path)
    given = parser.parse_args()
    OUTPUT.mkdir(exist_ok=True)
    for name in given.names:
        train, test = (
            read_frames([SHARED / "data" / "rmd17" / f"{name}-{part}.extxyz.gz"])
            for part in ("train", "test")
        )
        path = (given.models or OUTPUT) / f"{name}.mbsg"
        if not given.models:
            start = time.perf_counter()
            save_model(fit_model(train), path)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
            print(f"{name}: fitted in {time.perf_counter() - start:.0f} s; so far {peak:.1f} GB")
        model = load_model(path)
        errors = model_errors(model, test)["all"]
        forces, stretch = errors["forces"]["mae"], longest_stretch(path, train[0].to_atoms())
        print(
            f"{name}: {len(model.basis)} functions, {len(model.basis.distances)} of distances; "
            f"MAE {errors['energy']['mae'] * len(test[0]):.1f} meV and {forces:.1f} meV/Å, "
            f"{forces / LINEAR_ACE[name]:.2f} times ACE's; bonds stretch by up to {stretch:.2f}: "
            + ("intact" if stretch < 1.5 else "BROKEN"),
            flush=True,
        )


if __name__ == "__main__":
    main()
