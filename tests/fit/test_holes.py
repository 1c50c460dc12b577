"""Fits stay physical far outside their data."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, molecule
from ase.calculators.emt import EMT
from ase.calculators.lj import LennardJones
from ase.io import read
from ase.optimize import BFGS
from ase.units import GPa
from conftest import ROOT
from specimens import assert_close, evaluated
from toy import OFFSETS, alloys, changed

from mbpot import (
    Frame,
    MBSGCalculator,
    Settings,
    UnstableWarning,
    fit_model,
    load_model,
    model_errors,
)
from mbpot.analysis.stability import terrain_of
from mbpot.cli.train import main
from mbpot.data.periodic_table import COHESIVE_ENERGIES
from mbpot.fit.stability.hunt import holes_among
from mbpot.fit.stability.structures import scaled, shaken
from mbpot.fit.stability.synthetic import Synthetic
from mbpot.model.shipped import model_path
from mbpot.plugin.driver import run_lammps, structure_commands
from mbpot.scoring.counts import energies_of
from mbpot.scoring.predict import predict

CRYSTALS = {
    "Mo": bulk("Mo", a=3.168, cubic=True),
    "W": bulk("W", a=3.18, cubic=True),
    "Si": bulk("Si", a=5.469, cubic=True),
    "Cu": bulk("Cu", a=3.621, cubic=True),
    "Li": bulk("Li", "bcc", a=3.427, cubic=True),
    "InP": bulk("InP", "zincblende", a=5.83, cubic=True),
    "NbMoTaW": bulk("Mo", a=3.24, cubic=True).repeat((2, 1, 1)),
    "AlCrFeCoNi": bulk("Ni", a=3.58).repeat((5, 1, 1)),
}
for alloy in ("NbMoTaW", "AlCrFeCoNi"):
    CRYSTALS[alloy].symbols = alloy
BULK_MODULI = {"Mo": 262, "W": 305, "Si": 89, "Cu": 140, "Li": 13.8}  # GPa
PRONE = Settings(degree=9, shapes=(2, 3, 42, 53), penalty=1e-8)


def energies(model, atoms, scales):
    return energies_of(list(predict(model, [scaled(Frame.of(atoms), s) for s in scales])))


def holes(model, atoms, hull_of=None):
    """From other structures than the trainer's."""
    return holes_among(terrain_of(hull_of or model, atoms).hunt(model, 2, seed=7777))


def labelled(atoms, calculator, rattle, seed):
    atoms.rattle(rattle, seed=seed)
    atoms.calc = calculator
    return Frame.of(atoms, energy=atoms.get_potential_energy(), forces=atoms.get_forces())


@pytest.fixture(scope="module")
def pair(silicon):
    return [fit_model(silicon, replace(PRONE, repair=repair)) for repair in (False, True)]


def test_holes_are_closed_and_the_errors_hardly_change(pair):
    raw, stable = pair
    fallen = holes(raw, CRYSTALS["Si"], stable)
    assert fallen and not holes(stable, CRYSTALS["Si"])
    bottom = fallen[0].frames[fallen[0].heights.argmin()].to_atoms()
    crystal = energies(raw, CRYSTALS["Si"], [1])[0]
    assert evaluated(raw, bottom).get_potential_energy() / len(bottom) < crystal - 0.15
    before, after = (m.record["errors"]["cross-validation"]["all"]["forces"]["mae"] for m in pair)
    assert after < 1.05 * before


def test_synthetic_frames_are_no_evidence(pair):
    raw, stable = (model.uncertainty for model in pair)
    assert (raw.grade.matrix == stable.grade.matrix).all()
    assert (raw.posterior.matrix == stable.posterior.matrix).all()
    assert pair[1].record["data"] == pair[0].record["data"]


def test_the_wall_spares_the_data(pair, silicon):
    walled, bare = (
        energies_of(list(predict(m, silicon))) for m in (pair[1], replace(pair[1], wall=None))
    )
    assert_close(walled, bare, 1e-12)


