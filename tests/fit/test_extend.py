"""Extending a model: against EMT, and against a fit that has the old frames too."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk, fcc111, molecule
from ase.calculators.emt import EMT
from conftest import ROOT
from specimens import random_model
from toy import QUICK, alloys, changed

from mbpot import (
    Frame,
    InputError,
    MBSGCalculator,
    NamedCalculator,
    Settings,
    fit_model,
    load_model,
    model_errors,
    save_model,
)
from mbpot.cli.train import main
from mbpot.data.convert import write_frames
from mbpot.fit.extend import extension, replay
from mbpot.fit.extend.replay import grades_of
from mbpot.scoring.predict import predict

RAW = Settings(repair=False)
RELEASED = ROOT / "tests" / "engines" / "released"


def labelled(atoms, zero=0.0):
    atoms.calc = EMT()
    energy = atoms.get_potential_energy() + zero * len(atoms)
    return Frame.of(atoms, energy=energy, forces=atoms.get_forces())


def slabs(count, seed=0):
    rng, frames = np.random.default_rng(seed), []
    for _ in range(count):
        atoms = fcc111("Cu", (2, 2, 3), a=3.7, vacuum=6, periodic=True)
        atoms.rattle(0.1, rng=rng)
        frames.append(labelled(atoms, zero=-3.1))
    return frames


def error(model, frames, kind="forces"):
    return model_errors(model, frames)["all"][kind]["rmse"]


@pytest.fixture(autouse=True)
def short_replay(monkeypatch):
    """Far fewer atoms than a real fit takes, except where a test measures forgetting."""
    monkeypatch.setattr(extension, "REPLAY_ATOMS", (500, 500))
    monkeypatch.setattr(replay, "SEED_ATOMS", 100)


@pytest.fixture(scope="module")
def data():
    return alloys(40)


@pytest.fixture(scope="module")
def unseen():
    return alloys(20, seed=1)


@pytest.fixture(scope="module")
def old(data):
    return fit_model(data, QUICK)


@pytest.fixture(scope="module")
def extended(old):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay, "SEED_ATOMS", 100)
        patch.setattr(extension, "REPLAY_ATOMS", (3000, 3000))
        return fit_model(slabs(6), RAW, extend=old)


def test_it_learns_the_new_frames_and_keeps_the_old(old, extended, data, unseen):
    whole, surfaces = fit_model(data + slabs(6), RAW, old), slabs(4, seed=1)
    assert extended.basis.functions == old.basis.functions
    for kind in ("energy", "forces"):
        assert error(extended, surfaces, kind) < error(old, surfaces, kind) / 2
        assert error(extended, unseen, kind) < 1.5 * error(whole, unseen, kind)
    assert extended.record["errors"]["cross-validation"]["all"]["frames"] == 6
    assert extended.record["data"]["frames"] == 6


def test_grades_and_error_bars_count_old_and_new_frames(old, extended, data, unseen):
    assert grades_of(old, slabs(6)).min() > 3
    assert grades_of(extended, slabs(6)).max() <= 1 + 1e-9
    assert np.quantile(grades_of(extended, data), 0.9) < 2

    def scores(model, frames):
        calculator = MBSGCalculator(model)
        deviations = [calculator.get_property("forces_std", f.to_atoms()) for f in frames]
        misses = [f.forces - p.forces for f, p in zip(frames, predict(model, frames), strict=True)]
        return np.abs(np.vstack(misses) / np.vstack(deviations))

    for frames in (unseen, slabs(4, seed=1)):
        assert 0.65 < np.mean(scores(extended, frames) < 1.645) < 0.995


def test_it_can_be_extended_again_by_one_frame(extended, unseen, tmp_path):
    save_model(extended, tmp_path / "m.mbsg")
    again = fit_model(alloys(1, seed=2), RAW, extend=tmp_path / "m.mbsg")
    for frames in (unseen, slabs(4, seed=1)):
        assert error(again, frames) < 1.1 * error(extended, frames)
    assert [data["frames"] for data in again.record["extends"]] == [40, 6]


def test_another_level_of_theory(old, unseen):
    def stiffer(frames):
        """EMT's interactions times 1.3, with other zeros."""
        zeros = {29: (-3.1, -1500.0), 47: (-250.4, 40.0)}
        return changed(
            frames,
            energy=lambda f: (
                1.3 * f.energy + sum(zeros[z][1] - 1.3 * zeros[z][0] for z in f.numbers)
            ),
            forces=lambda f: 1.3 * f.forces,
            stress=lambda f: 1.3 * f.stress,
        )

    new, test = stiffer(alloys(6, seed=3)), stiffer(unseen)
    corrected = fit_model(new, RAW, extend=old)
    assert corrected.record["extends"][0]["weight"] < 0.1
    assert error(corrected, test) < error(old, test) / 3
    assert error(corrected, test, "energy") < 25


