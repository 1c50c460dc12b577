"""A teacher as the labeller of the synthetic frames."""

from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk, fcc111
from ase.calculators.emt import EMT
from toy import OFFSETS, QUICK, alloys

from mbpot import Frame, InputError, MBSGCalculator, fit_model
from mbpot.fit.fitting import prepare
from mbpot.fit.stability import stabilise

REPAIRED = replace(QUICK, repair=True)


class Flawed(EMT):
    """It fails on dimers, and has a hole for trimers."""

    def calculate(self, atoms, *arguments):
        super().calculate(atoms, *arguments)
        self.results["energy"] *= {2: np.nan, 3: -100}.get(len(atoms), 1)


def test_labels_are_the_teachers_on_the_zeros_of_the_data_except_where_it_fails():
    task = prepare(alloys(), REPAIRED, teacher=Flawed())
    assert task.synthetic.teacher.shift == pytest.approx([OFFSETS["Cu"], OFFSETS["Ag"]], abs=1e-6)
    slab = fcc111("Ag", (1, 1, 4), vacuum=5)
    frames = [Frame.of(slab[:count]) for count in (4, 3, 2)]
    labelled = task.synthetic.problem(task.problem, frames).frames
    slab.calc = EMT()
    assert labelled[0].energy == pytest.approx(slab.get_potential_energy() + 4 * OFFSETS["Ag"])
    assert labelled[0].forces == pytest.approx(slab.get_forces())
    rough = task.synthetic.prior.labelled(frames[1:])
    assert [frame.energy for frame in labelled[1:]] == pytest.approx([f.energy for f in rough])


def test_the_model_follows_the_teacher_where_the_data_is_silent(monkeypatch):
    monkeypatch.setattr(stabilise, "HUNTS", 1)  # EMT is slow
    monkeypatch.setattr(stabilise, "COVER_ATOMS", 200)
    data, misses = alloys(20, ["Cu"]), []
    others = [bulk("Cu", "sc", a=2.4), bulk("Cu", "diamond", a=5.3), bulk("Cu", a=4.6)]
    others += [fcc111("Cu", (1, 1, layers), vacuum=6) for layers in (1, 2)]
    for teacher in (None, "emt"):
        model = fit_model(data, REPAIRED, teacher=teacher)
        gaps = [
            (MBSGCalculator(model).get_potential_energy(a) - EMT().get_potential_energy(a)) / len(a)
            for a in others
        ]
        misses.append(np.mean(np.abs(np.subtract(gaps, OFFSETS["Cu"]))))
    assert misses[1] < 0.85 * misses[0]
    assert model.record["stability"]["teacher"] == "EMT"


def test_teachers_that_are_refused():
    silicon = [replace(frame, numbers=0 * frame.numbers + 14) for frame in alloys(6, ["Cu"])]
    for message, data, settings, teacher in [
        ("unknown teacher", alloys(4), REPAIRED, "oracle"),
        ("ASE calculator", alloys(4), REPAIRED, EMT),
        ("repair = false", alloys(4), QUICK, EMT()),
        ("the teacher failed on toy", silicon, REPAIRED, EMT()),
    ]:
        with pytest.raises(InputError, match=message):
            fit_model(data, settings, teacher=teacher)
