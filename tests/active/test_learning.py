"""The learning loop: its result, kills at any moment, failures, and labels from elsewhere."""

import json
import os
import runpy
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.lj import LennardJones

from mbpot import (
    InputError,
    Learning,
    MBSGCalculator,
    Settings,
    Stage,
    learn,
    load_model,
    read_frames,
)
from mbpot.active.dynamics import dynamics
from mbpot.active.folder import opened
from mbpot.active.settings import read_learning
from mbpot.plugin.build import program
from mbpot.scoring.baseline import NamedCalculator

EXAMPLES = Path(__file__).parents[2] / "examples" / "learn"
CRYSTAL = bulk("Cu", cubic=True)
QUICK = Learning(
    (Stage(0.3, 4000, (0, 30)),),
    functions=12,
    batch=2,
    threshold=1.5,
    fit=Settings(repair=False),
    explore=(),
    supercell=0,
)
TOML = "functions = 12\n[[schedule]]\ntime = 0.1\ntemperature = 300\n"


class Counting(EMT):
    """Notes each calculation that it finishes, and spoils those numbered in `faults`."""

    def __init__(self, faults=()):
        super().__init__()
        self.finished, self.faults = [], dict(faults)

    def calculate(self, atoms, *arguments):
        super().calculate(atoms, *arguments)
        self.finished.append(atoms.positions.tobytes())
        if (fault := self.faults.get(len(self.finished))) == "nan":
            self.results["energy"] = self.results["free_energy"] = np.nan
        elif fault:
            raise RuntimeError(fault)


def texts(folder):
    return {path.name: path.read_text() for path in sorted(Path(folder).glob("[!.]*"))}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    outcome = learn(CRYSTAL, folder, QUICK, EMT())
    assert outcome.status == "passed" and outcome.labels > 8
    return folder, outcome.labels


def test_the_example_learns_a_liquid(tmp_path):
    schedule = (Stage(1.5, (1500, 3000), 0),)
    outcome = runpy.run_path(EXAMPLES / "copper.py")["learn_copper"](
        tmp_path, schedule, explore=(), batch=6, search=False
    )
    assert outcome.status == "passed" and outcome.labels < 60
    assert load_model(outcome.model).record["stability"]["failed"] == []
    atoms = bulk("Cu", cubic=True).repeat((3, 2, 2))
    atoms.calc = MBSGCalculator(outcome.model)
    start = atoms.get_scaled_positions(wrap=False)
    list(dynamics(atoms, [Stage(3, 2500, 0)], np.random.default_rng(5)))
    moved = (atoms.get_scaled_positions(wrap=False) - start) @ atoms.cell
    truth = EMT().get_forces(atoms)
    assert moved.var(axis=0).sum() > 2
    assert np.std(atoms.get_forces() - truth) < 0.1 * np.std(truth)


def test_dynamics_reach_the_stage_s_temperature_and_pressure():
    atoms = bulk("Cu", cubic=True).repeat(2)
    atoms.calc, schedule = EMT(), (Stage(0.9, (0, 600), (0, 10)), Stage(1.2, 600, 10))
    states = [
        (atoms.get_temperature(), -atoms.get_stress(include_ideal_gas=True)[:3].mean() / units.GPa)
        for _, time in dynamics(atoms, schedule, np.random.default_rng(0))
        if time > 1.3
    ]
    assert np.mean(states, axis=0) == pytest.approx([600, 10], rel=0.15)


def test_a_kill_after_any_write_loses_and_repeats_nothing(undisturbed, tmp_path, monkeypatch):
    """A kill leaves the folder as it was after some write. Resume from each of them."""
    rename, states = Path.replace, []

    def photograph(draft, target):
        rename(draft, target)
        states.append(shutil.copytree(tmp_path / "run", tmp_path / str(len(states))))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", photograph)
        learn(CRYSTAL, tmp_path / "run", QUICK, Counting())
    reference, labels = undisturbed
    for state in states[:3] + states[9:13] + states[18:25] + states[-2:]:
        oracle, saved = Counting(), len(texts(state / "labels"))
        assert learn(CRYSTAL, state, QUICK, oracle).status == "passed"
        assert len(oracle.finished) == labels - saved
        assert texts(state / "labels") == texts(reference / "labels")
        assert not texts(state / "requests")


