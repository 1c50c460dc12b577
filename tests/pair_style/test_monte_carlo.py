"""The Monte Carlo fixes with their default settings, against exact statistics or ASE."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms, units
from ase.build import bulk
from session import SAVE, session_fixture, show  # noqa: F401
from specimens import assert_close, evaluated, random_model

from mbpot import InputError, save_model
from mbpot.plugin.driver import structure_commands

TYPES = ["Mo", "Si"]
KELVIN = 2000
KT = units.kB * KELVIN
ALLOY = bulk("Mo", a=3.3, cubic=True).repeat(2)
ALLOY.symbols[::2] = "Si"
ALLOY.rattle(0.05, seed=0)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A model with hops that is quick to run, and the commands that load it."""
    model = replace(random_model(shapes=(2, 3, 41), per_shape=3), one_body=np.array([-1, -3, -8.0]))
    save_model(model, path := tmp_path_factory.mktemp("models") / "small.mbsg")
    return model, f"pair_style mbsg\npair_coeff * * {path} Mo Si\n"


@pytest.fixture(scope="module")
def needs_fix(lmp):
    styles = subprocess.run([*lmp, "-h"], capture_output=True, text=True).stdout.split()
    return lambda style: style in styles or pytest.skip(f"this LAMMPS has no fix {style}")


def box(length):
    return Atoms(cell=[length] * 3, pbc=True)


def dimer(first):
    return box(40) + Atoms([first, "Mo"], [(20, 20, 20), (21.6, 20, 20)])


def potential_for(count, volume, mass, energy):
    """The chemical potential at which an ideal gas of particles of this energy has this count."""
    wavelength = units._hplanck * 1e10 / np.sqrt(2 * np.pi * mass * units._amu * KT * units._e)
    return energy + KT * np.log(count * wavelength**3 / volume)


@pytest.mark.parametrize("option", ["", "full_energy"])
def test_gcmc_fills_a_box_with_an_ideal_gas(small, session, option):
    text = f"""{small[1]}
        neighbor 1 nsq
        compute_modify thermo_temp dynamic/dof yes
        variable count equal atoms
        fix 1 all gcmc 1 10 0 1 1 {KELVIN} {potential_for(6, 300**3, 95.95, -8)} 0 {option}
        fix 2 all ave/time 1 1000 1000 v_count
        run 1000
        {show("f_2")}"""
    assert session.run(box(300), TYPES, text)[0, 0] == pytest.approx(6, abs=0.5)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(("odds", "left"), [(1e4, 1), (1e-4, 0)])
def test_gcmc_deletes_at_the_true_energy(small, session, odds, left, ranks, needs_ranks):
    """An atom on trial must not see its own images either."""
    needs_ranks(ranks)
    atom = evaluated(small[0], Atoms("Mo", cell=[1.4, 9, 9], pbc=True))
    assert abs(atom.get_potential_energy() + 8) > 3
    mu = potential_for(odds, atom.get_volume(), 95.95, atom.get_potential_energy())
    text = f"""{small[1]}
        fix 1 all gcmc 1 20 0 1 1 {KELVIN} {mu} 0 max 1
        run 1
        {show("atoms", "f_1[6]")}"""
    assert session.run(atom, TYPES, text, ranks).tolist() == [[left, 1 - left]]


def test_gcmc_deletes_a_molecule_with_all_its_energy(small, session):
    (session.folder / "dimer").write_text(
        "dimer\n\n2 atoms\n\nCoords\n\n1 0 0 0\n2 1.6 0 0\n\nTypes\n\n1 1\n2 1\n"
    )
    mu = potential_for(
        4, 300**3, 2 * 95.95, evaluated(small[0], dimer("Mo")).get_potential_energy()
    )
    text = f"""atom_style molecular
        {structure_commands(box(300), TYPES)[0]}{small[1]}
        neighbor 1 nsq
        molecule dimer dimer
        compute_modify thermo_temp dynamic/dof yes
        variable count equal atoms/2
        fix 1 all gcmc 1 10 0 0 1 {KELVIN} {mu} 0 mol dimer
        fix 2 all ave/time 1 1000 1000 v_count
        run 1000
        {show("f_2")}"""
    assert session.script(text)[0, 0] == pytest.approx(4, abs=0.5)


