"""What the learning loop hands to a DFT code, and how it asks."""

from dataclasses import replace

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.aims import Aims, AimsProfile
from ase.calculators.calculator import Calculator
from ase.calculators.emt import EMT
from ase.calculators.espresso import Espresso, EspressoProfile
from ase.calculators.mixing import SumCalculator
from ase.constraints import FixAtoms, FixBondLengths, FixCartesian
from ase.io.espresso import read_fortran_namelist

from mbpot import InputError, Learning, Settings, Stage, learn, read_frames
from mbpot.active.oracle import labelled

HOT = Learning(
    (Stage(0.3, 4000),),
    functions=12,
    batch=2,
    threshold=1.1,
    max_labels=10,
    fit=Settings(repair=False),
    explore=(),
    supercell=0,
)


class Literal(Calculator):
    """Like a DFT code, it gives only what it is asked for, and notes each run."""

    implemented_properties = ("energy", "free_energy", "forces", "stress")

    def __init__(self, withheld=()):
        super().__init__()
        self.runs, self.withheld = [], withheld

    def calculate(self, atoms, properties, system_changes):
        super().calculate(atoms)
        self.runs.append(atoms.copy())
        emt = atoms.copy()
        emt.calc = EMT()
        self.results = {
            name: emt.calc.get_property(name, emt)
            for name in properties
            if name not in self.withheld
        }


def magnet():
    atoms = bulk("Ni", cubic=True)
    atoms.set_initial_magnetic_moments([2, -2, 2, -2])
    atoms.set_initial_charges([0.5, 0.5, 0, 0])
    atoms.set_masses([58, 60, 62, 64])
    atoms.set_tags([1, 2, 1, 2])
    atoms.info |= {"spin": 3, "REF_energy": -1.0}
    atoms.set_constraint(FixAtoms([1]))
    return atoms


def assert_same_system(atoms, start):
    for name in ("initial_magmoms", "initial_charges", "masses", "tags"):
        assert atoms.arrays[name] == pytest.approx(start.arrays[name])
    assert atoms.info["spin"] == 3 and "REF_energy" not in atoms.info
    assert atoms.positions[1] == pytest.approx(start.positions[1])
    assert atoms.cell.array == pytest.approx(start.cell.array)


def test_the_oracle_gets_the_users_system_once_for_each_label(tmp_path):
    outcome = learn(start := magnet(), tmp_path, HOT, oracle := Literal())
    assert len(oracle.runs) == outcome.labels > 8
    for atoms in oracle.runs:
        assert_same_system(atoms, start)
        assert not atoms.constraints and (atoms.positions[2] != start.positions[2]).all()
    for frame in read_frames([tmp_path / "labels"]):
        assert frame.forces == pytest.approx(EMT().get_forces(frame.to_atoms()))
        assert frame.stress == pytest.approx(EMT().get_stress(frame.to_atoms()))
        assert frame.forces[1].any()


@pytest.mark.parametrize("name", ["start.extxyz", "start.traj"])
def test_requests_hold_the_system_of_a_file(tmp_path, name):
    ase.io.write(tmp_path / name, magnet())
    for request in learn(tmp_path / name, tmp_path / "run", HOT).requests:
        assert_same_system(ase.io.read(request), magnet())


def test_a_file_whose_moments_would_be_lost_is_refused(tmp_path):
    ase.io.write(path := tmp_path / "start.extxyz", magnet())
    path.write_text(path.read_text().replace("\nNi", "\n\nNi", 1))
    with pytest.raises(InputError, match="would be lost"):
        learn(path, tmp_path / "run", HOT)


def test_other_constraints_hold(tmp_path):
    start = Atoms("Cu4", [(0, 0, 0), (2.3, 0, 0), (1.15, 2, 0), (1.15, 0.7, 1.9)])
    start.set_constraint([FixBondLengths([(0, 1)]), FixCartesian([3], (False, False, True))])
    learn(start, tmp_path, HOT, oracle := Literal())
    assert len(oracle.runs) > 8
    for atoms in oracle.runs:
        assert (atoms.get_distance(0, 1), atoms.positions[3, 2]) == pytest.approx((2.3, 1.9))


