"""Type maps, hybrids, units, outputs and refusals, on a random model with hops."""

import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from ase import Atoms
from session import SAVE, session_fixture, show  # noqa: F401
from specimens import STARS, STRUCTURES, assert_close, evaluated, random_model

from mbpot import InputError, save_model
from mbpot.plugin.check import check_plugin
from mbpot.plugin.driver import BAR, single_point, structure_commands

TYPES = ["O", "Si", "Mo"]
CELL = STRUCTURES["triclinic"].copy()
CELL.set_cell(CELL.cell.standard_form()[0], scale_atoms=True)  # so that LAMMPS keeps its axes
PRESSURES = [f"c_thermo_press[{k}]" for k in (1, 2, 3, 6, 5, 4)]
KCAL = 23.060549


@pytest.fixture
def pair(specimen):
    return f"pair_style mbsg\npair_coeff * * {specimen[1]} O Si Mo\n"


@pytest.mark.parametrize(
    "types", [*permutations(TYPES), ("Mo", "O"), ("Si",), ("Mo", "O", "Mo", "O")]
)
def test_permuted_repeated_and_fewer_elements(specimen, types, lmp):
    atoms = CELL.copy()
    atoms.arrays["type"] = 1 + np.arange(len(atoms)) % len(types)
    atoms.symbols = [types[kind - 1] for kind in atoms.arrays["type"]]
    commands = f"pair_style mbsg\npair_coeff * * {specimen[1]} {' '.join(types)}"
    found = single_point(atoms, types, commands, lmp=lmp)
    assert_close(found.energies, evaluated(specimen[0], atoms).get_potential_energies())
    assert f"type {len(types)} is {types[-1]}" in found.log
    assert "its mass" not in found.log


def test_a_mass_that_contradicts_its_element(specimen, lmp):
    commands = f"pair_style mbsg\npair_coeff * * {specimen[1]} Si O Mo"
    assert (
        "type 1 is Si, but its mass is 15.999" in single_point(CELL, TYPES, commands, lmp=lmp).log
    )


@pytest.mark.parametrize("style", ["hybrid", "hybrid/overlay"])
@pytest.mark.parametrize("absent", range(3))
def test_null_equals_removing_those_atoms(specimen, style, absent, lmp):
    names = ["NULL" if k == absent else symbol for k, symbol in enumerate(TYPES)]
    commands = f"""pair_style {style} zero 3 mbsg
        pair_coeff * * zero
        pair_coeff * * mbsg {specimen[1]} {" ".join(names)}"""
    found, kept = single_point(CELL, TYPES, commands, lmp=lmp), ~(CELL.symbols == TYPES[absent])
    expected = evaluated(specimen[0], CELL[kept])
    assert_close(found.energy, expected.get_potential_energy())
    assert_close(found.forces[kept], expected.get_forces())
    assert_close(found.virial, expected.get_stress() * CELL.get_volume())
    assert not found.forces[~kept].any()


def test_hybrid_scaled_with_two_models(specimen, tmp_path, lmp):
    save_model(other := random_model(5, STARS), tmp_path / "other.mbsg")
    commands = f"""pair_style hybrid/scaled 0.3 mbsg 0.7 mbsg
        pair_coeff * * mbsg 1 {specimen[1]} O Si Mo
        pair_coeff * * mbsg 2 {tmp_path}/other.mbsg O Si Mo"""
    found = single_point(CELL, TYPES, commands, lmp=lmp)
    a, b = evaluated(specimen[0], CELL), evaluated(other, CELL)
    assert_close(found.energy, 0.3 * a.get_potential_energy() + 0.7 * b.get_potential_energy())
    assert_close(found.forces, 0.3 * a.get_forces() + 0.7 * b.get_forces())
    assert_close(found.virial / CELL.get_volume(), 0.3 * a.get_stress() + 0.7 * b.get_stress())


def test_fix_adapt_scales_everything(specimen, pair, lmp):
    adapt = "variable s equal 0.25\nfix a all adapt 1 pair mbsg scale * * v_s"
    found, expected = single_point(CELL, TYPES, pair + adapt, lmp=lmp), evaluated(specimen[0], CELL)
    assert_close(4 * found.energies, expected.get_potential_energies())
    assert_close(4 * found.forces, expected.get_forces())
    assert_close(4 * found.virial, expected.get_stress() * CELL.get_volume())


