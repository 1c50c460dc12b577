"""Output of real runs that readers often get wrong, each with its right values."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from mbpot.data.convert import convert
from mbpot.data.read import read_frames
from mbpot.errors import InputError

CASES = Path(__file__).parents[3] / "shared" / "data" / "cases"
NAMES = sorted(file.parent.name for file in CASES.glob("*/expected.json"))


@pytest.mark.parametrize("name", NAMES or ["none"])
def test_a_case_gives_its_values_or_names_the_cause(shared, name, tmp_path):
    folder = shared / "data" / "cases" / name
    expected, lines = json.loads((folder / "expected.json").read_text()), []
    try:
        convert([folder / expected["path"]], tmp_path / "out.extxyz", say=lines.append)
    except InputError as error:
        assert expected["may_refuse"], error
        causes = re.findall("`(.*?)`", expected["why"].partition("a refusal must name")[2])
        assert any(cause in str(error).replace(str(folder), "") for cause in causes)
        return
    assert not any("warning:" in line or "passed over" in line for line in lines)
    frames = read_frames([tmp_path / "out.extxyz"])
    for frame, energy in zip(frames, expected["energies"], strict=False):
        assert frame.energy == (energy and pytest.approx(energy, rel=1e-7))
    assert len(frames) == expected["frames"]
    last, cell = frames[-1], expected["last_cell"]
    force = None if last.forces is None else last.forces[0].tolist()
    assert force == pytest.approx(expected["last_force"], abs=1e-4)
    assert all(frame.pbc.tolist() == [cell is not None] * 3 for frame in frames)
    shift = last.positions[0] - expected["last_position"]
    if cell is not None:
        np.testing.assert_allclose(last.cell, cell, atol=1e-4)
        shift -= np.round(shift @ np.linalg.inv(cell)) @ cell
    np.testing.assert_allclose(shift, 0, atol=1e-4)
