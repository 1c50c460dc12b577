import copy
import subprocess
import sys
from dataclasses import replace
from itertools import product

import brute_force
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, make_supercell
from ase.calculators.calculator import PropertyNotImplementedError
from hypothesis import given
from hypothesis import strategies as st
from specimens import SKEWED, STRUCTURES, assert_close, evaluated, random_model, scattered

from mbpot import InputError, MBSGCalculator
from mbpot.engine.neighbours import Neighbours

SMALL = random_model(1, shapes=(2, 3, 41), per_shape=3)


@pytest.mark.parametrize("pbc", list(product([False, True], repeat=3)))
@pytest.mark.parametrize("unused", [None, np.zeros((3, 3)), 0.1 * np.eye(3), np.ones((3, 3))])
def test_open_directions_ignore_their_cell_vectors(pbc, unused):
    atoms = scattered(7, 0.6 * np.array(SKEWED), pbc)
    expected = brute_force.atom_energies(SMALL, atoms)
    if unused is not None:
        atoms.cell[~atoms.pbc] = unused[~atoms.pbc]
    assert_close(evaluated(SMALL, atoms).get_potential_energies(), expected)


@given(st.integers(0, 1000))
def test_atoms_far_outside_the_cell(seed):
    atoms = evaluated(SMALL, STRUCTURES["triclinic"])
    expected = atoms.get_forces()
    atoms.positions += np.random.default_rng(seed).integers(-100, 101, (len(atoms), 3)) @ atoms.cell
    assert_close(atoms.get_forces(), expected)


@pytest.mark.parametrize("hair", [0, 1e-52, -1e-52, 1e-15, -1e-15, -1e-12])
def test_atoms_on_and_beside_cell_faces(hair):
    atoms = bulk("Mo", cubic=True).repeat(2)
    expected = brute_force.atom_energies(SMALL, atoms)
    atoms.positions += hair
    atoms.positions[0] += atoms.cell[0]
    assert_close(evaluated(SMALL, atoms).get_potential_energies(), expected)


@pytest.mark.parametrize("change", [np.diag([3, 2, 2]), [[1, 40, 0], [0, 1, 25], [0, 0, 1]]])
def test_other_cells_of_one_crystal(specimen, change):
    primitive = evaluated(specimen[0], STRUCTURES["one atom"])
    other = evaluated(specimen[0], make_supercell(primitive, change))
    assert_close(other.get_potential_energy() / len(other), primitive.get_potential_energy())
    assert_close(other.get_stress(), primitive.get_stress())


@pytest.mark.parametrize("count", [0, 1, 2])
def test_atoms_without_neighbours(specimen, count):
    model = specimen[0]
    atoms = evaluated(model, Atoms("OMo", [(0, 0, 0), (500, 300, 900)])[:count])
    assert atoms.get_potential_energy() == pytest.approx(model.one_body[[0, 2][:count]].sum())
    assert not atoms.get_forces().any()


@given(st.integers(0, 1000))
def test_reused_neighbour_list_gives_fresh_results(seed):
    rng, atoms = np.random.default_rng(seed), evaluated(SMALL, STRUCTURES["triclinic"])
    for _ in range(12):
        match rng.integers(6):
            case 0:
                atoms.set_cell(
                    atoms.cell @ (np.eye(3) + rng.normal(0, 0.06, (3, 3))), scale_atoms=True
                )
            case 1:
                atoms.cell[rng.integers(3)] *= rng.uniform(0.9, 1.05)
            case 2:
                atoms.numbers = rng.permutation(atoms.numbers)
            case 3:
                atoms.pbc = rng.random(3) < 0.8
            case 4:
                atoms.pop()
            case _:
                atoms.rattle(0.12, rng=rng)
        assert_close(atoms.get_forces(), evaluated(SMALL, atoms).get_forces())