def test_charge_regulation_reaches_the_salt_of_its_reservoir(small, session):
    """A pair of ions costs -11 eV, which shifts each ion's activity."""
    activity = 5 / 300**3 / 6.022e-4 * np.exp(-5.5 / (kT := units.kB * 20000))
    text = f"""atom_style charge
        {structure_commands(box(300), TYPES)[0]}{small[1]}
        change_box all ortho
        neighbor 1 nsq
        compute_modify thermo_temp dynamic/dof yes
        variable count equal atoms/2
        fix 1 all charge/regulation 1 2 onlysalt yes 1 -1 pIp {-np.log10(activity)} &
            pIm {-np.log10(activity)} lunit_nm 0.1 temp {kT / units.kB} nevery 1 nmc 10 seed 1
        fix 2 all ave/time 1 1000 1000 v_count
        run 1000
        {show("f_2")}"""
    weights = np.cumprod([1, *(25 / np.arange(1, 30) ** 2)])  # of n pairs: 5^2n / n!²
    assert session.script(text)[0, 0] == pytest.approx(
        np.average(range(30), weights=weights), abs=0.5
    )


def test_widom_measures_the_energy_of_a_lone_atom(small, session):
    text = f"{small[1]}neighbor 1 nsq\nfix 1 all widom 1 20 2 1 {KELVIN}\nrun 1\n{show('f_1[1]')}"
    assert session.run(box(300) + Atoms("Mo"), TYPES, text)[0, 0] == pytest.approx(-3)
    assert "lone atom, in eV: O -1.000000 Si -3.000000 Mo -8.000000" in session.log


@pytest.mark.parametrize("style", ["atom/swap", "sgcmc"])
def test_a_changed_type_is_weighed_by_its_true_energy(small, session, style, needs_fix):
    needs_fix(style)
    mo, si = (evaluated(small[0], dimer(first)).get_potential_energy() for first in TYPES)
    mu = si - mo + KT * np.log(3)  # three times as likely
    fix = {
        "atom/swap": f"1 1 1 {KELVIN} semi-grand yes types 1 2 mu 0 {mu}",
        "sgcmc": f"1 1 {KELVIN} {-mu} window_moves 1",
    }
    text = f"""{small[1]}
        change_box all ortho
        group first id 1
        fix 1 first {style} {fix[style]}
        variable silicon equal type[1]-1
        fix 2 all ave/time 1 1000 1000 v_silicon
        run 1000
        {show("f_2")}"""
    assert session.run(dimer("Mo"), TYPES, text)[0, 0] == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize(
    "fix",
    [
        "mol/swap 1 20 1 2 1 20000",
        "neighbor/swap 1 20 1 20000 3.0 cells diff 1",
        "hmc 5 1 300",
        "tfmc 0.05 300 1",
    ],
)
def test_other_fixes_leave_the_energy_of_their_last_state(small, session, fix, needs_fix):
    needs_fix(style := fix.split()[0])
    before = {
        "neighbor/swap": "compute cells all voronoi/atom neighbors yes",
        "hmc": "fix 0 all nve",
    }
    text = f"""atom_style molecular
        {structure_commands(ALLOY, TYPES)[0]}{small[1]}
        variable ids atom id
        set group all mol v_ids
        change_box all ortho
        {before.get(style, "")}
        fix 1 all {fix}
        run 11
        {show("pe")}
        change_box all triclinic{SAVE}"""
    energy = session.script(text)[0, 0]
    assert_close(energy, evaluated(small[0], session.saved(TYPES)[0]).get_potential_energy())
    assert abs(energy - evaluated(small[0], ALLOY).get_potential_energy()) > 1e-3


def hybrid(small):
    mbsg = small[1].splitlines()[1].replace("* *", "* * mbsg").replace(" Si", " NULL")
    return f"pair_style hybrid/overlay mbsg lj/cut 8\n{mbsg}\npair_coeff * * lj/cut 0 1\n"


def test_a_swap_with_null_on_old_lists_is_refused(small, session, needs_fix):
    needs_fix("sgcmc")
    text = f"{hybrid(small)}change_box all ortho\nfix 1 all sgcmc 1 1 300 0 window_moves 1\nrun 1"
    with pytest.raises(InputError, match="to or from NULL"):
        session.run(dimer("Mo"), TYPES, text)


def test_gcmc_of_null_atoms_with_a_tail_correction(small, session):
    text = f"""{hybrid(small)}
        pair_modify pair lj/cut tail yes
        group guests type 2
        fix 1 guests gcmc 1 60 0 2 1 300 -9 0
        run 1
        {show("atoms", "pe")}"""
    host = evaluated(small[0], ALLOY[1::2])
    assert_close(session.run(ALLOY, TYPES, text)[0], [8, host.get_potential_energy()])
