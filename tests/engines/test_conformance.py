"""One model, four ways: sum over bodies = design rows × coefficients = Numba = LAMMPS."""

from dataclasses import replace

import brute_force
import numpy as np
import pytest
from ase import Atoms
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from specimens import STARS, STRUCTURES, assert_close, evaluated, random_model

from mbpot import Frame, InputError, save_model
from mbpot.basis.angles import SHAPES
from mbpot.basis.polynomials import Family
from mbpot.engine.design import Design
from mbpot.plugin.driver import single_point

TYPES = ["Mo", "O", "Si"]
every_structure = pytest.mark.parametrize("name", STRUCTURES)


def pair(path, options=""):
    return f'pair_style mbsg {options}\npair_coeff * * "{path}" {" ".join(TYPES)}'


def assert_lammps_agrees(found, atoms, tolerance=1e-9):
    assert_close(found.energy, atoms.get_potential_energy(), tolerance)
    assert_close(found.energies, atoms.get_potential_energies(), tolerance)
    assert_close(found.forces, atoms.get_forces(), tolerance)
    if atoms.cell.rank == 3:
        assert_close(found.virial, atoms.get_stress() * atoms.get_volume(), tolerance)
        assert_close(found.atom_virials, atoms.get_stresses() * atoms.get_volume(), tolerance)


@every_structure
def test_numba_equals_the_sum_over_bodies(specimen, name):
    model, atoms = specimen[0], STRUCTURES[name]
    assert_close(
        evaluated(model, atoms).get_potential_energies(), brute_force.atom_energies(model, atoms)
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("descriptor", ["angles", "distances"])
def test_each_shape_alone_with_high_orders(shape, descriptor, lmp, tmp_path):
    """No core, wall or one-body energy here, so that a small term cannot hide behind them."""
    if descriptor == "angles":
        model = random_model(shape, (shape,), per_shape=4, highest=8 if shape in STARS else 5)
    else:
        model = random_model(shape, (shape,), per_shape=0, bodies_per_shape=30)
        family = Family(list(brute_force.POLYNOMIALS)[shape % 4], taper=0.2 + shape / 100)
        model = replace(model, basis=replace(model.basis, family=family))
    core = replace(model.basis.core, outer=0.5 * model.basis.core.outer)
    model = replace(model, basis=replace(model.basis, core=core), one_body=np.zeros(3), wall=None)
    expected = brute_force.atom_energies(model, STRUCTURES["open"])
    scale = abs(expected).max()
    model = replace(model, coefficients=model.coefficients / scale)
    atoms = evaluated(model, STRUCTURES["open"])
    assert_close(atoms.get_potential_energies(), expected / scale)
    assert_close(atoms.get_forces(), calculate_numerical_forces(atoms, 1e-5), 1e-6)
    rows = Design(model.basis).rows([Frame.of(atoms)])
    assert_close(model.coefficients @ rows[:-1, :27], atoms.get_forces().ravel())
    save_model(model, tmp_path / "m.mbsg")
    assert_lammps_agrees(single_point(atoms, TYPES, pair(tmp_path / "m.mbsg"), lmp=lmp), atoms)


def test_a_lone_atom_has_its_one_body_energy(specimen):
    model = specimen[0]
    lone = [evaluated(model, Atoms([z])).get_potential_energy() for z in model.basis.numbers]
    assert_close(lone, model.one_body)


def test_design_rows_equal_numba(specimen):
    model = replace(specimen[0], wall=None)
    structures = [evaluated(model, atoms) for atoms in STRUCTURES.values()]
    rows = np.append(model.coefficients, 1) @ Design(model.basis).rows([*map(Frame.of, structures)])
    forces, energies, virials = np.split(rows, [-7 * len(structures), -6 * len(structures)])
    assert_close(forces, np.concatenate([atoms.get_forces().ravel() for atoms in structures]))
    for atoms, energy, virial in zip(structures, energies, virials.reshape(-1, 6), strict=True):
        one_body = model.one_body[model.basis.elements_of(atoms.numbers)].sum()
        assert_close(energy + one_body, atoms.get_potential_energy())
        if atoms.cell.rank == 3:
            assert_close(virial, atoms.get_stress() * atoms.get_volume())


@every_structure
@pytest.mark.parametrize("ranks", [1, 2])
def test_lammps_equals_numba(specimen, name, ranks, lmp, needs_ranks):
    needs_ranks(ranks)
    atoms = evaluated(specimen[0], STRUCTURES[name])
    assert_lammps_agrees(single_point(atoms, TYPES, pair(specimen[1]), ranks, lmp), atoms)


@pytest.mark.parametrize("simd", ["generic", "neon", "avx2", "avx512"])
@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("mixed", 2e-5)])
def test_every_kernel(specimen, simd, precision, tolerance, lmp):
    atoms = evaluated(specimen[0], STRUCTURES["triclinic"].repeat((3, 1, 1)))
    try:
        found = single_point(
            atoms, TYPES, pair(specimen[1], f"simd {simd} precision {precision}"), 1, lmp
        )
    except ValueError as error:
        if "not on this CPU" not in str(error):
            raise
        pytest.skip(f"this CPU lacks {simd}")
    assert f"{simd}, {precision} precision" in found.log
    assert_lammps_agrees(found, atoms, tolerance)


