"""Short LAMMPS runs that hand back numbers and structures."""

from pathlib import Path

import numpy as np
import pytest
from ase import Atoms

from mbpot.plugin.driver import run_lammps, structure_commands


def show(*expressions):
    """A command whose values `Session.run` returns as one row."""
    return 'print "shown ' + " ".join(f"$({e}:%.17g)" for e in expressions) + '"\n'


SAVE = """
    write_dump all custom final.dump type x y z fx fy fz modify sort id format float %.17g
"""


class Session:
    def __init__(self, folder, lmp):
        self.folder, self.lmp, self.log = Path(folder), lmp, ""

    def script(self, text, ranks=1, flags=()):
        self.log = run_lammps(text, self.folder, ranks, [*self.lmp, *flags])
        rows = [line.split()[1:] for line in self.log.splitlines() if line.startswith("shown ")]
        return np.array(rows, float)

    def run(self, atoms, types, text, ranks=1, units="metal"):
        return self.script(structure_commands(atoms, types, units)[0] + text, ranks)

    def saved(self, types):
        """The periodic structure that SAVE wrote, and its forces, in LAMMPS's axes."""
        path = self.folder / "final.dump"
        table = np.loadtxt(path, skiprows=9, ndmin=2)
        (x0, x1, xy), (y0, y1, xz), (z0, z1, yz) = np.loadtxt(path, skiprows=5, max_rows=3)
        lx, ly = x1 - x0 - np.ptp([0, xy, xz, xy + xz]), y1 - y0 - abs(yz)
        cell = [(lx, 0, 0), (xy, ly, 0), (xz, yz, z1 - z0)]
        symbols = [types[int(kind) - 1] for kind in table[:, 0]]
        return Atoms(symbols, table[:, 1:4], cell=cell, pbc=True), table[:, 4:]


@pytest.fixture(name="session")
def session_fixture(tmp_path, lmp):
    """Test files import it. A conftest.py here would shadow the one above, which others import."""
    return Session(tmp_path, lmp)
