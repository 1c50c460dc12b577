"""Selection against brute-force determinants, and on awkward pools."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from hypothesis import given
from hypothesis import strategies as st
from specimens import random_model

from mbpot import Frame, InputError, Selection, Settings, read_frames, select, select_frames
from mbpot.active import selection
from mbpot.active.candidates import Describer
from mbpot.active.information import CALM, FAINT, Information, Tempering, greedy, lower_covariance
from mbpot.active.maxvol import KNOWN, ActiveSet
from mbpot.active.starter import representatives, starter_basis
from mbpot.cli.main import main
from mbpot.data.convert import write_frames
from mbpot.engine.design import Design
from mbpot.model.shipped import model_path
from mbpot.plugin.build import program

CRITERIA = ("information", "maxvol", "covariance")
seeds = st.integers(0, 10_000)


def ln_det(blocks, penalties):
    return np.linalg.slogdet(sum((b.T @ b for b in blocks), np.diag(penalties)))[1]


def random_blocks(rng, count, columns):
    return [rng.normal(size=(rng.integers(1, 4), columns)) * rng.lognormal() for _ in range(count)]


def rattled(count, size, seed=0, symbols="Si2"):
    rng, frames = np.random.default_rng(seed), []
    for k in range(count):
        atoms = bulk("Si", a=rng.uniform(5.4, 5.5))
        atoms.symbols = symbols
        atoms.rattle(size, rng=rng)
        frames.append(Frame.of(atoms, source=f"{symbols} {size} {k}"))
    return frames


def sources(picks):
    return [pick.frame.source for pick in picks]


@pytest.fixture(scope="module")
def basis(silicon):
    return starter_basis(silicon, 30, Settings())


@given(seeds, st.integers(1, 30))
def test_greedy_takes_the_largest_determinant_per_cost(seed, columns):
    rng = np.random.default_rng(seed)
    blocks, costs = random_blocks(rng, 15, columns), rng.uniform(1, 3, 15)
    penalties, taken = 10 ** rng.uniform(-6, 0, columns), []
    for found, gain in greedy(Information(np.diag(penalties)), blocks, costs, lambda k: k != 3):
        before = [blocks[k] for k in taken]
        gains = np.array([ln_det([*before, b], penalties) for b in blocks])
        gains -= ln_det(before, penalties)
        gains[[3, *taken]] = -np.inf
        assert found == (gains / costs).argmax() and gain == pytest.approx(gains[found], abs=1e-5)
        taken.append(found)
    assert len(taken) == 14


@given(seeds, st.integers(1, 12), st.integers(1, 60))
def test_maxvol_leaves_no_exchange_that_gains(seed, columns, count):
    """Also with fewer rows than columns, copies, and a column that only one row has."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, columns))[rng.integers(count, size=count)]
    rows[1:, 0] = 0
    active = ActiveSet(np.full(columns, 1e-10), 0.05)
    active.absorb(rows, np.arange(count))
    owners = active.owners[active.owners != KNOWN]
    assert 0 in owners and len(owners) == np.linalg.matrix_rank(rows)
    assert np.array_equal(active.matrix[active.owners != KNOWN], rows[owners])
    for place in range(columns):
        exchanged = np.repeat(active.matrix[None], count, axis=0)
        exchanged[:, place] = rows
        assert abs(np.linalg.det(exchanged) / np.linalg.det(active.matrix)).max() < 1.0501


@given(seeds)
def test_exchanges_lower_the_determinant_of_the_covariance(seed):
    rng = np.random.default_rng(seed)
    blocks, penalties = random_blocks(rng, 40, 4), np.full(4, 1e-4)

    def covariance(chosen):
        a = np.vstack([*(blocks[k] for k in chosen), np.diag(np.sqrt(FAINT * penalties))])
        g = np.linalg.solve(a.T @ a + np.diag((1 - FAINT) * penalties), a.T)
        return np.linalg.slogdet(g @ g.T)[1]

    with patch("mbpot.active.information.SWEEPS", 99):
        picks = lower_covariance(0, penalties, blocks, np.ones(40), range(6), lambda k: k != 9)
    *others, last = picks
    assert len(picks) == 6 and covariance(picks) < covariance(range(6)) and 9 not in picks
    assert picks[last] == pytest.approx(covariance(others) - covariance(picks), abs=1e-6)
    rivals = set(range(40)) - {9, *others}
    assert last == min(rivals, key=lambda k: covariance([*others, k]))


def test_candidates_carry_the_information_of_their_design_rows(basis, silicon):
    frames = [silicon[0], silicon[-1], replace(silicon[1], forces=None)]
    for frame, candidate in zip(frames, Describer(basis, 9.0, True)(frames), strict=True):
        rows = Design(basis).rows([frame])[:-1, :-6].T
        rows = np.column_stack([np.zeros(len(rows)), rows])
        rows[-1] = 3 * np.append(1, rows[-1, 1:] / len(frame))
        rows = rows[-1:] if frame.forces is None else rows
        assert len(candidate.rows) <= 31
        assert candidate.rows.T @ candidate.rows == pytest.approx(rows.T @ rows, rel=1e-9, abs=1e-6)


@pytest.mark.parametrize("forces", [True, False])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_copies_and_labelled_frames_are_never_picked(basis, criterion, forces):
    frames = rattled(4, 0.2)
    moved = [replace(f, positions=np.round(f.positions[::-1] + 0.37, 8)) for f in frames]
    known = [replace(frames[0], energy=0.0, forces=np.zeros((2, 3)))]
    wish = Selection(10, criterion=criterion, forces=forces)
    picks = select_frames(frames * 3 + moved, basis, wish, known)
    assert sorted(sources(picks)) == [frame.source for frame in frames[1:]]


