"""The thesis's basis, penalties and algorithm, against direct calculations."""

from dataclasses import replace
from itertools import pairwise
from math import comb

import numpy as np
import pytest
from ase.build import bulk, graphene, molecule
from ase.calculators.emt import EMT
from specimens import assert_close
from toy import alloys

from mbpot import Frame, InputError, Settings, fit_model, load_model, model_errors, save_model
from mbpot.basis import trees
from mbpot.basis.angles import Function
from mbpot.basis.distances import DistanceFunction, bodies_of, of_degree
from mbpot.basis.index_sets import block_of, missing_blocks
from mbpot.engine.design import Design
from mbpot.fit.fitting import finish, prepare
from mbpot.fit.problem.survey import survey_of
from mbpot.fit.progress import SILENT
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.census import Census
from mbpot.fit.search.search import find_front
from mbpot.fit.settings import read_settings, settings_from
from mbpot.fit.solve.dual import dual_ridge_of
from mbpot.fit.solve.ridge import ridge_of
from mbpot.scoring.counts import elements_in
from mbpot.scoring.predict import predict

THESIS = Settings(
    descriptors=("distances",),
    cutoffs=(2.0,),
    norm="l2",
    cost="functions",
    total_energies=True,
    force_weight=0,
    robust=False,
    repair=False,
)


def molecules(count, seed=0):
    rng, frames = np.random.default_rng(seed), []
    for _ in range(count):
        atoms = molecule("CH3OH")
        atoms.rattle(0.05, rng=rng)
        atoms.calc = EMT()
        frames.append(
            Frame.of(atoms, energy=atoms.get_potential_energy(), forces=atoms.get_forces())
        )
    return frames


def test_the_symmetry_groups():
    orders = {shape: len(trees.automorphisms(shape)) for shape in trees.PARENTS}
    assert orders == {2: 2, 3: 2, 41: 2, 42: 6, 51: 2, 52: 2, 53: 24}


@pytest.mark.parametrize("shape", trees.PARENTS)
def test_orbits_cover_every_product_once(shape):
    for body in bodies_of(shape, 2):
        products = [degrees for f in of_degree(body, 3) for degrees in f.orbit]
        assert len(set(products)) == len(products) == comb(len(body.degrees) + 2, 3)


def test_one_function_for_each_assignment_of_elements():
    assert [len(bodies_of(shape, 3)) for shape in (2, 3, 41, 42)] == [6, 18, 45, 30]


@pytest.mark.parametrize(
    ("norm", "power"),
    [("l2", lambda k: 0), ("sobolev", lambda k: 1), ("body-order", lambda k: 1 + k)],
)
def test_penalties_errors_and_condition_equal_direct_least_squares(norm, power):
    frames = molecules(40)
    settings = replace(
        THESIS, degree={2: 3, 3: 1}, norm=norm, sobolev_order=1, penalty=1e-3, folds=4
    )
    model = fit_model(frames, settings)
    rows = Design(model.basis).values(frames, np.repeat(np.arange(40), 6)).T
    a, y = rows[:, :-1], np.array([f.energy for f in frames]) - rows[:, -1]
    gamma = 1e-3 * np.diag(
        [(1 + f.degree**2) ** power(int(str(f.shape)[0])) for f in model.basis.functions]
    )

    def solve(seen):
        centred = a[seen] - a[seen].mean(axis=0)
        c = np.linalg.solve(centred.T @ centred + gamma, centred.T @ (y[seen] - y[seen].mean()))
        return c, (a - a[seen].mean(axis=0)) @ c + y[seen].mean(), centred.T @ centred + gamma

    c, _, normal = solve(np.ones(40, bool))
    assert_close(model.coefficients / abs(c).max(), c / abs(c).max(), 1e-4)
    lengths = np.linalg.norm(a, axis=0)
    assert model.record["condition"] == pytest.approx(
        np.linalg.cond(normal / np.outer(lengths, lengths)), 0.1
    )
    folds = prepare(frames, settings).problem.folds
    errors = np.concatenate([abs(solve(folds != k)[1] - y)[folds == k] for k in range(4)]) * 1e3 / 6
    expected = {"mae": errors.mean(), "rmse": np.sqrt(np.mean(errors**2)), "max": errors.max()}
    assert model.record["errors"]["cross-validation"]["all"]["energy"] == pytest.approx(
        expected, 1e-3
    )


@pytest.mark.parametrize("norm", ["l2", "roughness"])
def test_the_dual_form_equals_the_primal(norm):
    task = prepare(molecules(30), replace(THESIS, degree={2: 4, 3: 2}, norm=norm))
    chosen = range(0, len(task.catalogue.given), 2)
    primal, dual = (
        form(task.problem, task.catalogue.given).subset(chosen).fit(1e-4)
        for form in (ridge_of, dual_ridge_of)
    )
    assert dual.loss == pytest.approx(primal.loss, 1e-4)
    assert_close(dual.whole[3:], primal.whole[3:], 1e-5)
    assert_close(dual.held_out[:, 3:], primal.held_out[:, 3:], 1e-5)