@pytest.mark.parametrize("modify", ["", "pair_modify nofdotr"])
@pytest.mark.parametrize("threads", [1, 3])
def test_pressure_forces_and_threads(specimen, pair, session, modify, threads):
    atoms = evaluated(specimen[0], CELL.repeat(2))
    text = f"{pair}{modify}\nrun 0\nrun 0\n{show('pe', *PRESSURES)}{SAVE}"
    session.lmp = ["env", f"OMP_NUM_THREADS={threads}", *session.lmp]
    ((energy, *pressure),) = session.run(atoms, TYPES, text)
    assert f"{threads} thread(s)" in session.log
    assert_close(energy, atoms.get_potential_energy())
    assert_close(-BAR * np.array(pressure), atoms.get_stress())
    assert_close(session.saved(TYPES)[1], atoms.get_forces())


def test_real_units(pair, session):
    text = f"""{pair}
        compute e all pe/atom
        compute s all centroid/stress/atom NULL virial
        compute total all reduce sum c_e c_s[4]
        thermo_style custom pe press c_total[*]
        run 0
        {show("pe", "c_total[1]", "fx[3]", "press", "c_total[2]")}"""
    metal, real = (session.run(CELL, TYPES, text, units=units)[0] for units in ("metal", "real"))
    np.testing.assert_allclose(real / metal, [KCAL] * 3 + [1 / 1.01325] * 2, rtol=1e-6)


@pytest.mark.parametrize("ranks", [1, 2])
def test_heat_flux_is_the_rate_of_the_energy_moment(specimen, pair, session, ranks, needs_ranks):
    needs_ranks(ranks)
    atoms = evaluated(specimen[0], STRUCTURES["open"])
    velocities = np.random.default_rng(0).normal(0, 5, (len(atoms), 3))
    text = pair + "".join(
        f"set atom {i} vx {x} vy {y} vz {z}\n" for i, (x, y, z) in enumerate(velocities, 1)
    )
    text += f"""compute k all ke/atom
        compute e all pe/atom
        compute s all centroid/stress/atom NULL virial
        compute j all heat/flux k e s
        thermo_style custom c_j[*]
        run 0
        {show(*(f"c_j[{k}]-c_j[{k + 3}]" for k in (1, 2, 3)))}"""
    (flux,) = session.run(atoms, TYPES, text, ranks)

    def energies_at(time):
        moved = evaluated(specimen[0], atoms)
        moved.positions += time * velocities
        return moved.get_potential_energies()

    # Without its convective part, the flux is Σ x_i de_i/dt, kinetic energy included.
    rates = (energies_at(1e-6) - energies_at(-1e-6)) / 2e-6 + (atoms.get_forces() * velocities).sum(
        1
    )
    assert_close(flux, rates @ atoms.positions, 1e-6)


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_without_atoms(specimen, pair, session, ranks, needs_ranks):
    needs_ranks(ranks)
    slab = CELL.copy()
    slab.wrap()
    slab.cell[2] *= 8
    text = f"""{pair}
        compute s all centroid/stress/atom NULL virial
        compute total all reduce sum c_s[1]
        thermo_style custom pe c_total
        run 0
        {show("pe", "c_total")}{SAVE}"""
    setup = structure_commands(slab, TYPES)[0]
    ((energy, virial),) = session.script(f"processors 1 1 {ranks}\n{setup}{text}", ranks)
    expected = evaluated(specimen[0], slab)
    assert_close(energy, expected.get_potential_energy())
    assert_close(BAR * virial, expected.get_stress()[0] * slab.get_volume())
    assert_close(session.saved(TYPES)[1], expected.get_forces())


@pytest.mark.parametrize(
    "balance", ["balance 1.0 shift xyz 10 1.0", "comm_style tiled\nbalance 0.9 rcb"]
)
def test_load_balancing(specimen, pair, balance, lmp, needs_ranks):
    needs_ranks(3)
    atoms = STRUCTURES["triclinic"].repeat((2, 1, 1))
    atoms.cell = [30, 10, 10]
    found = single_point(atoms, TYPES, pair + balance, 3, lmp)
    assert_close(found.forces, evaluated(specimen[0], atoms).get_forces())