def test_moments_reach_requests_that_were_made_without_them(tmp_path):
    plain = bulk("Ni", cubic=True)
    plain.set_initial_magnetic_moments(None)
    first, *rest = learn(plain, tmp_path, HOT).requests
    atoms = ase.io.read(first)
    atoms.calc = EMT()
    atoms.get_forces()
    ase.io.write(tmp_path / "labels" / first.name, atoms)
    assert learn(magnet(), tmp_path, HOT, say=(said := []).append).requests == rest
    assert "1 label(s) so far were asked for with no moments" in said[0]
    assert ase.io.read(rest[0]).get_initial_magnetic_moments().tolist() == [2, -2, 2, -2]


def test_each_part_of_a_sum_runs_once():
    atoms, parts = bulk("Cu", a=3.5), [Literal(), Literal()]
    frame = labelled(atoms, SumCalculator(parts))
    assert [len(part.runs) for part in parts] == [1, 1]
    assert frame.stress == pytest.approx(2 * EMT().get_stress(atoms))


def test_what_a_code_does_not_give_is_not_asked_for_again(tmp_path):
    atoms, oracle = bulk("Cu", a=3.5), Literal(["stress", "free_energy"])
    frame = labelled(atoms, oracle)
    assert (frame.energy, frame.stress) == (EMT().get_potential_energy(atoms), None)
    assert len(oracle.runs) == 1
    with pytest.raises(InputError, match="gave no forces"):
        learn(magnet(), tmp_path, HOT, oracle := Literal(["forces"]))
    assert len(oracle.runs) == 2


def test_a_calculator_that_relaxes_gives_no_label():
    class Relaxing(Literal):
        def calculate(self, atoms, *arguments):
            atoms.positions[0] += 0.1
            super().calculate(atoms, *arguments)

    with pytest.raises(ValueError, match="moved the atoms"):
        labelled(bulk("Cu", cubic=True), Relaxing())


def stand_in_for_the_program(calculator, monkeypatch):
    """Only ASE's own input writer runs. Returns the list of runs."""
    runs, results = [], {"energy": -1.0, "forces": np.ones((4, 3)), "stress": np.ones(6)}
    monkeypatch.setattr(calculator.template, "execute", lambda *arguments: runs.append(arguments))
    monkeypatch.setattr(calculator.template, "read_results", lambda folder: results)
    return runs


@pytest.mark.parametrize("inputs", [{"ecutwfc": 30}, {"system": {"ecutwfc": 30}, "control": {}}])
def test_espresso_is_told_to_print_forces_and_stress(tmp_path, monkeypatch, inputs):
    options = {"profile": EspressoProfile("pw.x", "."), "pseudopotentials": {"Ni": "Ni.upf"}}
    espresso = Espresso(directory=tmp_path, input_data=inputs, **options)
    runs = stand_in_for_the_program(espresso, monkeypatch)
    assert labelled(magnet(), espresso).stress.tolist() == [1] * 6 and len(runs) == 1
    with (tmp_path / "espresso.pwi").open() as stream:
        written = read_fortran_namelist(stream)[0]
    assert written["control"]["tprnfor"] and written["control"]["tstress"]
    assert (written["system"]["ecutwfc"], written["system"]["nspin"]) == (30, 2)
    relaxing = Espresso(input_data={"calculation": "relax"}, directory=tmp_path, **options)
    with pytest.raises(ValueError, match="must be 'scf'"):
        labelled(magnet(), relaxing)


@pytest.mark.filterwarnings("ignore:FHI-aims IO is moving")
def test_aims_runs_once(tmp_path, monkeypatch):
    (tmp_path / "28_Ni_default").write_text("  species Ni\n")
    aims = Aims(AimsProfile("aims", tmp_path), tmp_path, xc="pbe", k_grid=(2, 2, 2))
    runs = stand_in_for_the_program(aims, monkeypatch)
    labelled(magnet(), aims)
    control = (tmp_path / "control.in").read_text()
    assert len(runs) == 1 and "compute_forces" in control and "compute_analytical_stress" in control


def test_a_pressure_strains_a_constrained_cell(tmp_path):
    pressed = replace(HOT, schedule=(Stage(0.3, 300, 0),))
    for atoms in map(ase.io.read, learn(magnet(), tmp_path, pressed).requests):
        assert atoms.get_volume() != pytest.approx(magnet().get_volume())
        assert atoms.get_scaled_positions(wrap=False)[1] == pytest.approx([0, 0.5, 0.5], abs=1e-7)