def test_algorithm_2_grows_whole_admissible_blocks_and_beats_the_full_grid():
    train, test = molecules(200), molecules(50, seed=1)
    full = fit_model(train, replace(THESIS, degree=dict.fromkeys((2, 3, 41), 1)))
    settings = replace(THESIS, search="blocks", shapes=(2, 3, 41), max_cost=len(full.basis))
    task = prepare(train, settings)
    steps, last = find_front(task.problem, task.catalogue, SILENT)
    for earlier, later in pairwise(steps):
        assert set(earlier.basis.functions) < set(later.basis.functions)
    blocks = set(map(block_of, last.basis.functions))
    assert not missing_blocks(blocks)
    assert len(last.basis) == sum(len(task.catalogue.block(*b)) for b in blocks) <= len(full.basis)
    sparse, dense = (
        model_errors(m, test)["all"]["energy"]["mae"] for m in (finish(task, last), full)
    )
    assert sparse < dense


def test_distances_alone_grow_adaptively_on_a_solid(tmp_path):
    model = fit_model(alloys(), Settings(descriptors=("distances",), cutoffs=(3.3,), max_cost=6))
    save_model(model, tmp_path / "m.mbsg")
    model, test = load_model(tmp_path / "m.mbsg"), alloys(8, seed=1)
    assert {2, 3} <= {f.shape for f in model.basis.distances} and not model.basis.angles
    size = 1e3 * np.mean([abs(frame.forces).mean() for frame in test])
    assert model_errors(model, test)["all"]["forces"]["mae"] < 0.15 * size


def test_molecules_get_a_bonded_shell_and_both_descriptors():
    surveys = [survey_of(own, elements_in(own)) for own in (molecules(5), alloys(5))]
    for_molecules, for_metals = (Catalogue(survey, Settings()) for survey in surveys)
    assert (
        for_molecules.space.shells[0].cutoff.max() < 2.1 < for_metals.space.shells[0].cutoff.min()
    )
    offered = [
        {(type(f), f.shape) for f in own.trial_functions([0])}
        for own in (for_molecules, for_metals)
    ]
    assert {(Function, 41), (DistanceFunction, 41)} <= offered[0]
    assert {kind for kind, _ in offered[1]} == {Function}


@pytest.mark.parametrize(
    ("atoms", "expected"),
    [
        (molecule("C6H6"), True),
        (molecule("H2O", cell=[3.1, 3.1, 3.1], pbc=True), True),
        (bulk("C"), False),
        (graphene(vacuum=8), False),
        (molecule("Na2"), False),
    ],
)
def test_networks_of_short_bonds_are_not_molecules(atoms, expected):
    frames = [Frame.of(atoms)]
    assert survey_of(frames, elements_in(frames)).is_molecular == expected


@pytest.mark.parametrize("shape", [3, 41, 42, 52])
def test_the_census_weighs_bodies_as_the_engine_does(shape):
    frames = molecules(2)
    survey = survey_of(frames, elements_in(frames))
    space = Catalogue(survey, Settings(cutoffs=(2.1,))).space
    counts = Census(space, survey).bodies(shape, 0)
    sums = Design(space.with_functions(counts)).values(frames, np.zeros(12, int))[:-1, 0]
    assert [count.is_rare for count in counts.values()] == (sums < 0.12).tolist()
    assert len({count.is_rare for count in counts.values()}) == 2


def test_tables_by_shape_from_a_file(tmp_path):
    (path := tmp_path / "s.toml").write_text(
        'descriptors = ["distances"]\ndegree = { 2 = 4, 3 = 1 }\ncutoffs = { 2 = 4.0, 3 = 2 }'
        "\nrepair = false"
    )
    model = fit_model(molecules(20), read_settings(path))
    found = {(f.shape, model.basis.shells[f.shell].cutoff.max()) for f in model.basis.functions}
    assert found == {(2, 4.0), (3, 2.0)}
    assert settings_from(model.record["settings"]) == read_settings(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"degree": {3: 2}}, "must also hold 2"),
        ({"degree": {2: 2, 4: 1}}, "unknown shape 4"),
        ({"degree": {2: 2, 3: 1}, "cutoffs": {2: 3.0}}, "cutoffs must list exactly"),
        ({"cutoffs": {2: 3.0}}, "needs a degree"),
        ({"polynomials": "bessel"}, "polynomials.*legendre"),
        ({"descriptors": ["distances"], "degree": 14, "cutoffs": [7.0]}, "bodies for each atom"),
        ({"search": "blocks", "max_cost": 1e-4}, "no model is as cheap"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(InputError, match=message):
        fit_model(alloys(4), settings_from(change))


def test_a_body_that_one_frame_grazes_gets_no_functions():
    frames = molecules(60)
    grazing, pressed = (replace(frames[0], positions=frames[0].positions.copy()) for _ in "ab")
    oxygen, far = frames[0].positions[1], frames[0].positions[2]
    for frame, distance in ((grazing, 1.79), (pressed, 1.6)):  # a methyl H towards the oxygen
        frame.positions[2] = oxygen + distance * (far - oxygen) / np.linalg.norm(far - oxygen)
    settings = Settings(
        descriptors=("distances",), cutoffs=(1.8,), degree={2: 3, 3: 2}, repair=False
    )
    model = fit_model([*frames, grazing], settings)
    assert (0, 1, 2) not in {f.elements for f in model.basis.distances}
    assert abs(next(predict(model, [pressed])).forces).max() < 50
    plain = fit_model([*frames, grazing], replace(settings, norm="l2"))
    assert (0, 1, 2) in {f.elements for f in plain.basis.distances}