def test_an_excluded_atom_equals_a_deleted_one(specimen, session):
    text = f"""pair_style mbsg onebody no
        pair_coeff * * {specimen[1]} O Si Mo
        group gone id 1
        neigh_modify exclude group gone all
        run 0
        {show("pe")}"""
    expected = evaluated(replace(specimen[0], one_body=np.zeros(3)), CELL[1:])
    assert_close(session.run(CELL, TYPES, text)[0, 0], expected.get_potential_energy())


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("pair_style mbsg precison mixed", "unknown keyword or value in 'precison mixed'"),
        ("pair_style mbsg precision", "unknown keyword or value"),
        ("pair_style mbsg simd avx9\npair_coeff * * MODEL O Si Mo", "instruction set 'avx9'"),
        (
            "pair_style mbsg\npair_coeff * * MODEL O Si Fe",
            "unknown element Fe: the model has O Si Mo",
        ),
        ("pair_style mbsg\npair_coeff * * MODEL O Si", "each of the 3 atom types"),
        ("pair_style mbsg\npair_coeff * * MODEL O Si NULL", "NULL types need|not set"),
        (
            "PAIR\ncreate_atoms 1 single 1 1 1\ncreate_atoms 2 single 1 1 1",
            "atoms (19|20) and (19|20) overlap",
        ),
        (
            "PAIR\nfix 1 all nve\nneigh_modify once yes\n"
            "fix 2 all addforce 1e308 0 0\ntimestep 1e9\nrun 1",
            "non-finite",
        ),
    ],
)
def test_refusals_name_the_cause(specimen, pair, session, commands, message):
    text = commands.replace("MODEL", str(specimen[1])).replace("PAIR", pair)
    with pytest.raises(InputError, match=f"(?s)ERROR.*({message})"):
        session.run(CELL, TYPES, text + "\nrun 0")


@pytest.mark.parametrize(
    ("before", "units", "message"), [("newton off\n", "metal", "newton on"), ("", "lj", "not lj")]
)
def test_unsupported_settings_are_refused(pair, session, before, units, message):
    with pytest.raises(InputError, match=message):
        session.script(before + structure_commands(CELL, TYPES, units)[0] + pair + "run 0")


def test_a_baseline_must_be_confirmed(specimen, tmp_path, lmp):
    save_model(replace(specimen[0], baseline="dispersion"), tmp_path / "b.mbsg")
    coeff = f"\npair_coeff * * {tmp_path}/b.mbsg O Si Mo"
    with pytest.raises(InputError, match="baseline dispersion"):
        single_point(CELL, TYPES, "pair_style mbsg" + coeff, lmp=lmp)
    found = single_point(CELL, TYPES, "pair_style mbsg baseline added" + coeff, lmp=lmp)
    assert_close(found.forces, evaluated(specimen[0], CELL).get_forces())


def test_two_instances_in_one_process_and_clear(specimen, tmp_path, plugin):
    save_model(other := random_model(5), tmp_path / "other.mbsg")
    setup = structure_commands(CELL, TYPES)[0]
    first, second = (
        f"{setup}pair_style mbsg\npair_coeff * * {path} O Si Mo\n"
        for path in (specimen[1], tmp_path / "other.mbsg")
    )
    script = f"""
from lammps import lammps
a, b = (lammps(cmdargs=["-screen", "none", "-log", "none"]) for _ in range(2))
a.commands_string({first!r})
b.commands_string({second!r})
for own, before in ((a, ""), (b, ""), (a, "clear\\n" + {second!r})):
    own.commands_string(before + "run 0")
    print(own.get_thermo("pe"))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    expected = [evaluated(m, CELL).get_potential_energy() for m in (specimen[0], other, other)]
    assert_close(np.array(done.stdout.split(), float), expected)


def test_check_passes_and_explains_a_missing_plugin(plugin, tmp_path):
    assert "LAMMPS agrees with ASE" in check_plugin()
    (blind := tmp_path / "lmp").write_text(
        f"#!{sys.executable}\nimport os\nfrom lammps.executable import lmp\n"
        "del os.environ['LAMMPS_PLUGIN_PATH']\nlmp()\n"
    )
    blind.chmod(0o755)
    with pytest.raises(InputError, match="LAMMPS_PLUGIN_PATH must name"):
        check_plugin(str(blind))


def test_no_atoms_at_all(pair, session):
    empty = Atoms(cell=[9, 9, 9], pbc=True)
    assert session.run(empty, TYPES, f"{pair}run 0\n{show('pe')}")[0, 0] == 0
