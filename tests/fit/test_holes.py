"""Fits stay physical far outside their data."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from ase.build import bulk, molecule
from ase.calculators.emt import EMT
from specimens import assert_close, evaluated

from mbpot import Frame, Settings, fit_model, load_model, model_errors
from mbpot.fit.fitting import SILENT, Fitting
from mbpot.fit.solve.ridge import ridge_of
from mbpot.fit.stability import probes
from mbpot.fit.stability.bounds import LEAST_RISE, Bounds
from mbpot.model.shipped import model_path
from mbpot.plugin.driver import run_lammps, structure_commands

CRYSTALS = {
    "Mo": bulk("Mo", a=3.168, cubic=True),
    "W": bulk("W", a=3.18, cubic=True),
    "Si": bulk("Si", a=5.469, cubic=True),
    "Cu": bulk("Cu", a=3.621, cubic=True),
    "Li": bulk("Li", "bcc", a=3.427, cubic=True),
    "InP": bulk("InP", "zincblende", a=5.83, cubic=True),
    "NbMoTaW": bulk("Mo", a=3.24, cubic=True).repeat((2, 1, 1)),
}
CRYSTALS["NbMoTaW"].symbols = "NbMoTaW"


def compression(model, atoms, tightest=0.7):
    return probes.energies(
        model, [probes.scaled(atoms, s) for s in np.linspace(0.95, tightest, 21)]
    )


def test_repair_closes_a_hole_and_hardly_touches_the_errors(silicon):
    settings = Settings(degree=11, shapes=(2, 3, 42, 53), penalty=1e-7)
    raw, repaired = (fit_model(silicon, replace(settings, repair=own)) for own in (False, True))
    assert np.diff(compression(raw, CRYSTALS["Si"], 0.6)).min() < -10
    assert np.diff(compression(repaired, CRYSTALS["Si"], 0.6)).min() > 0
    assert np.diff(compression(replace(repaired, wall=None), CRYSTALS["Si"], 0.6)).min() > -0.5
    assert repaired.record["stress_test"]["failed"] == []
    before, after = (
        m.record["errors"]["cross-validation"]["all"]["forces"]["rmse"] for m in (raw, repaired)
    )
    assert after < 1.02 * before
    assert model_errors(repaired, silicon)["all"]["forces"]["mae"] < 150


@pytest.mark.parametrize("name", CRYSTALS)
def test_dimers_trimers_and_compression_rise_below_the_data(name):
    model = load_model(name)
    assert (np.diff(compression(model, CRYSTALS[name])) > 0).all()
    basis = model.basis
    for i, j in zip(*np.triu_indices(len(basis.numbers)), strict=True):
        seen = model.record["shortest"][f"{basis.symbols[i]}-{basis.symbols[j]}"]
        distances = min(seen, basis.core.outer[i, j]) * np.linspace(1, 0.1, 60)
        dimers = probes.dimers(basis.numbers[i], basis.numbers[j], distances)
        assert (np.diff(probes.energies(model, dimers)) > 0).all()
        if i == j:
            triangles = probes.triangles(basis.numbers[i], distances)
            assert (np.diff(probes.energies(model, triangles)) > 0).all()


@pytest.mark.parametrize("name", CRYSTALS)
def test_8000_kelvin_at_70_percent_volume(name, lmp, tmp_path):
    """A short form of benchmarks/stability.py."""
    crystal = CRYSTALS[name].repeat(2 if len(CRYSTALS[name]) > 4 else 3)
    types, floor = sorted(set(crystal.symbols)), evaluated(name, crystal).get_potential_energy()
    script = f"""{structure_commands(probes.scaled(crystal, 0.7 ** (1 / 3)), types)[0]}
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


def test_data_without_thermal_motion_still_gives_a_stable_model():
    frames = []
    for k, a in enumerate(np.linspace(3.5, 3.7, 30)):
        atoms = bulk("Cu", a=a, cubic=True).repeat((2, 2, 1))
        atoms.rattle(0.003, seed=k)
        atoms.calc = EMT()
        frames.append(
            Frame.of(atoms, energy=atoms.get_potential_energy(), forces=atoms.get_forces())
        )
    model, crystal = fit_model(frames, Settings(max_cost=0.3)), bulk("Cu", cubic=True).repeat(2)
    walk = [energy for _, energy in islice(probes.hot_walk(model, crystal, 0.3, seed=7), 2000)]
    assert min(walk) >= walk[0]
    assert (
        model_errors(model, frames)["all"]["forces"]["mae"]
        < 0.3 * 1e3 * abs(frames[0].forces).mean()
    )


def test_the_wall_spares_the_data_and_stands_right_behind_it(silicon):
    model = fit_model(silicon, Settings(degree=6))
    bare, structures = replace(model, wall=None), [frame.to_atoms() for frame in silicon]
    assert_close(probes.energies(model, structures), probes.energies(bare, structures), 1e-12)
    squeezed = [probes.scaled(atoms, 0.97) for atoms in structures]
    assert (probes.energies(model, squeezed) - probes.energies(bare, squeezed)).max() > 1e-6


def test_bounds_are_met_at_the_least_loss_and_within_their_allowance(silicon):
    fitting = Fitting(silicon, Settings(degree=8, repair=False), None, SILENT)
    ridge = ridge_of(fitting.problem, basis := fitting.default)
    free = ridge.fit(range(len(basis)), 1e-5, False)
    scan = probes.dimers(14, 14, [2.0, 2.1, 2.9, 3.3])  # the energy falls at first
    bounds = Bounds(fitting.problem, ridge, [scan])

    def rises(scaled):
        model = fitting.problem.model(basis, ridge.scale[:-1] * scaled)
        return np.diff(probes.energies(model, scan)) - LEAST_RISE * np.arange(1, 4)

    # The dual problem, by trying every set of active bounds.
    start, normal = (
        free.whole / ridge.scale[:-1],
        ridge.total[:-1, :-1] + np.diag(ridge.diagonal(1e-5)),
    )
    rows = np.transpose([rises(start + step) - rises(start) for step in np.eye(len(start))])
    prices = []
    for active in ([0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]):
        moves = np.linalg.solve(normal, rows[active].T)
        step = moves @ np.linalg.solve(rows[active] @ moves, -rises(start)[active])
        prices += [step @ normal @ step] * bool(rises(start + step).min() > -1e-6)
    met = bounds.enforced(free, np.inf)
    assert rises(start).min() < -0.05 < -1e-3 < rises(met.whole / ridge.scale[:-1]).min()
    assert met.loss - free.loss == pytest.approx(min(prices), 0.05)
    assert free.loss < bounds.enforced(free, min(prices) / 4).loss <= free.loss + min(prices) / 4


def test_the_shipped_molecule_holds_together_when_atoms_are_pushed():
    model, atoms, rng = load_model("ethanol"), molecule("CH3CH2OH"), np.random.default_rng(1)
    pushed = [probes.pushed(atoms, rng) for _ in range(300)]
    assert probes.energies(model, pushed).min() > probes.energies(model, [atoms])[0]
