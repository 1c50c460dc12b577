"""The extrapolation grade and the standard deviations, in the file, in ASE and in LAMMPS."""

from dataclasses import replace

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from specimens import STRUCTURES, random_model, scattered

from mbpot import Frame, InputError, MBSGCalculator, Settings, fit_model, load_model, save_model
from mbpot.engine.design import Design
from mbpot.model.uncertainty import Sketch, Uncertainty
from mbpot.plugin.driver import run_lammps, structure_commands

TYPES = ["Mo", "O", "Si"]
GRADES = """
    fix g all pair 1 mbsg gamma 1
    dump d all custom 1 grades.dump f_g
    dump_modify d sort id format float %.17g
    run 0 post no
"""


@pytest.fixture(scope="module")
def ternary():
    """Every shape of both descriptors, three elements, and random sketches."""
    model, rng = random_model(bodies_per_shape=4), np.random.default_rng(0)
    size = 3 + len(model.basis)
    grade, posterior = (
        Sketch(rng.random((size, 1)) / 99, rng.integers(-99, 99, (size, k))) for k in (11, 7)
    )
    tables = Uncertainty(grade, rng.uniform(1, 2, 3), posterior, rng.random((4, 2)))
    return replace(model, uncertainty=tables)


@pytest.fixture(scope="module")
def crystal_model(silicon):
    """Has seen no liquid. Every third hot frame is kept back."""
    hot = [f for f in silicon if f.group == "hot"]
    frames = [f for f in silicon if f.group != "liquid" and f not in hot[::3]]
    return fit_model(frames, Settings(degree=8, repair=False)), frames, hot[::3]


def ask(model, name, atoms):
    return MBSGCalculator(model).get_property(name, atoms)


def lammps_grades(model, atoms, folder, units="metal", ranks=1, style="", commands=GRADES):
    save_model(model, folder / "m.mbsg")
    setup = "processors 1 1 *\n" + structure_commands(atoms, TYPES, units)[0]
    pair = f"pair_style mbsg {style}\npair_coeff * * m.mbsg {' '.join(TYPES)}\n"
    run_lammps(setup + pair + commands, folder, ranks)
    return np.loadtxt(folder / "grades.dump", skiprows=9, ndmin=1)


@pytest.mark.parametrize("name", STRUCTURES)
def test_calculator_matches_the_design_matrix(ternary, name):
    atoms, tables, design = STRUCTURES[name], ternary.uncertainty, Design(ternary.basis)
    elements, count = ternary.basis.elements_of(atoms.numbers), len(atoms)
    values = design.values([Frame.of(atoms)], np.arange(count))[:-1].T
    columns = np.hstack([np.eye(3)[elements], values])
    grades = np.linalg.norm(columns @ tables.grade.matrix, axis=1) / tables.norms[elements]
    assert ask(ternary, "gamma", atoms) == pytest.approx(grades, rel=1e-10)

    sketch, noise = tables.posterior.matrix, tables.noise
    energy = noise[0, 0] + noise[0, 1] * np.sum((columns.mean(axis=0) @ sketch) ** 2)
    assert ask(ternary, "energy_std", atoms) == pytest.approx(count * np.sqrt(energy))
    spread = ((design.rows([Frame.of(atoms)])[:-1, : 3 * count].T @ sketch[3:]) ** 2).sum(axis=1)
    floor, factor = np.repeat(noise[1 + elements], 3, axis=0).T
    assert ask(ternary, "forces_std", atoms).ravel() == pytest.approx(
        np.sqrt(floor + factor * spread)
    )


@pytest.mark.parametrize(
    ("name", "units", "ranks", "style", "tolerance"),
    [
        ("triclinic", "metal", 1, "", 1e-10),
        ("one atom", "real", 1, "simd generic", 1e-10),
        ("triclinic", "metal", 2, "precision mixed", 1e-3),
        ("slab", "metal", 4, "", 1e-10),  # the outer ranks hold only vacuum
    ],
)
def test_lammps_grades_match_ase(plugin, ternary, tmp_path, name, units, ranks, style, tolerance):
    found = lammps_grades(ternary, STRUCTURES[name], tmp_path, units, ranks, style)
    assert found == pytest.approx(ask(ternary, "gamma", STRUCTURES[name]), rel=tolerance)


