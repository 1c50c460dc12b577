"""The readers on files as their authors wrote them, and on the public training sets."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
from data_samples import assert_same

from mbpot.data.options import ReadOptions, flag
from mbpot.data.plausibility import find_implausible
from mbpot.data.read import read_frames
from mbpot.errors import InputError

AMBIGUOUS = {
    "Si_dft_keys.xyz": {"energy_key": "dft_energy"},
    "Ta_fitsnap.xyz": {"stress_unit": "bar", "stress_sign": "compression"},
    "ethanol_md17.xyz": {"energy_unit": "kcal/mol"},
    "ethanol_sgdml.npz": {"energy_unit": "kcal/mol"},
    "rmd17_uracil.npz": {"energy_unit": "kcal/mol"},
    "mlip_train.cfg": {"elements": ("Cu",)},
    "H2O_n2p2_input.data": {"energy_unit": "hartree", "length_unit": "bohr"},
    "deepmd_raw_h2o": {"elements": ("O", "H")},
}


@pytest.fixture
def samples(shared):
    folder = shared / "data" / "wild"
    expected = json.loads((folder / "expected.json").read_text())
    return [
        (folder / name, ReadOptions(**AMBIGUOUS.get(name, {})), values)
        for name, values in expected.items()
    ]


def test_every_sample_gives_its_expected_values(samples):
    for path, options, expected in samples:
        frames = read_frames([path], options)
        first = frames[0]
        assert (len(frames), len(first)) == (expected["frames"], expected["natoms"]), path.name
        force = None if first.forces is None else first.forces[0]
        for value, wanted in [
            (first.energy, expected.get("free_energy", expected["energy"])),
            (force, expected["force"]),
            (first.stress, expected["stress"]),
        ]:
            assert (value is None) == (wanted is None), path.name
            if wanted is not None:
                np.testing.assert_allclose(value, wanted, rtol=1e-6, atol=1e-10, err_msg=path.name)


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_ambiguous_sample_names_the_flags_it_needs(shared, name):
    with pytest.raises(InputError) as error:
        read_frames([shared / "data" / "wild" / name])
    for option in AMBIGUOUS[name]:
        assert flag(option) in str(error.value)


def test_samples_survive_windows_and_gzip(samples, tmp_path):
    for path, options, _ in samples:
        if path.is_dir():
            continue
        content = path.read_bytes()
        if path.suffix not in (".npz", ".db", ".traj"):
            content = b"\xef\xbb\xbf" + content.replace(b"\r", b"").replace(b"\n", b"\r\n")
        copy = tmp_path / f"größe@1 {path.name}.gz"
        copy.write_bytes(gzip.compress(content, 1))
        for a, b in zip(read_frames([path], options), read_frames([copy], options), strict=True):
            assert_same(a, b)


def test_stale_energies_are_refused(shared):
    with pytest.raises(InputError, match="all have the energy"):
        read_frames([shared / "data/wild/Si_dft_keys.xyz"], ReadOptions(energy_key="energy"))


def test_the_options_of_one_file_leave_vasp_output_alone(shared):
    path = shared / "data/wild/OUTCAR_h2o_md"
    options = ReadOptions(energy_unit="hartree", stress_sign="compression")
    assert_same(read_frames([path], options)[0], read_frames([path])[0])


def test_public_sets_raise_no_false_alarm(shared):
    paths = [p for p in sorted(shared.glob("data/*/*.extxyz.gz")) if "md17" not in p.parent.name]
    for path in [*paths, shared / "data/rmd17/aspirin-train.extxyz.gz"]:
        assert read_frames([path])


@pytest.mark.parametrize("name", ["Mo", "Si"])
def test_flipped_dft_stresses_are_noticed(shared, name):
    frames = read_frames([shared / f"data/mlearn/{name}-train.extxyz.gz"])
    (problem,) = find_implausible([replace(frame, stress=-frame.stress) for frame in frames])
    assert "--stress-sign" in problem