def test_a_passed_run_goes_on_only_if_more_is_asked(undisturbed, tmp_path):
    folder, said = shutil.copytree(undisturbed[0], tmp_path / "run"), []
    assert learn(CRYSTAL, folder, QUICK, say=said.append).status == "passed" and not said
    harder = replace(QUICK, schedule=(Stage(1.5, 3000, 200),))
    assert learn(CRYSTAL, folder, replace(harder, max_labels=9)).status == "out of labels"
    assert learn(CRYSTAL, folder, harder).status == "waiting"
    with pytest.raises(InputError, match="has labels from EMT"):
        learn(CRYSTAL, folder, harder, LennardJones())


def test_failed_calculations_are_recorded_and_skipped(tmp_path):
    oracle = Counting({1: "no convergence", 9: "nan"})
    outcome = learn(CRYSTAL, tmp_path, QUICK, oracle)
    assert (outcome.status, outcome.failures) == ("passed", 2)
    assert len(set(oracle.finished)) == len(oracle.finished) == outcome.labels + 2
    causes = texts(tmp_path / "failures")
    assert "no convergence" in causes["00001.txt"] and "not finite" in causes["00009.txt"]


def test_a_broken_oracle_stops_the_run_until_it_is_mended(tmp_path):
    for _ in range(2):
        with pytest.raises(InputError, match=r"given no label.*no licence"):
            learn(CRYSTAL, tmp_path, QUICK, oracle := Counting({1: "no licence", 2: "no licence"}))
        assert len(oracle.finished) == 2 and len(texts(tmp_path / "requests")) == 8
    mended = replace(QUICK, oracle=NamedCalculator("ase.calculators.emt:EMT"))
    assert learn(CRYSTAL, tmp_path, mended).status == "passed"


def test_an_oracle_that_breaks_later_stops_the_run(tmp_path):
    with pytest.raises(InputError, match=r"4 times in a row.*disk full"):
        learn(CRYSTAL, tmp_path, QUICK, Counting(dict.fromkeys(range(2, 99), "disk full")))


def test_labels_from_elsewhere(tmp_path):
    """Results come under other names, reordered and unwrapped; one job crashes."""
    alloy = CRYSTAL.copy()
    alloy.symbols[1] = "Ni"
    folder, results, said = tmp_path / "run", tmp_path / "results", []
    results.mkdir()
    outcome = learn(alloy, folder, QUICK)
    assert outcome.status == "waiting" and len(outcome.requests) == 8
    for k, request in enumerate(outcome.requests[1:]):
        atoms = ase.io.read(request)[::-1]
        atoms.positions[0] += atoms.cell[1]
        atoms.calc = EMT()
        atoms.get_forces()
        ase.io.write(results / f"job{k}.xyz", atoms)
    (results / "crashed.xyz").write_text((results / "job0.xyz").read_text()[:-99])
    for _ in range(2):
        again = learn(alloy, folder, QUICK, results=[results], say=said.append)
        assert (again.labels, again.requests) == (7, outcome.requests[:1])
    assert "crashed.xyz" in said[0]
    outcome = learn(alloy, folder, QUICK, skip_missing=True)
    assert (outcome.failures, outcome.model.exists()) == (1, True)
    assert outcome.requests == sorted((folder / "requests").iterdir()) != []
    for frame in read_frames([folder / "labels"]):
        assert frame.forces == pytest.approx(EMT().get_forces(frame.to_atoms()), abs=1e-6)


def test_labels_copied_in_answer_only_their_own_requests(undisturbed, tmp_path):
    """Another run's files have the names of this run's open and future requests."""
    start, oracle = bulk("Cu", a=3.7, cubic=True), Counting()
    requests = learn(start, tmp_path, QUICK).requests
    strangers = texts(undisturbed[0] / "labels")
    for name, text in strangers.items():
        (tmp_path / "labels" / name).write_text(text)
    answer = ase.io.read(requests[4])
    answer.calc = EMT()
    answer.get_forces()
    ase.io.write(tmp_path / "labels" / "mine.xyz", answer)
    assert learn(start, tmp_path, QUICK).requests == requests[:4] + requests[5:]
    hard = replace(QUICK, schedule=(Stage(0.6, 6000, (0, 200)),), max_labels=10)
    outcome = learn(start, tmp_path, hard, oracle)
    assert len(oracle.finished) == 10 - 1
    assert outcome.labels == len(strangers) + 10
    assert set(strangers.values()) < set(texts(tmp_path / "labels").values())