@pytest.mark.parametrize("criterion", CRITERIA[:2])
def test_a_rare_element_is_found_at_the_end_of_a_stream(monkeypatch, criterion):
    monkeypatch.setattr(selection, "SHORTLIST_ROWS", 100)
    pool = rattled(400, 0.1) + rattled(1, 0.1, symbols="SiGe")
    basis = starter_basis(representatives(pool), 60, Settings())
    assert "SiGe 0.1 0" in sources(select_frames(iter(pool), basis, Selection(5, None, criterion)))


def test_a_shortlist_loses_little(basis, monkeypatch):
    pool, wish = rattled(300, 0.05) + rattled(300, 0.2, seed=1), Selection(20, tempered=False)
    whole = sum(pick.gain for pick in select_frames(pool, basis, wish))
    monkeypatch.setattr(selection, "SHORTLIST_ROWS", 350)
    assert sum(p.gain for p in select_frames(iter(pool), basis, wish)) > 0.97 * whole
    assert len(select_frames(iter(pool), basis, Selection(200))) == 200  # more than it holds


def test_what_is_labelled_steers_the_choice(basis, silicon):
    hot, liquid = ([f for f in silicon if f.group == g] for g in ("hot", "liquid"))
    for known, expected in ((hot[::2], "liquid"), (liquid[::2], "strained")):
        picks = select_frames(silicon, basis, Selection(1, per_atom=expected != "liquid"), known)
        assert picks[0].frame.group == expected and picks[0].frame.energy is None


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_budget_of_atoms_holds(basis, silicon, criterion):
    picks = select_frames(silicon, basis, Selection(atoms=61, criterion=criterion, per_atom=False))
    assert 30 < sum(len(pick.frame) for pick in picks) <= 61


@given(seeds)
def test_tempering_follows_the_hat_matrix(seed):
    blocks = random_blocks(np.random.default_rng(seed), 30, 5)
    rows = np.vstack(blocks)
    hat = np.diag(rows @ np.linalg.pinv(rows))
    temper = Tempering(rows.T @ rows, len(rows), np.full(5, 1e-12))
    weight = 1 / (CALM + hat[: len(blocks[0])].mean() / hat.mean())
    assert temper(blocks[0], len(blocks[0])) == pytest.approx(blocks[0] * np.sqrt(weight))


def test_crushed_frames_are_passed_over(basis):
    pool, said = rattled(3, 0.1), []
    pool[0].positions[1] = pool[0].positions[0] + 0.4
    assert len(select_frames(pool, basis, Selection(3), say=said.append)) == 2
    assert "1 frame" in said[0]


def test_the_command_picks_from_a_lammps_dump(tmp_path):
    frames = rattled(6, 0.1)
    box = "ITEM: BOX BOUNDS pp pp pp\n" + "0 3.9\n" * 3
    text = "".join(
        f"ITEM: TIMESTEP\n{k}\nITEM: NUMBER OF ATOMS\n2\n{box}ITEM: ATOMS id type x y z\n"
        + "".join(f"{i} {i} {x} {y} {z}\n" for i, (x, y, z) in enumerate(f.positions, 1))
        for k, f in enumerate(frames)
    )
    (tmp_path / "[md].dump").write_text(text)
    command = [program("mbpot"), "select", "[md].dump", "-n", "2", "-o", "out.xyz"]
    done = subprocess.run([*command, "--elements", "Si,C"], cwd=tmp_path, capture_output=True)
    assert b"[md].dump, frame" in done.stdout, done.stderr
    picked = ase.io.read(tmp_path / "out.xyz", ":")
    assert [str(atoms.symbols) for atoms in picked] == ["SiC", "SiC"]
    assert all(any(np.allclose(a.positions, f.positions) for f in frames) for a in picked)


def test_bad_requests_are_refused_and_lose_nothing(silicon, tmp_path):
    pool, labelled, output = (tmp_path / f"{name}.xyz" for name in ("pool", "old", "new"))
    write_frames(silicon[:3], pool)
    write_frames(silicon[:5], labelled)
    for wish in ({}, {"count": 0}, {"count": 1, "criterion": "x"}, {"count": 1, "gamma": np.nan}):
        with pytest.raises(InputError):
            Selection(**wish)
    with pytest.raises(InputError, match="one of the inputs"):
        select([pool], labelled, Selection(1), [labelled])
    with pytest.raises(InputError, match="no frame of the pool is new"):
        select([pool], output, Selection(1), [labelled])
    with pytest.raises(InputError, match="unknown element Cu"):
        select_frames([Frame.of(bulk("Cu"))], random_model(), Selection(1))
    assert len(read_frames([labelled])) == 5 and not output.exists()


@pytest.mark.parametrize("output", ["model.mbsg", "settings.toml", "pool.xyz", "link", "hard"])
def test_the_output_is_never_an_input(silicon, tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    write_frames(silicon[:3], "pool.xyz")
    shutil.copy(model_path("Si"), "model.mbsg")
    Path("settings.toml").write_text("# nothing to set\n")
    Path("link").symlink_to("model.mbsg")
    Path("hard").hardlink_to("pool.xyz")
    before = Path(output).read_bytes()
    command = f"mbpot select pool.xyz -n 1 --model model.mbsg --config settings.toml -o {output}"
    monkeypatch.setattr("sys.argv", command.split())
    with pytest.raises(SystemExit, match="one of the inputs"):
        main()
    assert Path(output).read_bytes() == before