def test_a_dozen_elements(lmp, tmp_path):
    """With so many, both engines look a neighbour's numbers up in another way."""
    model = random_model(3, per_shape=3, numbers=tuple(range(20, 32)))
    atoms, types = STRUCTURES["triclinic"].copy(), model.basis.symbols
    atoms.numbers = np.resize(model.basis.numbers, len(atoms))
    atoms = evaluated(model, atoms)
    assert_close(atoms.get_potential_energies(), brute_force.atom_energies(model, atoms))
    save_model(model, path := tmp_path / "a.mbsg")
    commands = f"pair_style mbsg\npair_coeff * * {path} {' '.join(types)}"
    assert_lammps_agrees(single_point(atoms, types, commands, lmp=lmp), atoms)


@every_structure
def test_derivatives_match_finite_differences(specimen, name):
    atoms = evaluated(specimen[0], STRUCTURES[name])
    assert_close(atoms.get_forces(), calculate_numerical_forces(atoms, 1e-5), 1e-7)
    if atoms.cell.rank == 3:
        assert_close(atoms.get_stress(), calculate_numerical_stress(atoms), 1e-7)
        assert_close(atoms.get_stresses().sum(axis=0), atoms.get_stress())


@given(
    name=st.sampled_from(list(STRUCTURES)), seed=st.integers(0, 1000), sign=st.sampled_from([1, -1])
)
def test_rotation_reflection_translation_and_permutation(specimen, name, seed, sign):
    rng, atoms = np.random.default_rng(seed), evaluated(specimen[0], STRUCTURES[name])
    turn, order = sign * Rotation.random(rng=rng).as_matrix(), rng.permutation(len(atoms))
    positions = atoms.positions[order] @ turn + rng.normal(0, 10, 3)
    moved = Atoms(atoms.numbers[order], positions, cell=atoms.cell @ turn, pbc=atoms.pbc)
    moved = evaluated(specimen[0], moved)
    assert_close(moved.get_potential_energies(), atoms.get_potential_energies()[order])
    assert_close(moved.get_forces(), atoms.get_forces()[order] @ turn)


def test_energy_and_force_are_continuous_through_core_and_cutoffs(specimen):
    model = specimen[0]
    core, atoms = (
        model.basis.core,
        evaluated(model, Atoms("OSiMo", [(0, 0, 0), (2, 0, 0), (0, 2.2, 0)])),
    )
    joins = [core.outer, core.outer - core.width, *(shell.cutoff for shell in model.basis.shells)]
    for r in (join[0, 1] for join in joins):
        sides = []
        for step in (-1e-9, 1e-9):
            atoms.positions[1, 0] = r + step
            sides.append([atoms.get_potential_energy(), *atoms.get_forces().ravel()])
        assert_close(*sides, 1e-7)


def test_core_is_lammps_zbl_and_agrees_through_its_window(specimen, lmp):
    distances = np.linspace(0.2, 2.3, 22)
    positions = [(x, 8 * k, 0) for k, r in enumerate(distances) for x in (0, r)]
    atoms = evaluated(specimen[0], Atoms("SiMo" * len(distances), positions))
    found = single_point(atoms, TYPES, pair(specimen[1]), lmp=lmp)
    np.testing.assert_allclose(found.forces, atoms.get_forces(), rtol=1e-9, atol=1e-9)
    zbl = "pair_style zbl 4 5\npair_coeff * * 14 14\npair_coeff 1 3 42 14"
    is_frozen = np.repeat(distances < 1.2, 2)
    expected = single_point(atoms, TYPES, zbl, lmp=lmp).forces[is_frozen]
    np.testing.assert_allclose(found.forces[is_frozen], expected, rtol=1e-6, atol=1e-6)


def test_many_times_the_usual_neighbours(lmp, tmp_path):
    save_model(model := random_model(), path := tmp_path / "m.mbsg")
    dense = STRUCTURES["triclinic"].copy()
    dense.set_cell(0.45 * dense.cell.array, scale_atoms=True)
    atoms = evaluated(model, STRUCTURES["triclinic"])
    atoms.get_forces()  # its working memory must now grow
    atoms.set_cell(dense.cell, scale_atoms=True)
    found = single_point(dense, TYPES, pair(path) + "\nneighbor 0.1 bin", lmp=lmp)
    assert_lammps_agrees(found, atoms)


def test_the_wall_acts_in_the_test_structures(specimen):
    with_wall, without = (
        evaluated(model, STRUCTURES["tiny"]).get_forces()
        for model in (specimen[0], replace(specimen[0], wall=None))
    )
    assert abs(with_wall - without).max() > 1e-3 * abs(without).max()


@pytest.mark.parametrize("shape", SHAPES)
def test_symmetric_bodies_are_counted_once(shape):
    """One element, in a cell so small that a body holds several images of one atom."""
    model = random_model(shape, (shape,), per_shape=0, numbers=(42,), bodies_per_shape=4)
    atoms = STRUCTURES["one atom"].repeat((2, 1, 1))
    atoms.rattle(0.1, seed=0)
    expected = brute_force.atom_energies(model, atoms)
    assert_close(evaluated(model, atoms).get_potential_energies(), expected)


def test_bodies_in_chunks_and_past_their_limit(specimen, monkeypatch):
    expected = evaluated(specimen[0], STRUCTURES["triclinic"]).get_forces()
    monkeypatch.setattr("mbpot.engine.finder.CHUNK", 2)
    assert_close(evaluated(specimen[0], STRUCTURES["triclinic"]).get_forces(), expected)
    monkeypatch.setattr("mbpot.engine.finder.MAX_BODIES", 2)
    with pytest.raises(InputError, match="too dense"):
        evaluated(specimen[0], STRUCTURES["triclinic"]).get_forces()
