"""Both readers of the .mbsg format, on good files and on bad ones."""

import contextlib
import re
import zlib
from dataclasses import replace
from pathlib import Path

import brute_force
import numpy as np
import pytest
from ase import Atoms
from specimens import STRUCTURES, assert_close, evaluated, random_model

from mbpot import InputError, load_model, save_model
from mbpot.model.tables import VERSION
from mbpot.plugin.driver import single_point

ATOMS = STRUCTURES["tiny"]


def in_lammps(path, lmp):
    pair = f'pair_style mbsg\npair_coeff * * "{path}" O Si Mo'
    return single_point(ATOMS, ["O", "Si", "Mo"], pair, lmp=lmp).forces


def in_python(path, lmp):
    return evaluated(path, ATOMS).get_forces()


both_engines = pytest.mark.parametrize("forces_from", [in_python, in_lammps])


def signed(lines):
    """A file with a correct checksum, so that the damage gets past it."""
    body = "".join(" ".join(line.split()) + "\n" for line in lines if line.strip())
    return f"{body}end {zlib.crc32(body.encode()):08x}\n".encode()


def test_round_trip_is_exact(tmp_path):
    record = {"settings": {"group_weights": {'a  "b"\n# é': 2.0}}, "cost": 0.1}
    model = replace(random_model(bodies_per_shape=3), record=record, baseline="x  y")
    save_model(model, tmp_path / "a.mbsg")
    loaded = load_model(tmp_path / "a.mbsg")
    assert (loaded.record, loaded.baseline) == (record, "x  y")
    assert loaded.basis.functions == model.basis.functions
    assert (loaded.coefficients == model.coefficients).all()
    save_model(loaded, tmp_path / "b.mbsg")
    assert (tmp_path / "a.mbsg").read_bytes() == (tmp_path / "b.mbsg").read_bytes()


@both_engines
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_file_of_each_version_still_gives_its_forces(version, forces_from, lmp):
    """Never write these files again: they stand for the files that users hold."""
    path = Path(__file__).parent / "released" / f"version{version}.mbsg"
    assert load_model(path).uncertainty is not None
    assert_close(forces_from(path, lmp), np.loadtxt(path.with_suffix(".forces")))


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "a.mbsg").write_text("old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        save_model(random_model(), path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a.mbsg", "old")]


@both_engines
def test_as_editors_and_windows_save_it(specimen, tmp_path, forces_from, lmp):
    text = (
        specimen[1].read_text().replace("\ntable", "\n\n  # a note, é\n\ttable").replace(" ", "  ")
    )
    (path := tmp_path / "modèle à moi.mbsg").write_text(text, encoding="utf-8-sig", newline="\r\n")
    if forces_from is in_lammps:  # its input scripts are ASCII
        path = path.rename(tmp_path / "my model.mbsg")
    assert_close(forces_from(path, lmp), evaluated(specimen[0], ATOMS).get_forces())


@both_engines
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: len(text) // 2], r"truncated: it stops at line \d+"),
        (lambda text: text.replace(b"0.18175", b"0.18176"), r"corrupt or was edited.*line \d+"),
        (lambda text: text.replace(b"mbsg %d\n" % VERSION, b"mbsg 9\n"), "version 9.*upgrade"),
        (lambda text: b"", "not a model file"),
        (lambda text: b"\x1f\x8b\x08\x00\xff" * 50, "not a model file"),
    ],
)
def test_damage_is_named(specimen, tmp_path, forces_from, spoil, message, lmp):
    (path := tmp_path / "bad.mbsg").write_bytes(spoil(specimen[1].read_bytes()))
    with pytest.raises(InputError, match=message):
        forces_from(path, lmp)


@both_engines
def test_missing_and_oversized_files(tmp_path, forces_from, lmp):
    with pytest.raises(InputError, match="cannot read"):
        forces_from(tmp_path / "big.mbsg", lmp)
    with (tmp_path / "big.mbsg").open("wb") as stream:
        stream.truncate(300 << 20)
    with pytest.raises(InputError, match="larger than the 256 MB"):
        forces_from(tmp_path / "big.mbsg", lmp)


def test_plan_indices_are_checked(specimen, tmp_path, lmp):
    lines = specimen[1].read_text().splitlines()[1:-1]
    row = 1 + next(k for k, line in enumerate(lines) if line.startswith("table plan.steps"))
    lines[row] = "1000000 0 0"
    (path := tmp_path / "bad.mbsg").write_bytes(signed(lines))
    with pytest.raises(InputError, match=r"index in row 1 of plan\.steps"):
        in_lammps(path, lmp)


WORDS = ["-1", "0", "1", "2", "9", "17", "99", "0.5", "4096", "2147483647", "-2147483648", "1e30"]
WORDS += ["1e308", "1e999", "nan", "x", "", '""', "{", "[]", "null", "1 1"]


def mutants(text, count, wanted):
    """Files with one fault each, spread evenly over the entries whose names match `wanted`."""
    rng, lines = np.random.default_rng(0), text.splitlines()[1:-1]
    heads = [k for k, line in enumerate(lines) if line.startswith(("table", "value"))]
    spans = zip(heads, [*heads[1:], len(lines)], strict=True)
    spans = [span for span in spans if re.match(wanted, lines[span[0]].split()[1])]
    for n in range(count):
        own, k = list(lines), rng.integers(*spans[n % len(spans)])
        words = own[k].split()
        if (kind := rng.random()) < 0.85:
            words[rng.integers(len(words))] = rng.choice(WORDS)
            own[k] = " ".join(words)
        else:
            own[k : k + 1] = [] if kind < 0.93 else [own[k]] * 2
        yield signed(own)


def test_fuzz_python(tmp_path):
    """A damaged file is refused, or is another model, whose energies the engine must get right."""
    save_model(random_model(per_shape=2, bodies_per_shape=2), path := tmp_path / "m.mbsg")
    cluster = Atoms("OSiMoO", [(0, 0, 0), (1.9, 0, 0), (0.6, 2, 0.2), (0.8, 0.7, 2)])
    intact, ran, changed = evaluated(path, cluster).get_potential_energies(), 0, []
    with np.errstate(all="ignore"):
        for mutant in mutants(path.read_text(), 600, r"(?!plan\.)"):
            path.write_bytes(mutant)
            with contextlib.suppress(InputError):
                model = load_model(path)
                evaluated(model, ATOMS).get_forces()
                energies = evaluated(model, cluster).get_potential_energies()
                ran += 1
                if abs(energies - intact).max() > 1e-9:
                    changed.append((model, energies))
        assert 50 < ran < 550 and len(changed) > 30
        for model, energies in changed[::3]:
            assert_close(energies, brute_force.atom_energies(model, cluster), 1e-8)


def test_fuzz_lammps(tmp_path, lmp):
    save_model(random_model(per_shape=2, bodies_per_shape=2), path := tmp_path / "m.mbsg")
    ran = 0
    for mutant in mutants(path.read_text(), 148, r"plan\.|elements|one_body"):
        path.write_bytes(mutant)
        try:
            assert np.isfinite(in_lammps(path, lmp)).all()
            ran += 1
        except InputError as error:
            # A cutoff that is valid but long may be more than LAMMPS has room for.
            causes = "pair_style mbsg|Neighbor list overflow"
            assert re.search(f"status 1:.*ERROR[^\n]*({causes})", str(error), re.S), error
    assert 10 < ran < 135