def test_fix_halt_stops_a_melting_crystal(plugin, crystal_model, tmp_path):
    save_model(crystal_model[0], tmp_path / "Si.mbsg")
    script = """
        pair_style mbsg
        pair_coeff * * Si.mbsg Si
        fix grade all pair 10 mbsg gamma 1
        compute worst all reduce max f_grade
        variable worst equal c_worst
        fix stop all halt 10 v_worst > 5 error continue
        fix md all nve
        velocity all create {} 1
        run 500
        print $(step) file step.txt
    """
    setup = structure_commands(bulk("Si", a=5.47, cubic=True).repeat(2), ["Si"])[0]
    steps = []
    for kelvin in (600, 20_000):
        run_lammps(setup + script.format(kelvin), tmp_path)
        steps.append(np.loadtxt(tmp_path / "step.txt"))
    assert steps[0] == 500 > steps[1]


def test_no_grade_is_made_up(plugin, ternary, tmp_path):
    atoms = STRUCTURES["tiny"]
    with pytest.raises(InputError, match="no uncertainty tables"):
        ask(random_model(), "gamma", atoms)
    with pytest.raises(InputError, match="no uncertainty tables"):
        lammps_grades(random_model(), atoms, tmp_path)
    with pytest.raises(InputError, match="cannot extract"):
        lammps_grades(ternary, atoms, tmp_path, commands=GRADES.replace("gamma 1", "gamma 0"))


def test_file_keeps_the_tables_and_refuses_broken_ones(plugin, ternary, tmp_path):
    atoms, path, tables = STRUCTURES["tiny"], tmp_path / "m.mbsg", ternary.uncertainty
    save_model(ternary, path)
    for name in ("gamma", "energy_std", "forces_std"):
        assert np.array_equal(ask(path, name, atoms), ask(ternary, name, atoms))
    steps, counts = tables.grade
    for broken in (
        tables._replace(norms=0 * tables.norms),
        tables._replace(grade=Sketch(steps[1:], counts[1:])),
        tables._replace(grade=Sketch(steps, np.tile(counts, 20))),
    ):
        with pytest.raises(InputError, match=r"corrupt.*grade"):
            lammps_grades(replace(ternary, uncertainty=broken), atoms, tmp_path)
        with pytest.raises(InputError, match=r"corrupt.*grade"):
            load_model(path)


@pytest.mark.parametrize("count", range(3))
def test_lone_atoms_have_finite_grades(crystal_model, count):
    atoms = Atoms([14] * count, np.eye(3)[:count] * 50)
    grades = ask(crystal_model[0], "gamma", atoms)
    assert grades.shape == (count,) and np.isfinite(grades).all() and (grades > 1).all()
    assert np.isfinite(ask(crystal_model[0], "forces_std", atoms)).all()


def test_grade_and_deviation_tell_a_liquid_from_the_training_data(crystal_model, silicon):
    model, frames, kept_back = crystal_model
    calculator, liquid = MBSGCalculator(model), [f for f in silicon if f.group == "liquid"]

    def each(name, frames):
        return [calculator.get_property(name, frame.to_atoms()) for frame in frames]

    assert np.concatenate(each("gamma", frames)).max() == pytest.approx(1)
    assert np.max(each("gamma", kept_back)) < 2 < np.max(each("gamma", liquid), axis=1).min()
    errors = abs(np.array(each("forces", kept_back)) - [frame.forces for frame in kept_back])
    assert 0.8 < np.mean(errors < 1.645 * np.array(each("forces_std", kept_back))) < 0.98
    assert np.mean(each("forces_std", liquid)) > 2 * np.mean(each("forces_std", kept_back))


def test_duplicates_a_rare_element_and_few_rows():
    """With as many probes as columns, the grade is the exact leverage, up to rounding."""
    model = random_model(per_shape=3)
    structures = [scattered(3, [4, 4, 4], True, seed) for seed in (0, 0, 1, 2)]
    for atoms in structures[:-1]:
        atoms.numbers[2] = 8
    frames = [
        Frame.of(a, energy=-1.0 * k, forces=np.ones((3, 3))) for k, a in enumerate(structures)
    ]
    fitted = fit_model(frames, Settings(repair=False, penalty=1e-8), basis=model.basis)
    grades = np.array([ask(fitted, "gamma", atoms) for atoms in structures])
    assert grades.max() == pytest.approx(1) == grades[-1, 2]
    assert grades[0] == pytest.approx(np.sqrt(0.5), abs=0.1)  # two copies share one direction
    assert ask(fitted, "gamma", scattered(3, [4, 4, 4], True, 9)).min() > 5


def test_ase_writes_a_structure_whose_grades_were_asked_for(ternary, tmp_path):
    atoms = STRUCTURES["tiny"].copy()
    atoms.calc = MBSGCalculator(ternary)
    atoms.calc.calculate(atoms, ["gamma", "forces_std"])
    for name in ("a.extxyz", "a.traj", "a.db"):
        ase.io.write(tmp_path / name, atoms)
        assert ase.io.read(tmp_path / name).get_forces() == pytest.approx(atoms.get_forces())
