"""The shipped potentials, against the DFT that they were fitted to."""

import pytest
from conftest import ROOT

from mbpot import load_model, model_errors
from mbpot.analysis.reference import read_reference
from mbpot.analysis.table import cell_text
from mbpot.analysis.validation import validate
from mbpot.data.identity import data_hash
from mbpot.model.shipped import shipped_potentials

FOLDER = ROOT / "potentials"
NAMES = "W", "Mo", "Si", "Cu", "Li", "NbMoTaW", "InP", "ethanol", "AlCrFeCoNi", "water"
REFERENCED = NAMES[:4]


@pytest.fixture
def tools(shared, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return __import__("dft_constants")


def test_all_are_shipped_and_small():
    assert set(shipped_potentials()) == set(NAMES)
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 15e6


@pytest.mark.parametrize("name", NAMES)
def test_card_belongs_to_the_file(name):
    model, card = load_model(name), (FOLDER / f"{name}.md").read_text(encoding="utf-8")
    assert f"Functions: {len(model.basis)};" in card
    assert cell_text(model.record["errors"]["test"]["all"]["forces"]["mae"]) in card


@pytest.mark.parametrize("name", REFERENCED)
def test_lattice_elasticity_and_phonons(name):
    reference = FOLDER / "reference" / f"{name}.toml"
    validation = validate(name, reference=reference, parts=["elastic", "phonons"])
    values, expected = validation.found.values, validation.reference.values
    assert values["a"] == pytest.approx(expected.pop("a"), rel=0.003)
    assert {key: values[key] for key in expected} == pytest.approx(expected, rel=0.15)
    assert validation.warnings == []  # imaginary phonons are one


def test_lithium_is_elastically_stable():
    values = validate("Li", parts=["elastic"]).found.values
    assert 1 < values["C11"] - values["C12"] < 3  # 2.2 GPa in the data's stresses


@pytest.mark.parametrize("name", NAMES)
def test_file_and_reference_come_from_the_data(name, tools):
    training, test = tools.read_material(name)
    if name in REFERENCED:
        expected = read_reference(tools.reference_file(name)).values
        assert tools.constants(name, training + test) == pytest.approx(expected, rel=1e-3)
    model = load_model(name)
    assert model.record["data"]["sha256"] == data_hash(training)
    recorded, errors = model.record["errors"]["test"]["all"], model_errors(model, test)["all"]
    for label in ("energy", "forces"):
        assert errors[label] == pytest.approx(recorded[label], rel=1e-3)
