"""What the loop builds from a small cell, and its calculators side by side."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.optimize import LBFGS
from short import shorten, snippets

from mbpot import (
    InputError,
    Learning,
    MBSGCalculator,
    NamedCalculator,
    Settings,
    Stage,
    learn,
    load_model,
    read_frames,
)
from mbpot.active import loop
from mbpot.active.oracle import oracle_of
from mbpot.active.settings import read_learning

RELEASED = Path(__file__).parent / "released"
FIRST_ROUND = Learning(
    (Stage(0.03, 300),), functions=8, max_labels=8, explore=(), fit=Settings(repair=False)
)


def vacancy_energy(calculator):
    perfect = bulk("Al", a=3.99, cubic=True).repeat(3)
    faulty = perfect[1:]
    faulty.calc = calculator
    LBFGS(faulty, logfile=None).run(0.01)
    return faulty.get_potential_energy() - calculator.get_potential_energy(perfect) * 107 / 108


def test_a_small_cell_teaches_the_vacancy_and_ends_with_a_search(tmp_path, monkeypatch):
    shorten(monkeypatch)
    search = loop.fit_model
    monkeypatch.setattr(loop, "fit_model", lambda f, own: search(f, replace(own, max_cost=0.2)))
    learning = Learning((Stage(0.5, 600, 0),), batch=10, fit=Settings(repair=False))
    outcome = learn(bulk("Al", cubic=True), tmp_path, learning, EMT())
    assert outcome.status == "passed"
    assert load_model(outcome.model).record["settings"]["max_cost"] == 0.2
    own = vacancy_energy(MBSGCalculator(outcome.model))
    assert own == pytest.approx(vacancy_energy(EMT()), abs=0.05)


def test_each_start_gets_supercells_defects_and_surfaces_with_its_moments(tmp_path):
    nickel = bulk("NiO", "rocksalt", a=4.2, cubic=True)
    nickel.set_initial_magnetic_moments([2, 0, 2, 0, -2, 0, -2, 0])
    iron = bulk("Fe")
    iron.set_initial_magnetic_moments([2.5])
    requests = list(map(ase.io.read, learn([nickel, iron], tmp_path, Learning()).requests))
    sizes = {(a.info["config_type"], "Fe" in a.symbols, len(a)) for a in requests}
    assert {("start", False, 64), ("defects", False, 63), ("swaps", False, 64)} <= sizes
    assert {("start", True, 54), ("defects", True, 53), ("defects", True, 55)} <= sizes
    slabs = [a for a in requests if a.info["config_type"] == "surfaces"]
    assert {"Fe" in a.symbols for a in slabs} == {True, False}
    assert all(a.cell[2, 2] - np.ptp(a.positions[:, 2]) > 10 for a in slabs)
    for atoms in requests:
        moments = [{"Ni": 2, "O": 0, "Fe": 2.5}[symbol] for symbol in atoms.symbols]
        assert abs(atoms.get_initial_magnetic_moments()).tolist() == moments


def test_a_charged_cell_keeps_its_atoms(tmp_path):
    start = bulk("NaCl", "rocksalt", a=5.6, cubic=True)
    start.info["charge"] = 1
    assert {len(ase.io.read(path)) for path in learn(start, tmp_path, Learning()).requests} == {8}


class InItsFolder(EMT):
    """Like a DFT code, it works through a file. Job 2 fails."""

    def calculate(self, atoms, *arguments):
        Path(self.directory).mkdir(parents=True, exist_ok=True)
        if Path(self.directory).name == "00002":
            raise RuntimeError("no convergence")
        atoms.write(file := Path(self.directory, "input.traj"))
        super().calculate(ase.io.read(file), *arguments)


def assert_labelled_by_emt(folder, count):
    frames = read_frames([folder / "labels"])
    assert len(frames) == count
    for frame in frames:
        assert frame.forces == pytest.approx(EMT().get_forces(frame.to_atoms()), abs=1e-6)


def test_an_executor_gives_each_calculation_its_own_folder(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        outcome = learn(bulk("Cu"), tmp_path, FIRST_ROUND, InItsFolder(), executor=pool)
    assert outcome.failures == 1 and len(list(tmp_path.glob("jobs/*/input.traj"))) == 7
    assert_labelled_by_emt(tmp_path, 7)


def test_workers_of_the_settings_file_are_processes(tmp_path):
    named = NamedCalculator("ase.calculators.emt:EMT")
    learn(bulk("Cu"), tmp_path, replace(FIRST_ROUND, oracle=named, workers=2))
    assert_labelled_by_emt(tmp_path, 8)


def test_an_oracle_that_fails_in_every_worker_leaves_the_requests_open(tmp_path):
    with ThreadPoolExecutor(2) as pool, pytest.raises(InputError, match="given no label"):
        learn(bulk("Si"), tmp_path, FIRST_ROUND, EMT(), executor=pool)
    assert len(list(tmp_path.glob("requests/*"))) == 8


def test_the_manuals_settings_are_valid_and_make_a_profile(tmp_path):
    settings = []
    for text in snippets("active-learning", "toml"):
        (tmp_path / "learn.toml").write_text(text)
        settings.append(read_learning(tmp_path / "learn.toml"))
    plain, jobs, espresso = settings
    assert type(oracle_of(plain.oracle)) is EMT
    assert oracle_of(espresso.oracle).profile.command == "mpirun -n 8 pw.x"
    assert jobs.jobs.template == tmp_path / "pw.in"


def test_a_passed_folder_of_format_1_stays_passed(tmp_path):
    """Never write that folder again."""
    folder, said = shutil.copytree(RELEASED / "format1-passed", tmp_path / "run"), []
    learning = Learning((Stage(0.3, 3000, 0),), functions=12)
    assert learn(bulk("Cu", cubic=True), folder, learning, say=said.append).status == "passed"
    assert not said


def test_a_folder_of_format_2_goes_on(tmp_path):
    """Never write that folder again. It waits for the last of its first labels."""
    folder = shutil.copytree(RELEASED / "format2", tmp_path / "run")
    (request,) = map(ase.io.read, folder.glob("requests/*"))
    assert learn(bulk("Cu"), folder, FIRST_ROUND, EMT()).labels == 8
    assert np.allclose(read_frames([folder / "labels"])[-1].positions, request.positions)
    assert json.loads((folder / "run.json").read_text())["start_only"] is False
