"""`mbpot distill`, with EMT as the teacher, and once with a universal potential."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from short import shorten, snippets

from mbpot import InputError, MBSGCalculator, distill, load_model
from mbpot.active import cells, distilling, settings
from mbpot.analysis.validation import examine
from mbpot.cli.main import main
from mbpot.teachers import teacher_calculator


def command(patch, line):
    patch.setattr(sys, "argv", shlex.split(line))
    with pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code


@pytest.fixture(scope="module")
def copper(tmp_path_factory):
    """The folder in which the manual's Python code has run."""
    folder = tmp_path_factory.mktemp("copper")
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch)
        patch.chdir(folder)
        exec(snippets("distill", "python")[0].replace("=2000", "=600"), {})
    return folder


def test_the_student_has_its_teachers_properties(copper):
    model, parts = load_model(copper / "Cu.mbsg"), ["elastic", "surfaces"]
    own, true = (
        examine(bulk("Cu"), c, parts=parts)[0].values for c in (MBSGCalculator(model), EMT())
    )
    assert own["a"] == pytest.approx(true["a"], rel=3e-3)
    assert own == pytest.approx(true, rel=0.1)
    assert model.record["stability"]["failed"] == []


def test_the_report_holds_for_other_hot_frames(copper):
    report = json.loads((copper / "Cu.report.json").read_text())
    assert {"crystal", "liquid", "defects", "surfaces", "strain"} <= report["conditions"].keys()
    assert report["conditions"]["liquid"]["temperature"][1] > 1358  # where copper melts
    assert "no better than its teacher" in (copper / "Cu.report.html").read_text()
    atoms = bulk("Cu", cubic=True).repeat(3)
    atoms.rattle(0.12, seed=1)
    true, forces = EMT().get_forces(atoms), report["errors"]["all"]["forces"]
    share = np.std(MBSGCalculator(copper / "Cu.mbsg").get_forces(atoms) - true) / np.std(true)
    assert share < 0.07 and 0.2 < forces["rmse"] / forces["rms"] / share < 5


def test_the_command_resumes_with_no_label_twice(copper, tmp_path, monkeypatch, capsys):
    """As after a kill during the report. The search is not repeated either."""
    shorten(monkeypatch)
    monkeypatch.chdir(shutil.copytree(copper, tmp_path / "run"))
    monkeypatch.setattr(distilling, "fit_model", None)
    bulk("Cu").write("Cu.traj")
    Path("Cu.mbsg").unlink()
    line = "mbpot distill Cu.traj -o Cu.mbsg --teacher emt --max-cost 0.3 --atoms 600"
    assert command(monkeypatch, line) == 0
    said = capsys.readouterr().out
    assert said.count("labelling") == 1 and "no better than its teacher" in said
    assert (load_model("Cu.mbsg").coefficients == load_model(copper / "Cu.mbsg").coefficients).all()
    assert "other structures or settings" in command(monkeypatch, line + " --pressure 5")
    assert len(list(Path().glob("*/labels/*"))) == len(list(copper.glob("*/labels/*")))


def test_an_interrupted_run_asks_for_the_same_labels(copper, tmp_path, monkeypatch):
    class Interrupted(EMT):
        def calculate(self, *arguments):
            if len(list(tmp_path.glob("*/labels/*"))) == stop:
                raise KeyboardInterrupt
            super().calculate(*arguments)

    for stop in (5, 12):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            distill(bulk("Cu"), tmp_path / "Cu.mbsg", Interrupted(), atoms=600)
    labels = list(tmp_path.glob("*/labels/*"))
    assert len(labels) == 12
    assert all(p.read_text() == (copper / p.relative_to(tmp_path)).read_text() for p in labels)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"output": "Cu.cif"}, r"ending in \.mbsg"),
        ({"teacher": "weights.pth"}, "unknown teacher"),
        ({"teacher": "os:getcwd"}, "does not make an ASE calculator"),
        ({"teacher": "nowhere:Class"}, "No module named"),
        ({"temperature": float("nan")}, "temperature"),
        ({"pressure": -3}, "pressure"),
        ({"atoms": 0}, "at least 500"),
        ({"structures": []}, "give a structure"),
        ({"structures": "missing.cif"}, "no such file"),
        ({"structures": Atoms("Cu2", [(0, 0, 0), (0, 0, 1)])}, "overlap"),
        ({"structures": Atoms("Cu")}, "1 atom"),
        ({"structures": bulk("Si")}, "the teacher fails on Si2"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, changes, complaint):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=complaint):
        distill(**{"structures": bulk("Cu"), "output": "Cu.mbsg", "teacher": "emt"} | changes)
    assert not list(tmp_path.glob("*.mbsg"))


def test_a_missing_teacher_names_the_extra(monkeypatch):
    monkeypatch.setattr("mbpot.teachers.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\[teacher\]"):
        teacher_calculator("SevenNet-0")


@pytest.mark.skipif(not os.environ.get("MBPOT_ECOSYSTEM"), reason="needs the extra `teacher`")
def test_the_manuals_command_with_sevennet(tmp_path, monkeypatch):
    """In cells of eight atoms, and with no stability test. PBE gives a = 4.25 Å."""
    shorten(monkeypatch)
    monkeypatch.setattr(settings, "WIDTH", 4.0)
    monkeypatch.setattr(cells, "FEWEST_ATOMS", 8)
    monkeypatch.setattr(settings, "TOPICS", ("strain",))
    monkeypatch.setitem(distilling.BALANCE, "repair", False)
    monkeypatch.chdir(tmp_path)
    (start := bulk("MgO", "rocksalt", a=4.15)).write("MgO.cif")
    line = snippets("distill", "sh")[0].splitlines()[-1]
    assert command(monkeypatch, f"{line} --max-cost 0.2 --atoms 500") == 0
    values = examine(start, MBSGCalculator("MgO.mbsg"), parts=())[0].values
    assert values["a"] == pytest.approx(4.25, rel=5e-3)