def test_a_new_element(old, data, unseen, monkeypatch):
    monkeypatch.setattr(extension, "REPLAY_ATOMS", (1500, 1500))
    new, test = (alloys(count, ("Cu", "Ag", "Au"), seed) for count, seed in ((20, 4), (10, 5)))
    new = [frame for frame in new if 79 in frame.numbers]
    grown, whole = fit_model(new, RAW, extend=old), fit_model(data + new, QUICK)
    assert grown.basis.symbols == ["Cu", "Ag", "Au"]
    for frames in (test, unseen):
        assert error(grown, frames) < 1.4 * error(whole, frames)
    with pytest.raises(InputError, match="add a few with only Cu, Ag"):
        fit_model(
            changed(new, energy=lambda f: f.energy + 900 * sum(f.numbers == 29)), RAW, extend=old
        )


def test_learned_channels_distances_and_lone_atoms_stay():
    source = replace(random_model(shapes=(2, 3), bodies_per_shape=2, per_shape=4), wall=None)
    assert source.basis.learned_bonds and source.basis.distances
    rng, frames = np.random.default_rng(0), []
    for _ in range(30):
        atoms = bulk("Cu", a=3.9, cubic=True).repeat((2, 1, 1))
        atoms.numbers = rng.choice(source.basis.numbers, len(atoms))
        atoms.rattle(0.1, rng=rng)
        frames.append(Frame.of(atoms))
    frames = list(predict(source, frames))
    lone = dict(zip(source.basis.symbols, source.one_body.tolist(), strict=True))
    old = fit_model(frames[:24], replace(RAW, isolated_energies=lone), source)
    new = fit_model(frames[24:27], replace(RAW, same_theory=True), extend=old)
    assert new.one_body.tolist() == source.one_body.tolist()
    assert error(new, frames[27:]) < 1.1 * error(old, frames[27:]) + 0.01


def test_a_molecule(monkeypatch):
    monkeypatch.setattr(extension, "REPLAY_ATOMS", (6000, 6000))
    rng, frames = np.random.default_rng(0), []
    for _ in range(100):
        atoms = molecule("CH3OH")
        atoms.rattle(0.04, rng=rng)
        frames.append(labelled(atoms))
    old = fit_model(frames[:70], replace(RAW, degree=5))
    new = fit_model(frames[70:73], RAW, extend=old)
    assert error(new, frames[73:]) < 1.15 * error(old, frames[73:])


def test_the_command_tests_stability_and_reports(old, unseen, tmp_path, monkeypatch, capsys):
    save_model(old, tmp_path / "old.mbsg")
    write_frames(slabs(3), tmp_path / "new.xyz")
    write_frames(unseen, tmp_path / "test.xyz")
    words = ["new.xyz", "--from", "old.mbsg", "--test", "test.xyz", "-o", "new.mbsg"]
    monkeypatch.setattr(extension, "REPLAY_ATOMS", (1000, 1000))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["mbpot-train", *words])
    with pytest.raises(SystemExit, check=lambda stop: not stop.code):
        main()
    assert "a model of 40 frames" in capsys.readouterr().out
    record = load_model(tmp_path / "new.mbsg").record
    assert record["stability"]["failed"] == []
    assert record["errors"]["test"]["all"]["forces"]["rmse"] < 2 * error(old, unseen)
    assert (tmp_path / "new.report.html").is_file()


def test_a_file_of_the_first_release():
    old = load_model(RELEASED / "version1.mbsg")
    atoms = bulk("Mo", a=3.4, cubic=True).repeat((3, 1, 1))
    atoms.numbers = np.resize(old.basis.numbers, len(atoms))
    atoms.rattle(0.1, seed=0)
    new = fit_model(list(predict(old, [Frame.of(atoms)])), RAW, extend=old)
    assert new.coefficients == pytest.approx(old.coefficients, rel=1e-3, abs=1e-5)


def test_what_is_refused(old):
    lennard_jones = NamedCalculator("ase.calculators.lj:LennardJones")
    for message, options in {
        "lacks record.settings": {"extend": RELEASED / "version4.mbsg"},
        "lacks the tables of grades": {"extend": replace(old, uncertainty=None)},
        "not both": {"extend": old, "basis": old},
        "baseline": {"extend": old, "settings": Settings(baseline=lennard_jones)},
        "remove `pressure`": {"extend": old, "settings": Settings(pressure=1)},
        "no labelled frame": {"extend": old, "settings": Settings(group_weights={"default": 0})},
        "with --from": {"settings": Settings(old_weight=2)},
    }.items():
        with pytest.raises(InputError, match=message):
            fit_model(slabs(2), **options)
