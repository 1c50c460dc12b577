"""Water, fitted to frames of one volume with no stresses: its density at 300 K and 1 bar.

python benchmarks/water.py MODEL.mbsg [PICOSECONDS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from ase.units import _amu
from timing import SHARED, mbsg

from mbpot import read_frames
from mbpot.plugin.driver import run_lammps, structure_commands


def main(model: str, picoseconds: str = "20") -> None:
    atoms = read_frames([SHARED / "data" / "water" / "water-test.extxyz.gz"])[0].to_atoms()
    script = f"""{structure_commands(atoms, ["H", "O"])[0]}{mbsg(Path(model).resolve(), "H O")}
        timestep 0.0005
        velocity all create 300 1
        fix 1 all npt temp 300 300 0.05 iso 1 1 0.5
        group oxygen type 2
        compute 2 oxygen coord/atom cutoff 1.25 1
        compute 3 oxygen reduce min c_2
        compute 4 oxygen reduce max c_2
        fix 5 all print 20 "$(density) $(c_3) $(c_4)" file history.txt screen no
        run {round(2000 * float(picoseconds))} post no"""
    with tempfile.TemporaryDirectory() as folder:
        run_lammps(script, folder)
        density, *hydrogens = np.loadtxt(Path(folder, "history.txt")).T
    expected = atoms.get_masses().sum() * _amu / atoms.get_volume() * 1e27
    print(
        f"density {density[len(density) // 4 :].mean():.3f} g/cm³, and {expected:.3f} in the data; "
        f"each O has {np.min(hydrogens):.0f} to {np.max(hydrogens):.0f} H"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
