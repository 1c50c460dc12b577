"""Molecular-dynamics timings in LAMMPS, by the protocol of the peer potentials."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ase import Atoms

from mbpot.plugin.driver import run_lammps, structure_commands

ROOT = Path(__file__).resolve().parent.parent
OUTPUT = ROOT / "benchmarks" / "output"
SHARED = ROOT.parent / "shared"

# lattice, constant in Å, cells, mass: about 2000 atoms each
CRYSTALS = {
    "Mo": ("bcc", 3.168, (10, 10, 10), 95.95),
    "Si": ("diamond", 5.469, (6, 6, 7), 28.085),
    "Cu": ("fcc", 3.621, (8, 8, 8), 63.546),
}


def mbsg(model: Path | str, elements: str, options: str = "") -> str:
    return f'pair_style mbsg {options}\npair_coeff * * "{Path(model).resolve()}" {elements}\n'


def crystal_commands(element: str, cells: tuple[int, int, int] | None = None) -> str:
    lattice, constant, usual, mass = CRYSTALS[element]
    nx, ny, nz = cells or usual
    return f"""units metal
        lattice {lattice} {constant}
        region box block 0 {nx} 0 {ny} 0 {nz}
        create_box 1 box
        create_atoms 1 box
        mass 1 {mass}"""


def thermalised(element: str, pair: str, kelvin: float = 1000) -> str:
    """Commands that read a crystal after 0.8 ps of Langevin dynamics, which is run once."""
    OUTPUT.mkdir(exist_ok=True)
    data = OUTPUT / f"{element}-{kelvin}K.data"
    if not data.exists():
        script = f"""{crystal_commands(element)}
            {pair}
            velocity all create {2 * kelvin} 1
            fix 1 all nve
            fix 2 all langevin {kelvin} {kelvin} 0.1 1 zero yes
            run 800
            write_data {data.name} nocoeff
        """
        run_lammps(script, OUTPUT)
    return f'units metal\nread_data "{data}"\n'


def standing(atoms: Atoms, types: Sequence[str], count: int = 2000) -> str:
    """Commands for about `count` atoms of this structure, which all but stand still."""
    atoms = atoms.copy()
    if not atoms.pbc.all():
        atoms.center(vacuum=5)
        atoms.pbc = True
    copies = max(1, round((count / len(atoms)) ** (1 / 3)))
    setup = structure_commands(atoms, types)[0]
    return f"{setup}replicate {copies} {copies} {copies}\ntimestep 1e-6\n"


def step_time(
    setup: str,
    pair: str,
    seconds: float = 0.5,
    runs: int = 3,
    ranks: int = 1,
    lmp: Sequence[str] = (),
) -> float:
    """µs per atom-step: the best of `runs` runs of NVE, each about `seconds` long."""
    script = f"""{setup}{pair}
        neighbor 1.0 bin
        neigh_modify every 1 delay 0 check yes
        fix 1 all nve
        run 0 post no
        variable start timer
        run 4 pre no post no
        variable stop timer
        variable steps equal $(ceil({seconds}*4/(v_stop-v_start)))
    """
    with tempfile.TemporaryDirectory() as folder:
        log = run_lammps(script + "run ${steps} pre no post no\n" * runs, folder, ranks, lmp)
    loops = re.findall(r"Loop time of (\S+) on \d+ procs for (\d+) steps with (\d+) atoms", log)
    return min(1e6 * float(time) / int(steps) / int(atoms) for time, steps, atoms in loops[2:])
