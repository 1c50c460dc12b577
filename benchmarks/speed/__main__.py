"""One table of every interface's speed, with a peer beside each row that has one.

    python benchmarks/speed --conda-lmp PATH [PART...]

ACE needs conda-forge's LAMMPS: micromamba create -p lm -c conda-forge 'lammps=*=cpu*'
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import commands
import dynamics
import learning
from rows import Row

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=["lammps", "ase", "fits", "training", "commands"])
parser.add_argument("--conda-lmp", help="conda-forge's lmp program")
given = parser.parse_args()
parts = {
    "lammps": lambda: dynamics.lammps(given.conda_lmp),
    "ase": dynamics.ase,
    "fits": learning.fits,
    "training": learning.training,
    "commands": commands.commands,
}
print("| " + " | ".join(Row._fields) + " |\n" + "|---" * len(Row._fields) + "|")
for name in given.parts:
    for row in parts[name]():
        print("| " + " | ".join(row) + " |", flush=True)