def test_threads_change_nothing(specimen):
    atoms = STRUCTURES["triclinic"].repeat(4)
    one, three = (evaluated(specimen[0], atoms, threads=n) for n in (1, 3))
    assert_close(three.get_stresses() * 1e4, one.get_stresses() * 1e4)
    assert_close(three.get_forces(), one.get_forces())
    assert len(three.calc._evaluate._scratches) == 3


def test_copies_work():
    atoms = evaluated(SMALL, STRUCTURES["tiny"])
    assert atoms.get_potential_energy(force_consistent=True) == atoms.get_potential_energy()
    twin = copy.deepcopy(atoms)
    for own in (atoms, twin):
        own.rattle(0.05, seed=1)
    assert_close(twin.get_forces(), atoms.get_forces())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: a.numbers.put(0, 26), "unknown element Fe: the model has O, Si, Mo"),
        (lambda a: a.positions.put(4, np.nan), "atom 1 has a non-finite"),
        (lambda a: a.positions.put(4, np.inf), "atom 1 has a non-finite"),
        (lambda a: a.positions.put([3, 4, 5], a.positions[0]), "atoms 0 and 1 overlap"),
        (lambda a: a.cell.array.put(0, np.nan), "cell has a non-finite"),
        (lambda a: a.set_cell([0, 0, 0]), "cell is empty"),
        (lambda a: a.set_cell([0.3, 0.3, 0.3]), "far too small"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_bad_structures_are_named_and_leave_no_trace(spoil, message):
    good = evaluated(SMALL, STRUCTURES["tiny"])
    expected, bad = good.get_forces(), good.copy()
    spoil(bad)
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            good.calc.get_forces(bad)
    assert_close(good.get_forces(), expected)


def test_stress_needs_a_volume():
    with pytest.raises(PropertyNotImplementedError, match="volume"):
        evaluated(SMALL, STRUCTURES["open"]).get_stress()


def test_a_baseline_must_be_confirmed():
    model = replace(SMALL, baseline="dispersion")
    with pytest.raises(InputError, match="baseline dispersion"):
        MBSGCalculator(model)
    confirmed = evaluated(model, STRUCTURES["tiny"], baseline_added=True)
    assert_close(confirmed.get_forces(), evaluated(SMALL, confirmed).get_forces())


def test_another_process_and_model_compile_nothing(specimen):
    evaluated(SMALL, STRUCTURES["tiny"]).get_forces()
    script = f"""
from ase.build import bulk
from mbpot.engine.neighbours import Neighbours
from mbpot import MBSGCalculator
from mbpot.engine import passes
MBSGCalculator({str(specimen[1])!r}).get_forces(bulk("Mo"))
print([sum(k.stats.cache_hits.values()) for k in (passes.send, passes.evaluate, passes.receive)])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[1, 1, 1]"


def test_dynamics_reuse_the_neighbour_list(specimen, monkeypatch):
    built = []
    monkeypatch.setattr(
        "mbpot.calculator.Neighbours", lambda *a: built.append(Neighbours(*a)) or built[-1]
    )
    atoms = evaluated(specimen[0], STRUCTURES["triclinic"])
    for step in range(12):
        atoms.positions[0, 0] += 0.07
        atoms.numbers[[1, 2]] = atoms.numbers[[2, 1]]
        atoms.get_forces()
        assert len(built) == 1 + (step >= 8)
    assert_close(atoms.get_forces(), evaluated(specimen[0], atoms).get_forces())


def test_working_memory_grows_with_the_neighbours_and_is_then_kept():
    atoms, far_apart = evaluated(SMALL, STRUCTURES["open"]), 20 * STRUCTURES["open"].positions
    for close in range(1, len(atoms) + 1):
        atoms.positions = np.vstack([STRUCTURES["open"].positions[:close], far_apart[close:]])
        assert_close(atoms.get_potential_energies(), brute_force.atom_energies(SMALL, atoms))
        (scratch,) = atoms.calc._evaluate._scratches
        assert len(scratch.neighbours) > np.diff(atoms.calc._neighbours.first).max()
    atoms.rattle(0.001, seed=0)
    atoms.get_forces()
    assert atoms.calc._evaluate._scratches[0] is scratch
