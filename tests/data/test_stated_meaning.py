"""Files that say what their numbers mean: units, weights, constraints and enthalpies."""

import ase.db
import ase.io
import numpy as np
import pytest
from ase.constraints import FixAtoms
from ase.units import Bohr, GPa, Hartree, kcal, mol
from data_samples import WATER, copper, saved

from mbpot.data.convert import convert, frame_from_atoms
from mbpot.data.identity import data_hash
from mbpot.data.options import ReadOptions
from mbpot.data.read import read_frames
from mbpot.errors import InputError


def water_with(folder, keys, text=WATER, **options):
    path = saved(folder, text.replace("pbc=", keys + " pbc="))
    return read_frames([path], ReadOptions(**options))[0]


def test_weights_are_honoured_and_survive_conversion(tmp_path):
    keys = "weight=3 config_energy_weight=2 config_forces_weight=0.5 config_stress_weight=7"
    frame = water_with(tmp_path, keys)
    convert([tmp_path / "data.xyz"], tmp_path / "out.xyz")
    for each in (frame, *read_frames([tmp_path / "out.xyz"])):
        assert (each.weight, each.label_weights) == (9, (2, 0.5, 7))
    assert data_hash([frame]) != data_hash([water_with(tmp_path, "weight=3")])


def test_a_virial_has_its_own_weight(tmp_path):
    keys = "config_stress_weight=0 config_virials_weight=4"
    assert water_with(tmp_path, keys, WATER.replace("stress", "virial")).label_weights == (1, 1, 4)


@pytest.mark.parametrize("label", ["energy", "forces", "stress"])
def test_a_label_of_zero_weight_is_absent(tmp_path, label):
    frame = water_with(tmp_path, f"config_{label}_weight=0")
    absent = [name for name in ("energy", "forces", "stress") if getattr(frame, name) is None]
    assert absent == [label]


def test_stated_units_go_before_the_flags(tmp_path):
    frame = water_with(
        tmp_path, "energy_unit=Ha force_units=Ha/Bohr stress_unit=eV/A^3", energy_unit="meV"
    )
    assert frame.energy == pytest.approx(-14.25 * Hartree)
    assert frame.forces[0, 0] == pytest.approx(0.5 * Hartree / Bohr)
    with pytest.raises(InputError, match="unknown unit, 'erg'"):
        water_with(tmp_path, "energy_unit=erg")


def test_a_database_that_states_its_units(tmp_path):
    database, atoms = ase.db.connect(tmp_path / "set.db"), copper(0)
    database.write(atoms)
    database.metadata = {"_property_unit_dict": {"energy": "kcal/mol"}, "_distance_unit": "Ang"}
    (frame,) = read_frames([tmp_path / "set.db"])
    assert frame.energy == pytest.approx(atoms.get_potential_energy() * kcal / mol)


def test_an_archive_keeps_labels_of_one_calculation_together(tmp_path):
    path, pull = tmp_path / "h2.npz", np.array([[[0, 0, 1.0], [0, 0, -1]]])
    arrays = {"energies": [-1.0], "forces": pull, "old_energies": [-2.0], "old_forces": 2 * pull}
    np.savez(path, z=[1, 1], R=-pull, e_unit="Hartree", r_unit=b"Bohr", E_cc=[-1.5], **arrays)
    for options in (ReadOptions(energy_key="old_energies"), ReadOptions(forces_key="old_forces")):
        (frame,) = read_frames([path], options)
        values = frame.energy, frame.forces[0, 2], frame.positions[1, 2]
        assert values == pytest.approx((-2 * Hartree, 2 * Hartree / Bohr, Bohr))
    assert read_frames([path], ReadOptions(energy_key="E_cc"))[0].forces is None


def test_a_dump_that_states_its_units(tmp_path):
    frame = "ITEM: TIME\n0.5\nITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\n"
    frame += "ITEM: BOX BOUNDS pp pp pp\n" + "0 9\n" * 3 + "ITEM: ATOMS id element x y z fx fy fz\n"
    frame += "1 W 0 0 0 2 0 0\n2 W 4 0 0 -2 0 0\n"
    for style, length, force in [("real", 1, kcal / mol), ("electron", Bohr, Hartree / Bohr)]:
        path = saved(tmp_path, f"ITEM: UNITS\n{style}\n{frame * 2}", "md.dump")
        last = read_frames([path], ReadOptions(energy_unit="meV"))[1]
        assert (last.positions[1, 0], last.forces[0, 0]) == pytest.approx((4 * length, 2 * force))
    with pytest.raises(InputError, match="Lennard-Jones"):
        read_frames([saved(tmp_path, f"ITEM: UNITS\nlj\n{frame}", "md.dump")])


def test_an_enthalpy_loses_its_pv(tmp_path):
    text = "TITL w 10.0 27.0 -8.0 0 0 1 (P1) n - 1\nCELL 1.0 3 3 3 90 90 90\nLATT -1\nSFAC W\n"
    frames = read_frames([saved(tmp_path, (text + "W 1 0.0 0.0 0.0 1.0\nEND\n") * 2, "w.res")])
    assert [frame.energy for frame in frames] == pytest.approx([-8 - 270 * GPa] * 2)


def test_n2p2_frames_of_either_set(tmp_path):
    text = "begin set=test\natom 0 0 0 H 0 0 0 0 1\natom 0 0 1 H 0 0 0 0 -1\nenergy -3\nend\n"
    options = ReadOptions(energy_unit="eV", length_unit="angstrom")
    assert read_frames([saved(tmp_path, text, "input.data")], options)[0].energy == -3


def test_three_numbers_are_the_diagonal_of_the_cell(tmp_path):
    frame = water_with(tmp_path, "", WATER.replace("9 0 0 0 8 0 1 0 7", "9 8 7"))
    assert frame.cell.tolist() == np.diag([9, 8, 7]).tolist()


def test_a_key_of_gradients_is_negated(tmp_path):
    frame = water_with(tmp_path, "", WATER.replace("forces", "gradient"), forces_key="gradient")
    assert frame.forces[0].tolist() == [-0.5, 0.25, 0]


@pytest.mark.parametrize("is_stated", [True, False])
def test_forces_zeroed_by_a_constraint_are_left_out(tmp_path, is_stated):
    atoms = copper(0, rattle=0.1)
    atoms.set_constraint(FixAtoms([0]))
    assert frame_from_atoms(atoms).forces[0].all()
    zeroed = atoms.copy()
    zeroed.arrays["forces"], zeroed.info["energy"] = atoms.get_forces(), -1.0
    if is_stated:
        zeroed.arrays["forces"][1:] -= atoms.get_forces()[1:].mean(axis=0)  # the sum tells nothing
    else:
        zeroed.set_constraint()
    ase.io.write(tmp_path / "slab.xyz", zeroed)
    for frame in (frame_from_atoms(zeroed), *read_frames([tmp_path / "slab.xyz"])):
        assert (frame.energy, frame.forces) == (-1, None)
