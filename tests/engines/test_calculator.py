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
from ase.calculators.singlepoint import SinglePointCalculator
from hypothesis import given
from hypothesis import strategies as st
from specimens import SKEWED, STRUCTURES, assert_close, evaluated, random_model, scattered
from vesin import NeighborList

from mbpot import InputError, MBSGCalculator
from mbpot.calculator import UNCERTAINTIES
from mbpot.engine.neighbours import Neighbours, system_of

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


@pytest.mark.parametrize("pbc", [False, True, (True, True, False), (False, True, False)])
@pytest.mark.parametrize("stretch", [20, 1e5])
def test_far_atoms_leave_the_search_no_vacuum(pbc, stretch, monkeypatch):
    """A wire along y lies across the cell's corner, and two far atoms are neighbours."""
    atoms = bulk("Mo", cubic=True).repeat(4) + Atoms("Mo2", [(0, 0, 0), (1, 2, 0.5)])
    atoms.rattle(0.1, seed=0)
    atoms.positions -= 5
    atoms.cell, atoms.pbc = [[90, 7, -9], atoms.cell[1], [-20, 5, 80]], pbc
    atoms.positions[-2:] += 0.45 * atoms.cell[[0, 2]].sum(axis=0)
    plain = NeighborList(cutoff=5.0, full_list=True)
    pairs = plain.compute(atoms.positions, atoms.cell.array, atoms.pbc, "ijd")
    expected = sorted(zip(*pairs, strict=True))
    atoms.positions[-2:] += stretch * 0.45 * atoms.cell[[0, 2]].sum(axis=0)
    atoms.cell[[0, 2]] *= 1 + stretch
    searched, compute = [], NeighborList.compute

    def noting(search, points, box, *arguments, **options):
        searched.extend([points, box])
        return compute(search, points, box, *arguments, **options)

    monkeypatch.setattr(NeighborList, "compute", noting)
    system = system_of(atoms.positions, atoms.cell.array, atoms.pbc, 0 * atoms.numbers, 5.0)
    assert_close(sorted(zip(*system.bonds(), strict=True)), expected, 1e-8)
    assert max(np.ptp(array) for array in searched) < 60


def test_results_hold_only_what_ase_knows():
    atoms = evaluated("Mo", bulk("Mo", cubic=True))
    atoms.rattle(0.1, seed=0)
    stresses, calculator = atoms.get_stresses(), atoms.calc
    assert calculator.get_property("gamma", atoms, allow_calculation=False) is None
    uncertainties = {name: calculator.get_property(name, atoms) for name in UNCERTAINTIES}
    assert set(calculator.export_properties()) == {"natoms", *calculator.implemented_properties}
    assert set(atoms.get_properties(calculator.implemented_properties)) > {"stresses"}
    calculator.calculate(atoms, ["stresses", *UNCERTAINTIES])
    for name, value in uncertainties.items():
        assert np.array_equal(copy.deepcopy(calculator).results[name], value)
    stored = SinglePointCalculator(atoms, **calculator.results)
    assert_close(stored.get_stresses(atoms), stresses)
    atoms.rattle(0.1, seed=1)
    fresh = MBSGCalculator("Mo").get_property("gamma", atoms)
    assert_close(calculator.get_property("gamma", atoms), fresh)
    assert abs(fresh - uncertainties["gamma"]).max() > 1e-3


def test_calculate_takes_ase_s_defaults():
    atoms, calculator = STRUCTURES["tiny"], MBSGCalculator(SMALL)
    with pytest.raises(InputError, match="no structure yet"):
        calculator.calculate()
    for arguments in ((atoms, None), (atoms, None, None), (None, None), ()):
        calculator.calculate(*arguments)
        assert_close(calculator.results["energy"], brute_force.atom_energies(SMALL, atoms).sum())
