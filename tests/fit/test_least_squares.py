"""The fit against direct linear algebra, and what labels and settings must do to it."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.lj import LennardJones
from ase.calculators.mixing import SumCalculator
from specimens import assert_close, evaluated
from toy import OFFSETS, QUICK, alloys, changed

from mbpot import Frame, InputError, MBSGCalculator, fit_model, model_errors
from mbpot.engine.design import Design
from mbpot.fit.problem.folds import assign_folds
from mbpot.fit.problem.labels import gather_labels
from mbpot.fit.problem.problem import pose
from mbpot.fit.problem.survey import survey_of
from mbpot.fit.settings import settings_from
from mbpot.fit.solve.normal_equations import normal_equations
from mbpot.fit.solve.ridge import ridge_of
from mbpot.scoring.baseline import NamedCalculator
from mbpot.scoring.predict import predict

FRAMES, UNSEEN = alloys(), alloys(10, seed=1)


@pytest.fixture(scope="module")
def model():
    return fit_model(FRAMES, QUICK)


def posed(frames):
    labels = gather_labels(frames, QUICK)
    return pose(labels, survey_of(labels.frames, labels.numbers), QUICK)


def force_error(model, frames=UNSEEN):
    return model_errors(model, frames)["all"]["forces"]["mae"]


def test_streamed_solution_and_cross_validation_equal_direct_least_squares(model):
    weights = np.random.default_rng(0).uniform(0.5, 2, (len(FRAMES), 3))
    problem = replace(posed(FRAMES), weights=weights, contrast_penalty=1e-3)
    ridge = ridge_of(problem, model.basis)
    found = ridge.fit(1e-4)

    rows = problem.rows(Design(model.basis), np.arange(len(FRAMES)))
    weighted = (rows.matrix * np.sqrt(problem.weights[rows.frame, rows.kind])).T
    a, y, fold = weighted[:, :-1], weighted[:, -1], problem.folds[rows.frame]
    prior = np.diag(np.sqrt(ridge.diagonal(1e-4)) * np.linalg.norm(a, axis=0))

    def solve(kept):
        return np.linalg.lstsq(np.vstack([a[kept], prior]), np.append(y[kept], 0 * prior[0]))[0]

    assert_close(found.whole, solve(fold >= 0), 1e-7)
    loss = sum(((a @ solve(fold != k) - y)[fold == k] ** 2).sum() for k in range(5))
    assert found.loss == pytest.approx(loss, rel=1e-6)


def test_a_model_is_recovered_from_its_own_labels(model):
    own = list(predict(model, FRAMES))
    again = fit_model(own, replace(QUICK, penalty=1e-13), basis=model.basis)
    errors = model_errors(again, list(predict(model, UNSEEN)))["all"]
    assert max(errors[label]["rmse"] for label in ("energy", "forces", "stress")) < 0.02


def test_it_learns(model):
    assert force_error(model) < 0.05 * 1e3 * np.mean([abs(f.forces).mean() for f in UNSEEN])


def test_shifting_an_element_changes_only_its_one_body_energy(model):
    shifted = fit_model(
        changed(FRAMES, energy=lambda f: f.energy + 40 * (f.numbers == 29).sum()), QUICK
    )
    assert_close(shifted.one_body - model.one_body, [40, 0], 1e-6)
    assert_close(shifted.coefficients, model.coefficients, 1e-5)


@pytest.mark.parametrize("as_frames", [True, False])
def test_isolated_atoms_set_the_one_body_energies(as_frames):
    known = {symbol: OFFSETS[symbol] + 3.0 for symbol in ("Cu", "Ag")}
    lone = [Frame.of(Atoms(symbol), energy=energy) for symbol, energy in known.items()]
    settings = QUICK if as_frames else replace(QUICK, isolated_energies=known)
    model = fit_model(FRAMES + lone * as_frames, settings)
    assert model.one_body.tolist() == list(known.values())
    assert model_errors(model, UNSEEN)["all"]["energy"]["mae"] < 15


def test_one_atom_crystals_are_training_data():
    crystals = [
        Frame.of(bulk("Cu", a=a), energy=(a - 3.6) ** 2 - 4) for a in np.linspace(3.3, 3.9, 15)
    ]
    energy = evaluated(fit_model(crystals, QUICK), bulk("Cu", a=3.71)).get_potential_energy()
    assert energy == pytest.approx(0.11**2 - 4, abs=2e-3)


@pytest.mark.parametrize("label", ["energy", "forces", "stress"])
def test_missing_labels_are_masked_not_zero(model, label):
    sparse = [replace(f, **{label: None}) if k % 3 else f for k, f in enumerate(FRAMES)]
    full, found = (model_errors(m, UNSEEN)["all"] for m in (model, fit_model(sparse, QUICK)))
    assert found[label]["mae"] < 3 * full[label]["mae"]


def test_forces_alone_are_enough(model):
    only = changed(FRAMES, energy=lambda _: None, stress=lambda _: None)
    assert force_error(fit_model(only, QUICK)) < 1.1 * force_error(model)


def test_a_few_extreme_frames_do_not_ruin_the_rest(model):
    wild = changed(
        alloys(2, seed=2), forces=lambda f: 400 * f.forces[::-1], energy=lambda f: f.energy + 900
    )
    assert force_error(fit_model(FRAMES + wild, QUICK)) < 1.2 * force_error(model)
    assert force_error(fit_model(FRAMES + wild, replace(QUICK, robust=False))) > 5 * force_error(
        model
    )


def test_zero_weights_leave_frames_out(model):
    junk = changed(UNSEEN[:3], forces=lambda f: -f.forces, group=lambda _: "junk")
    for setting in ({"group_weights": {"junk": 0}}, {"frame_weights": {31: 0, 32: 0, 33: 0}}):
        found = fit_model(FRAMES + junk, replace(QUICK, **setting))
        assert (found.coefficients == model.coefficients).all()


def test_a_heavier_group_is_fitted_better(model):
    heavy = fit_model(FRAMES, replace(QUICK, group_weights={"a": 100}))
    assert force_error(heavy, FRAMES[::2]) < force_error(model, FRAMES[::2])
    assert force_error(heavy, FRAMES[1::2]) > force_error(model, FRAMES[1::2])


def test_a_heavier_group_does_not_lower_the_weight_of_all_stresses():
    frames = FRAMES + changed(UNSEEN[:8], forces=lambda _: None, group=lambda _: "strained")
    plain, heavy = (
        fit_model(frames, replace(QUICK, group_weights={"strained": weight})).record["weights"]
        for weight in (1, 1000)
    )
    assert heavy["stress"] == pytest.approx(plain["stress"], rel=0.5)


@pytest.mark.parametrize(("factor", "advice"), [(-1, "--stress-sign"), (160.2, "--stress-unit")])
def test_stresses_that_contradict_the_forces_are_caught(factor, advice):
    with pytest.raises(InputError, match=advice):
        fit_model(changed(alloys(40), stress=lambda f: factor * f.stress), QUICK)


def test_a_baseline_is_subtracted_and_must_come_back(model):
    options = {"sigma": 2.3, "epsilon": 0.2, "rc": 6.0}
    baseline = NamedCalculator("ase.calculators.lj:LennardJones", options)

    def with_baseline(frame):
        atoms = frame.to_atoms()
        atoms.calc = LennardJones(**options)
        extra = atoms.get_potential_energy(), atoms.get_forces(), atoms.get_stress()
        return replace(
            frame,
            energy=frame.energy + extra[0],
            forces=frame.forces + extra[1],
            stress=frame.stress + extra[2],
        )

    found = fit_model([*map(with_baseline, FRAMES)], replace(QUICK, baseline=baseline))
    assert_close(found.coefficients, model.coefficients, 1e-5)
    with pytest.raises(InputError, match="baseline"):
        model_errors(found, UNSEEN)
    both = SumCalculator([MBSGCalculator(found, baseline_added=True), LennardJones(**options)])
    assert_close(both.get_forces(UNSEEN[0].to_atoms()), with_baseline(UNSEEN[0]).forces, 0.1)


def test_the_record_repeats_the_fit(model):
    again = fit_model(FRAMES, settings_from(model.record["settings"]))
    assert again.record == model.record
    assert (again.coefficients == model.coefficients).all()


def test_neighbours_in_a_trajectory_share_a_fold():
    frames = [replace(f, positions=f.positions + k) for k in range(10) for f in FRAMES]
    folds = assign_folds(frames, 5)[::2]
    assert np.bincount(folds).tolist() == [30] * 5
    assert np.count_nonzero(np.diff(folds)) == 9


def test_copies_of_a_frame_share_a_fold():
    folds = assign_folds(FRAMES + changed(FRAMES[::-1], group=lambda _: "again"), 5)
    assert folds[:30].tolist() == folds[:29:-1].tolist()
    assert len(set(folds)) == 5
    with pytest.raises(InputError, match="all frames are copies"):
        fit_model(FRAMES[:1] * 9, QUICK)


def test_each_label_of_a_frame_has_its_own_weight():
    given = replace(QUICK, energy_weight=100.0, stress_weight=2.0, robust=False, penalty=1e-6)
    by_frame = changed(FRAMES, label_weights=lambda _: (50, 1, 0.1))
    expected = fit_model(FRAMES, replace(given, energy_weight=5000.0, stress_weight=0.2))
    assert_close(fit_model(by_frame, given).coefficients, expected.coefficients, 1e-7)


def test_memory_does_not_grow_with_the_frames(model, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    peaks = []
    for copies in (10, 100):
        problem = posed(FRAMES * copies)
        tracemalloc.start()
        normal_equations(problem, model.basis)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"degree": 25}, "more than 30000 functions.*lower it"),
        ({"group_weights": {"c": 2}}, "group_weights names c"),
        ({"core": {"Cu-Fe": 2.0}}, "core names Cu-Fe"),
        ({"shapes": (2, 42)}, "must also hold 3"),
        ({"penalty": -1}, "penalty: input should be greater than 0"),
        (
            {"baseline": NamedCalculator("subprocess:Popen", {"args": "true"})},
            "not an ASE calculator",
        ),
        ({"degree": None, "max_cost": 0.001}, "no model is as cheap"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(InputError, match=message):
        fit_model(alloys(6, symbols=list(OFFSETS)), replace(QUICK, **change))


def test_a_basis_with_an_element_that_the_data_lacks_is_refused(model):
    with pytest.raises(InputError, match="the basis has Ag, which the data lacks"):
        fit_model(alloys(6, symbols=["Cu"]), QUICK, basis=model.basis)


def test_what_will_not_fit_in_memory_is_refused_with_advice(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 1e8}))
    with pytest.raises(InputError, match=r"GB is free\. Lower --max-cost"):
        fit_model(FRAMES)
