"""Learned radial channels: their gradient, what they gain, and when the search leaves them out."""

from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.calculator import Calculator
from ase.neighborlist import neighbor_list
from specimens import STARS, STRUCTURES, assert_close, evaluated, random_model
from toy import alloys, changed

from mbpot import Frame, Model, Settings, fit_model, load_model, model_errors, save_model
from mbpot.basis.embedding import bent
from mbpot.engine.design import system_of_frames
from mbpot.fit.channels.network import POLYNOMIALS, Network, Numbers
from mbpot.fit.channels.sizes import SIZES, stars_of

SYMBOLS = ("Cu", "Ag", "Au")


@pytest.fixture(scope="module")
def network():
    """With 11 channels, which take more than one vector in a sweep, and its numbers."""
    size = SIZES[0]._replace(channels=(2, 4, 3, 2), triples=4, quadruples=2, units=16)
    basis = stars_of(size, random_model().basis, STARS)
    system = system_of_frames([Frame.of(STRUCTURES["triclinic"])], basis.numbers, basis.cutoff)
    shapes = (3, 3, 11 * POLYNOMIALS), (3, len(basis)), basis.embedding.weights.shape, (3, 16)
    draws = zip([1, 0.1, 0.1, 1], shapes, strict=True)
    numbers = Numbers(*(np.random.default_rng(0).normal(0, *draw) for draw in draws))
    return Network(basis, system), system, numbers


def test_the_frozen_basis_is_the_one_that_was_trained(network):
    network, system, numbers = network
    network.set(numbers._replace(amplitudes=numbers.amplitudes[[0, 0, 0]]))
    energies, forces, _ = network.predict(system)
    lone = bent(numbers.biases) @ numbers.amplitudes[0, -16:]
    model = Model(network.frozen(numbers), numbers.amplitudes[0], lone)
    atoms = evaluated(model, STRUCTURES["triclinic"])
    assert_close(energies, atoms.get_potential_energies(), 1e-4)  # the values are rounded
    assert_close(forces, atoms.get_forces(), 1e-4)


@pytest.mark.parametrize("which", Numbers._fields)
def test_gradients_equal_finite_differences(network, which):
    network, system, numbers = network
    rng, values = np.random.default_rng(1), getattr(numbers, which)
    on_energies, on_forces = rng.normal(size=18), rng.normal(size=(18, 3))

    def loss(step):
        network.set(numbers._replace(**{which: values + step}))
        energies, forces, _ = network.predict(system)
        return on_energies @ energies + np.vdot(on_forces, forces)

    network.set(numbers)
    gradients = network.gradients(system, network.predict(system)[2], on_energies, on_forces)
    for direction in rng.normal(size=(4, *values.shape)):
        expected = (loss(1e-6 * direction) - loss(-1e-6 * direction)) / 2e-6
        assert np.vdot(getattr(gradients, which), direction) == pytest.approx(expected, rel=2e-4)


class Unlike(Calculator):
    """E = Σ_i ρ_i², where each ordered pair of elements adds a bump of its own to ρ."""

    implemented_properties = ("energy", "forces")
    PEAKS = np.random.default_rng(0).uniform(2.2, 3.0, (80, 80))

    def calculate(self, atoms, *_):
        i, j, r, d = neighbor_list("ijdD", atoms, 4.0)
        x = (r - self.PEAKS[atoms.numbers[i], atoms.numbers[j]]) / 0.4
        bumps = 0.1 * np.exp(-(x**2))
        density, forces = np.bincount(i, bumps), np.zeros((len(atoms), 3))
        pulls = (2 * density[i] * bumps * -2 * x / 0.4 / r)[:, None] * d
        np.add.at(forces, i, pulls), np.add.at(forces, j, -pulls)
        self.results = {"energy": density @ density, "forces": forces}


def unlike(count, seed):
    rng, frames = np.random.default_rng(seed), []
    for _ in range(count):
        atoms = bulk("Cu", a=rng.uniform(3.6, 3.9), cubic=True).repeat((2, 2, 1))
        atoms.symbols = rng.choice(SYMBOLS, len(atoms))
        atoms.rattle(0.1, rng=rng)
        (calculator := Unlike()).calculate(atoms)
        frames.append(Frame.of(atoms, **calculator.results))
    return frames


def test_learning_beats_polynomials_where_each_pair_differs(tmp_path, monkeypatch):
    train, test, settings = unlike(100, 0), unlike(20, 1), Settings(max_cost=0.4, repair=False)
    monkeypatch.setattr("mbpot.fit.search.shells.LADDER", (1.45, 1.6, 1.75))
    monkeypatch.setattr("mbpot.fit.search.learned.SIZES", SIZES[:1])
    save_model(fit_model(train, settings), tmp_path / "a.mbsg")
    learned = load_model(tmp_path / "a.mbsg")
    monkeypatch.setattr("mbpot.fit.search.learned.SIZES", ())
    plain = fit_model(train, settings)
    assert learned.basis.learned_bonds and not plain.basis.learned_bonds
    errors = [model_errors(m, test)["all"]["forces"]["mae"] for m in (learned, plain)]
    assert errors[0] < 0.8 * errors[1]
    # What the file reports, and its error bars, hold for new frames.
    reported = learned.record["errors"]["cross-validation"]["all"]["forces"]["mae"]
    assert errors[0] == pytest.approx(reported, rel=0.2)
    misses = [
        abs(atoms.get_forces() - frame.forces) / atoms.calc.get_property("forces_std", atoms)
        for frame in test
        for atoms in [evaluated(learned, frame.to_atoms())]
    ]
    assert 0.75 < np.mean(np.array(misses) < 1.645) < 0.97  # calibrated on only 20 frames
    # Its channels serve other data too.
    again = fit_model(test + unlike(40, 2), replace(settings, max_cost=None), learned)
    assert model_errors(again, train)["all"]["forces"]["mae"] < errors[1]


def test_energies_alone_learn_nothing(monkeypatch):
    monkeypatch.setattr("mbpot.fit.search.shells.LADDER", (1.45, 1.6, 1.75))
    frames = changed(alloys(160), forces=lambda _: None, stress=lambda _: None)
    assert not fit_model(frames, Settings(max_cost=0.35, repair=False)).basis.learned_bonds
