"""What data is said to cover and to lack."""

from dataclasses import replace

import numpy as np
import pytest
from ase import units
from ase.build import bulk, fcc111
from ase.calculators.emt import EMT
from ase.md.langevin import Langevin

from mbpot import Frame
from mbpot.analysis.coverage import coverage


def rows(structures):
    frames = [Frame.of(atoms, forces=EMT().get_forces(atoms)) for atoms in structures]
    return {name: (covers, lacks) for name, covers, lacks in coverage(frames).rows}


def test_one_cold_crystal_lacks_nearly_everything():
    table = rows([bulk("CuAu", "cesiumchloride", 3.0)] * 2)
    assert table["volumes"] == ("13.5 to 13.5 Å³/atom", "compression; expansion; any pressure")
    assert table["distances"] == ("Cu-Cu from 3.00 Å, Cu-Au from 2.60 Å, Au-Au from 3.00 Å", "")
    assert table["compositions"] == ("1: Cu 50% to 50%, Au 50% to 50%", "pure Cu, Au")
    assert table["temperatures"][1] == "thermal motion; heat enough to melt"
    assert table["surfaces"] == ("0 frames with vacuum", "surfaces, clusters")


def test_slabs_are_surfaces_and_not_large_volumes():
    slab = fcc111("Cu", (1, 1, 4), vacuum=6, periodic=True)
    table = rows([slab, *(bulk("Cu", a=a) for a in (3.4, 3.6, 3.8)), bulk("Ag", a=3.6)])
    assert table["volumes"] == ("9.83 to 13.7 Å³/atom", "")
    assert table["surfaces"] == ("1 frames with vacuum", "")
    assert table["distances"][1] == "Cu-Ag within 4 Å"
    assert table["compositions"][1] == "mixtures of over 1 element(s)"


def test_the_temperature_is_about_that_of_the_dynamics():
    atoms, rng = bulk("Cu", a=3.6, cubic=True).repeat(2), np.random.default_rng(0)
    atoms.calc = EMT()
    bath = Langevin(atoms, 5 * units.fs, temperature_K=600, friction=0.1, rng=rng, fixcm=False)
    bath.run(150)
    assert float(rows([atoms])["temperatures"][0].split()[1]) == pytest.approx(600, rel=0.5)
    assert coverage([replace(Frame.of(atoms), energy=0.0)]).rows[3][1] == "unknown without forces"