def test_a_model_that_fails_is_no_success(silicon, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(Synthetic, "cover", lambda self, atoms: self.crystals)
    monkeypatch.setattr("mbpot.fit.stability.stabilise.HUNTS", 1)
    with pytest.warns(UnstableWarning, match="eV/atom below the hull. Add DFT labels"):
        fit_model(silicon, PRONE)
    (config := tmp_path / "s.toml").write_text(
        "degree = 9\nshapes = [2, 3, 42, 53]\npenalty = 1e-8"
    )
    words = ROOT / "examples/silicon/silicon.extxyz", "-o", tmp_path / "m.mbsg", "--config", config
    monkeypatch.setattr(sys, "argv", ["mbpot-train", "--no-report", *map(str, words)])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 5
    assert "m.holes.extxyz" in capsys.readouterr().err
    assert set(read(tmp_path / "m.holes.extxyz").symbols) == {"Si"}
    assert load_model(tmp_path / "m.mbsg").record["stability"]["failed"]

    with_labels = "1\nenergy=-1.0\nSi 0 0 0\n"
    (tmp_path / "m.holes.extxyz").write_text(with_labels)
    with pytest.raises(SystemExit):
        main()
    assert (tmp_path / "m.holes.extxyz").read_text() == with_labels


def test_lone_atoms_follow_experiment_unless_the_data_has_them():
    frames, crystal = alloys(20, ["Cu"]), bulk("Cu", a=3.59)
    lone = Frame.of(Atoms("Cu"), energy=OFFSETS["Cu"] + 2.8)
    models = [fit_model(frames + extra, Settings(degree=7)) for extra in ([], [lone])]
    cohesive = [m.one_body[0] - energies(m, crystal, [1])[0] for m in models]
    assert cohesive == [pytest.approx(3.49, rel=0.15), pytest.approx(2.8, abs=0.05)]


@pytest.mark.parametrize("pressure", [None, 12.0])
def test_cold_data_of_one_volume_keeps_its_pressure(pressure):
    crystal = bulk("Cu", a=3.5 if pressure else 3.59, cubic=True).repeat((2, 2, 1))
    frames = [labelled(crystal.copy(), EMT(), 0.01, seed) for seed in range(20)]
    model = fit_model(frames, Settings(degree=6, pressure=pressure))
    assert model.record["stability"]["pressure"] == (pressure or 0)
    stress = evaluated(model, crystal).get_stress()[:3].mean() / GPa
    assert -stress == pytest.approx(pressure or 0, abs=0.3)
    assert not holes(model, crystal)


@pytest.mark.filterwarnings("ignore::mbpot.UnstableWarning")
def test_the_reported_errors_are_those_after_the_last_stage(monkeypatch):
    monkeypatch.setattr("mbpot.fit.stability.stabilise.HUNTS", 1)
    frames, quick = changed(alloys(20, ["Cu"]), stress=lambda _: None), Settings(degree=6)
    usual, forced = (fit_model(frames, replace(quick, pressure=p)) for p in (None, 20.0))
    assert usual.record["stability"]["pressure"] is None
    reported = [
        m.record["errors"]["cross-validation"]["all"]["energy"]["mae"] for m in (usual, forced)
    ]
    assert reported[1] > 3 * reported[0]
    assert reported[1] > model_errors(forced, frames)["all"]["energy"]["mae"]


def test_a_van_der_waals_solid_and_energies_alone():
    true = LennardJones(sigma=3.405, epsilon=0.0104, rc=8, smooth=True)
    cells = (bulk("Ar", a=a, cubic=True).repeat((2, 1, 1)) for a in np.linspace(5, 5.6, 60))
    frames = [replace(labelled(atoms, true, 0.2, k), forces=None) for k, atoms in enumerate(cells)]
    model, crystal = fit_model(frames, Settings(degree=5)), bulk("Ar", a=5.26)
    assert not holes(model, crystal)
    cohesive = model.one_body[0] - energies(model, crystal, [1])[0]
    assert cohesive == pytest.approx(-true.get_potential_energy(crystal), rel=0.2)


def test_the_atoms_energies_are_calm():
    frames = alloys(20)
    models = [fit_model(frames, Settings(degree=6, penalty=1e-9, repair=r)) for r in (False, True)]
    atoms = alloys(1, seed=5, repeat=2)[0].to_atoms()
    raw, calm, true = (
        calculator.get_potential_energies(atoms)[atoms.numbers == 29].std()
        for calculator in (*map(MBSGCalculator, models), EMT())
    )
    assert calm < min(2 * true, 0.6 * raw)


@pytest.mark.parametrize("name", CRYSTALS)
def test_shipped_potentials_have_no_hole_and_repel_at_short_range(name):
    model = load_model(name)
    assert model.record["stability"]["failed"] == holes(model, CRYSTALS[name]) == []
    assert (np.diff(energies(model, CRYSTALS[name], np.linspace(0.95, 0.7, 21))) > 0).all()
    for (a, b), outer in np.ndenumerate(model.basis.core.outer):
        dimer = Atoms(np.take(model.basis.numbers, [a, b]), [(0, 0, 0), (0, 0, outer)])
        assert (np.diff(energies(model, dimer, np.linspace(0.85, 0.1, 40))) > 0).all()


@pytest.mark.parametrize("name", BULK_MODULI)
def test_shipped_elements_cohere_and_compress_as_they_should(name):
    model, crystal = load_model(name), CRYSTALS[name]
    ground, squeezed = energies(model, crystal, [1, 0.7 ** (1 / 3)])
    measured = COHESIVE_ENERGIES[crystal.numbers[0]]
    assert model.one_body[0] - ground == pytest.approx(measured, rel=0.15)
    eta = 1.5 * (4.3 - 1)  # Vinet's curve, with the usual B' of 4.3
    x, scale = eta * (1 - 0.7 ** (1 / 3)), 9 * BULK_MODULI[name] * GPa * crystal.get_volume()
    vinet = scale / len(crystal) / eta**2 * (1 + (x - 1) * np.exp(x))
    assert 0.7 < (squeezed - ground) / vinet < 1.4


def test_a_small_cluster_of_silicon_pays_for_its_surface():
    """Si5 lies about 1.3 eV/atom above diamond. At under half of that, hot particles shed it."""
    ring = 1.8 * np.exp(2j * np.pi * np.arange(3) / 3)
    places = [(0, 0, -1.5), (0, 0, 1.5), *((z.real, z.imag, 0) for z in ring)]
    cluster = evaluated("Si", Atoms("Si5", places))
    BFGS(cluster, logfile=None).run(0.02, 100)
    crystal = energies(load_model("Si"), CRYSTALS["Si"], [1])[0]
    assert 0.65 < cluster.get_potential_energy() / 5 - crystal < 1.8


@pytest.mark.parametrize("name", CRYSTALS)
def test_8000_kelvin_at_70_percent_volume(name, lmp, tmp_path):
    """A short form of benchmarks/stability.py."""
    crystal = CRYSTALS[name].repeat(2 if len(CRYSTALS[name]) > 4 else 3)
    types, floor = sorted(set(crystal.symbols)), evaluated(name, crystal).get_potential_energy()
    squeezed = scaled(Frame.of(crystal), 0.7 ** (1 / 3)).to_atoms()
    script = f"""{structure_commands(squeezed, types)[0]}
        pair_style mbsg
        pair_coeff * * "{model_path(name)}" {" ".join(types)}
        velocity all create 16000 1
        fix 1 all nve
        fix 2 all langevin 8000 8000 0.1 1
        fix 3 all print 10 "$(pe) $(temp)" file history.txt screen no
        run 1500"""
    run_lammps(script, tmp_path, lmp=lmp)
    energy, temperature = np.loadtxt(tmp_path / "history.txt").T
    assert energy.min() > floor
    assert 7000 < temperature[50:].mean() < 9000


def test_the_shipped_molecule_holds_together_when_atoms_are_pushed():
    model, atoms, rng = load_model("ethanol"), molecule("CH3CH2OH"), np.random.default_rng(1)
    pushed = [shaken(Frame.of(atoms), 1.1, rng) for _ in range(300)]
    assert energies_of(list(predict(model, pushed))).min() > energies(model, atoms, [1])[0] - 0.01
