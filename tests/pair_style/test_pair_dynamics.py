"""Whole simulations with the shipped potentials, each checked against ASE at its end."""

import numpy as np
import pytest
from ase.build import bulk
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from session import SAVE, session_fixture, show  # noqa: F401
from specimens import assert_close, evaluated

from mbpot import load_model
from mbpot.model.shipped import model_path
from mbpot.plugin.driver import BAR, structure_commands


def pair(name, elements=None, options=""):
    return f'pair_style mbsg {options}\npair_coeff * * "{model_path(name)}" {elements or name}\n'


def sheared():
    atoms = bulk("Mo", cubic=True).repeat(3)
    atoms.set_cell(atoms.cell @ [[1.02, 0, 0], [0.03, 0.99, 0], [-0.02, 0.03, 1]], scale_atoms=True)
    return atoms


@pytest.mark.parametrize("precision", ["double", "mixed"])
def test_nve_holds_its_energy(session, precision):
    text = f"""{pair("Mo", options=f"precision {precision}")}
        velocity all create 2000 1
        fix 1 all nve
        run 1000 every 100 '{show("etotal/atoms", "pe/atoms").strip()}'"""
    total, potential = session.run(sheared(), ["Mo"], text).T
    assert np.ptp(total) < 1e-4 < 0.01 < np.ptp(potential)


def test_npt_reaches_its_pressure_in_a_triclinic_cell(session):
    text = f"""{pair("Mo")}
        velocity all create 600 1
        fix 1 all npt temp 300 300 0.1 tri 50000 50000 0.3 drag 1
        run 1000
        fix 2 all ave/time 1 1000 2000 c_thermo_press[*]
        run 1000
        {show(*(f"f_2[{k}]" for k in range(1, 7)), "pe")}{SAVE}"""
    ((*pressure, energy),) = session.run(sheared(), ["Mo"], text)
    np.testing.assert_allclose(pressure, [5e4, 5e4, 5e4, 0, 0, 0], atol=2500)
    assert_close(energy, evaluated("Mo", session.saved(["Mo"])[0]).get_potential_energy())


def test_box_relax_finds_the_minimum_that_ase_finds(session):
    text = f"""{pair("Mo")}
        fix 1 all box/relax tri 0 vmax 0.001 nreset 10
        minimize 0 1e-7 3000 30000
        {show("vol/atoms", "press")}"""
    ((volume, pressure),) = session.run(sheared(), ["Mo"], text)
    crystal = evaluated("Mo", bulk("Mo"))
    BFGS(FrechetCellFilter(crystal), logfile=None).run(1e-5)
    assert volume == pytest.approx(crystal.get_volume(), rel=1e-4)
    assert abs(pressure * BAR) < 1e-4


def test_restart_continues_the_trajectory(session):
    text = f"""{pair("Mo")}
        velocity all create 1000 1
        fix 1 all nve
        run 20
        write_restart half.restart
        run 20
        {show("pe", "ke")}
        clear
        read_restart half.restart
        {pair("Mo")}
        fix 1 all nve
        run 20
        {show("pe", "ke")}"""
    assert_close(*session.run(sheared(), ["Mo"], text))
    assert not [
        line for line in session.log.splitlines() if "WARNING" in line and "restart" in line
    ]


def test_neb_finds_the_vacancy_barrier(session, needs_ranks):
    needs_ranks(3)
    crystal = bulk("Mo", a=3.168, cubic=True).repeat(3)
    crystal.positions += 0.5
    start, middle = evaluated("Mo", crystal[1:]), evaluated("Mo", crystal[1:])
    middle.positions[0] = crystal.positions[:2].mean(axis=0)  # a stationary point, by symmetry
    for atoms in (start, middle):
        BFGS(atoms, logfile=None).run(1e-3)
    (session.folder / "final.txt").write_text("1\n1 0.5 0.5 0.5\n")
    text = f"""{structure_commands(start, ["Mo"])[0]}{pair("Mo")}
        fix 1 all neb 1.0
        timestep 0.005
        min_style fire
        neb 0 0.002 600 0 100 final final.txt"""
    session.script(text, ranks=3, flags=["-partition", "3x1", "-plog", "none", "-pscreen", "none"])
    last = [line.split() for line in session.log.splitlines() if len(line.split()) == 15][-1]
    barrier = middle.get_potential_energy() - start.get_potential_energy()
    assert float(last[12]) - float(last[10]) == pytest.approx(barrier, abs=0.01)


def test_swaps_see_the_new_types(session):
    types, atoms = ["Nb", "Mo", "Ta", "W"], bulk("Mo", a=3.24, cubic=True).repeat(3)
    atoms.symbols = np.random.default_rng(0).choice(types, len(atoms))
    text = f"""{pair("NbMoTaW", " ".join(types))}
        fix 1 all atom/swap 1 60 1 100 types 2 3
        thermo_style custom pe f_1[*]
        run 2
        {show("pe", "f_1[1]", "f_1[2]")}{SAVE}"""
    ((energy, tried, accepted),) = session.run(atoms, types, text)
    assert 0 < accepted < 0.7 * tried
    assert_close(energy, evaluated("NbMoTaW", session.saved(types)[0]).get_potential_energy())
    assert energy < evaluated("NbMoTaW", atoms).get_potential_energy()


@pytest.mark.parametrize(("shift", "sign"), [(6, 1), (-8, -1)])
def test_gcmc_follows_the_chemical_potential(session, shift, sign):
    model, atoms = load_model("Li"), bulk("Li", "bcc", a=3.43, cubic=True).repeat(3)[6:]
    binding = evaluated(model, atoms).get_potential_energy() / len(atoms) - model.one_body[0]
    text = f"""{pair("Li", options="onebody no")}
        compute_modify thermo_temp dynamic/dof yes
        fix 1 all gcmc 1 20 0 1 1 1000 {binding + shift} 0.1 full_energy
        run 1
        {show("pe")}{SAVE}"""
    ((energy,),) = session.run(atoms, ["Li"], text)
    final = evaluated(model, session.saved(["Li"])[0])
    assert sign * (len(final) - len(atoms)) > 0
    assert_close(energy + len(final) * model.one_body[0], final.get_potential_energy())