def test_a_molecule_is_learnt(tmp_path):
    trimer = Atoms("Cu3", [(0, 0, 0), (2.3, 0, 0), (1.15, 2, 0)])
    outcome = learn(trimer, tmp_path, replace(QUICK, schedule=(Stage(0.3, 600),)), EMT())
    assert outcome.status == "passed"
    forces = MBSGCalculator(outcome.model).get_forces(trimer)
    assert forces == pytest.approx(EMT().get_forces(trimer), abs=0.1)


def test_the_command_waits_and_respects_a_running_one(tmp_path):
    arguments = EXAMPLES / "silicon.extxyz", "--config", EXAMPLES / "silicon.toml", "-o", tmp_path
    command = [program("mbpot"), "learn", *map(os.fspath, arguments)]
    with opened(tmp_path):
        assert b"another run" in subprocess.run(command, capture_output=True).stderr
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 4 and "label the 8 structure(s)" in done.stdout


def test_a_folder_of_format_1_opens_and_others_are_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="neither empty nor"):
        learn(CRYSTAL, tmp_path, QUICK)
    for text, complaint in (('{"format": 3, "rounds": 1}', "upgrade"), ('{"form', "damaged")):
        (tmp_path / "run.json").write_text(text)
        with pytest.raises(InputError, match=complaint):
            learn(CRYSTAL, tmp_path, QUICK)
        assert set(texts(tmp_path).values()) == {"mine", text}
    rounds = [{"labels": 0, "time": 0.0, "grade": 0.0, "requests": 2}]
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "rounds": rounds}))
    for name in ("requests", "failures"):
        (tmp_path / name).mkdir()
    for name in ("00001", "00002"):
        ase.io.write(tmp_path / f"requests/{name}.extxyz", CRYSTAL)
    (tmp_path / "failures/00001.txt").write_text("runs out of memory")
    outcome = learn(CRYSTAL, tmp_path, QUICK)
    assert outcome.failures == 1 and outcome.requests == [tmp_path / "requests/00002.extxyz"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("treshold = 2\n" + TOML, "treshold: unknown key"),
        (TOML + "presure = 1", "schedule.0.presure: unknown key"),
        (TOML.replace("300", "-1"), "schedule.0.temperature: input should be greater"),
        (TOML.replace("0.1", "nan"), "schedule.0.time"),
        (TOML + "[fit]\ndegre = 3", "fit.degre: unknown key"),
        (TOML + "[oracle]\ncalculator = 'os:getcwd'", "not an ASE calculator class"),
        ("temperature = 900\n" + TOML, "not both"),
        ("explore = ['cracks']", "explore.0: input should be 'strain'"),
        ("[oracle]\ncalculator = 'ase.calculators.emt:EMT'\noptions.profile = {}", "no profile"),
        ("[[", "TOML"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, complaint):
    (tmp_path / "learn.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        learn(CRYSTAL, tmp_path / "run", read_learning(tmp_path / "learn.toml"))
    assert not (tmp_path / "run").exists()


def test_unsuitable_structures_are_refused(tmp_path):
    for atoms, complaint in ((bulk("Cu"), "supercell"), (Atoms("H2", np.eye(3)[:2]), "periodic")):
        with pytest.raises(InputError, match=complaint):
            learn(atoms, tmp_path, QUICK)


def test_a_folder_of_release_0_1_goes_on(tmp_path):
    """Never write that folder again. It stopped when it had used up 10 labels."""
    folder = shutil.copytree(Path(__file__).parent / "released" / "format1", tmp_path / "run")
    labels, oracle = texts(folder / "labels"), Counting()
    outcome = learn(CRYSTAL, folder, replace(QUICK, explore=None, supercell=None), oracle)
    assert outcome.status == "passed"
    assert {len(frame) for frame in read_frames([folder / "labels"])} == {len(CRYSTAL)}
    assert outcome.labels == len(labels) + len(oracle.finished)
    assert labels.items() <= texts(folder / "labels").items()
