"""Gradients, atomic units and two energy zeros are named; right data raises no alarm."""

from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk, molecule
from ase.calculators.emt import EMT
from ase.calculators.lj import LennardJones
from ase.units import Hartree, Rydberg
from data_samples import assert_same

from mbpot.data.convert import write_frames
from mbpot.data.frame import Frame
from mbpot.data.options import ReadOptions
from mbpot.data.read import read_frames
from mbpot.errors import InputError


def changed(frames, energy=1.0, force=1.0, zero=0.0):
    return [
        replace(f, energy=energy * f.energy + zero * len(f), forces=force * f.forces, stress=None)
        for f in frames
    ]


def read(folder, *parts, say=print, **options):
    paths = [folder / f"part{index}.xyz" for index in range(len(parts))]
    for frames, path in zip(parts, paths, strict=True):
        write_frames(frames, path)
    return read_frames(paths, ReadOptions(**options), say)


def test_gradients_are_named(tmp_path, silicon):
    with pytest.raises(InputError, match="gradients, not forces"):
        read(tmp_path, changed(silicon, force=-1))


@pytest.mark.parametrize(("name", "unit"), [("hartree", Hartree), ("rydberg", Rydberg)])
def test_atomic_units_are_named_and_the_advice_mends_them(tmp_path, silicon, name, unit):
    frames = changed(silicon, energy=1 / unit, force=1 / unit)
    with pytest.raises(InputError, match="hartree or rydberg: give --energy-unit"):
        read(tmp_path, frames)
    assert_same(read(tmp_path, frames, energy_unit=name)[5], changed(silicon)[5], tolerance=1e-9)


@pytest.mark.parametrize(("name", "energy"), [("hartree", -76.4), ("rydberg", -152.8)])
def test_one_molecule_shows_its_atomic_units(tmp_path, name, energy):
    with pytest.raises(InputError, match=f"give --energy-unit {name}"):
        read(tmp_path, [Frame.of(molecule("H2O"), energy=energy)])


@pytest.mark.parametrize("zero", [0.8, -100.0])
def test_two_energy_zeros_are_named(tmp_path, silicon, zero):
    parts, lines = (silicon[::2], changed(silicon[1::2], zero=zero)), []
    with pytest.raises(InputError, match=r"two energy zeros.*part\d.*part\d"):
        read(tmp_path, *parts)
    assert len(read(tmp_path, parts[0] + parts[1], say=lines.append, checks=False)) == 100
    assert "warning: the data mixes two energy zeros" in lines[-1]


TOYS = {
    "copper": (bulk("Cu", cubic=True), EMT()),
    "water": (molecule("H2O"), EMT()),
    "argon": (bulk("Ar", cubic=True), LennardJones(sigma=3.4, epsilon=0.0104)),
    "soft copper": (bulk("Cu", cubic=True), LennardJones(sigma=2.3, epsilon=0.01)),
    "loose copper": (bulk("Cu", cubic=True), LennardJones()),
}


@pytest.mark.parametrize("name", TOYS)
@pytest.mark.parametrize("count", [4, 24])
def test_toy_labels_at_two_volumes_and_temperatures_pass(tmp_path, name, count):
    rng, frames, (start, calculator) = np.random.default_rng(count), [], TOYS[name]
    for index in range(count):
        atoms = start.copy()
        if atoms.pbc.all():
            atoms.set_cell(atoms.cell * (1, 0.9)[index % 2], scale_atoms=True)
        atoms.rattle((0.01, 0.1)[index // 2 % 2], rng=rng)
        atoms.calc = calculator
        frames.append(
            Frame.of(atoms, energy=atoms.get_potential_energy(), forces=atoms.get_forces())
        )
    assert len(read(tmp_path, frames)) == count
