"""Files as people save them, damaged files, folders, and writing."""

import bz2
import gzip
import lzma
import re
import sqlite3
from itertools import islice

import ase.io
import numpy as np
import pytest
from data_samples import WATER, assert_same, copper, saved
from hypothesis import given
from hypothesis import strategies as st

from mbpot.data.convert import convert, frame_from_atoms, write_frames
from mbpot.data.frame import Frame
from mbpot.data.identity import data_hash
from mbpot.data.options import ReadOptions
from mbpot.data.read import iter_frames, read_frames
from mbpot.errors import InputError

SAVED_AS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last line end": str.rstrip,
    "tabs": lambda text: text.replace(" ", "\t"),
    "spaces around =": lambda text: text.replace("=", " = "),
    "lower case": str.lower,
    "fortran": lambda text: text.replace("0.96", "9.6D-01").replace("-14.25", "-1.425d+1"),
    "single quotes": lambda text: text.replace('"', "'"),
    "empty value": lambda text: text.replace("energy=", "note= energy="),
    "lists": lambda text: text.replace('"9 0 0 0 8 0 1 0 7"', "[[9, 0, 0], [0, 8, 0], [1, 0, 7]]"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, way):
    clean = read_frames([saved(tmp_path, WATER * 2)])
    other = read_frames([saved(tmp_path, SAVED_AS[way](WATER * 2), "données [1].txt")])
    assert data_hash(other) == data_hash(clean)
    assert other[1].group == "eau_liquide_é"
    assert other[1].cell[2].tolist() == [1, 0, 7]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(tmp_path, suffix, module):
    path = tmp_path / f"ice.xyz.{suffix}"
    content = module.compress(WATER.replace("config_type", "config_weight=2.5 name").encode())
    path.write_bytes(content)
    (frame,) = read_frames([path])
    assert (frame.group, frame.weight, frame.energy) == ("ice", 2.5, -14.25)
    path.write_bytes(content[:-20])
    with pytest.raises(InputError, match=r"ice\.xyz"):
        read_frames([path])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3\n", "4\n", "ends after 3 of 4 atoms"),
        ("3\n", "99999999999\n", "a frame holds from 1 to"),
        ("3\n", "three\n", "expected the number of atoms"),
        ("-14.25", "nan", "'energy' is not finite"),
        ("-14.25", "-14,25", "'energy' holds 2 numbers"),
        ("-14.25", "-1e200", "'energy' exceeds"),
        ("-14.25", "-14.25 energy=-3", "given twice"),
        ("0.96", "0,96", "is not a number"),
        ("0.96", "1e30", "a coordinate exceeds"),
        ("0.96", "0.0", "atoms 1 and 2 are in the same place"),
        ("0.125\nH", "inf\nH", "'forces' is not finite"),
        ("0.125\nH", "\nH", "atom 2 of 3 has 6 columns, not 7"),
        ("O 0.0", "Qq 0.0", "'Qq' is not a chemical element"),
        ("O 0.0", "1 0.0", "'1' is not a chemical element"),
        ("1 0 7", "9 8 0", "degenerate"),
        ("1 0 7", "0 0 0.01", "too small"),
        ('Lattice="9 0 0 0 8 0 1 0 7"', "", "cell is missing"),
        (" 0.006", "", "'stress' holds 5 numbers"),
        ('"T T T"', '"T T T', "not closed"),
        ("T T T", "yes", "pbc is"),
        ("pos:R:3", "pos:R", "Properties"),
        ("pbc", "weight=-1 pbc", "the weight is -1"),
    ],
)
def test_a_malformed_frame_is_named(tmp_path, old, new, message):
    path = saved(tmp_path, WATER + WATER.replace(old, new, 1))
    with pytest.raises(InputError, match=r"data\.xyz, frame 2: .*" + re.escape(message)):
        read_frames([path])


@given(st.integers(0, len(WATER)), st.integers(0, 9), st.text(max_size=4))
def test_any_damage_gives_frames_or_an_input_error(tmp_path_factory, start, length, text):
    path = saved(tmp_path_factory.mktemp("damage"), WATER[:start] + text + WATER[start + length :])
    try:
        frames = read_frames([path])
    except InputError as error:
        assert "data.xyz" in str(error)
    else:
        assert all(np.isfinite(frame.positions).all() for frame in frames)


def test_frames_come_before_the_rest_is_read(tmp_path):
    frames = iter_frames([saved(tmp_path, WATER * 2 + "damage")])
    assert len(list(islice(frames, 2))) == 2
    with pytest.raises(InputError, match="frame 3"):
        next(frames)


def test_folders_and_globs(tmp_path):
    for name in ("b/2.xyz", "a/1.extxyz", ".hidden/3.xyz"):
        saved(tmp_path, WATER, name)
    saved(tmp_path, "# Notes\n", "README.md")
    saved(tmp_path, "job 12 done\n", "a/slurm.out")
    ase.io.write(tmp_path / "a" / "POSCAR", copper(0))
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    lines = []
    frames = read_frames([tmp_path, tmp_path / "b/2.xyz"], say=lines.append)
    sources = [f"{tmp_path}/a/1.extxyz, frame 1", f"{tmp_path}/b/2.xyz, frame 1"]
    assert [frame.source for frame in frames] == sources
    assert all(name in lines[1] for name in ("README.md", "slurm.out", "POSCAR"))
    assert [frame.source for frame in read_frames([f"{tmp_path}/*/*xyz"])] == sources
    assert len(read_frames([tmp_path], labelled=False)) == 3


def test_what_is_not_data_is_refused(tmp_path):
    (tmp_path / "folder").mkdir()
    for path, message in [
        (tmp_path / "missing*", "no such file"),
        (tmp_path / "folder", "no labelled frames"),
        (saved(tmp_path, " \n", "empty.xyz"), "is empty"),
        (saved(tmp_path, "hello", "notes.txt"), "unknown format"),
        (saved(tmp_path, "hello", "OUTCAR"), "holds no finished step"),
    ]:
        with pytest.raises(InputError, match=message):
            read_frames([path])


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", z=[1], R=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="pickle"):
        read_frames([tmp_path / "a.npz"])


def test_a_skewed_cell_in_an_archive_must_be_in_rows(tmp_path):
    cell, path = [[3, 0, 0], [1, 3, 0], [0, 0, 3]], tmp_path / "w.npz"
    options, atom = ReadOptions(energy_unit="eV"), {"z": [74], "R": [[[0, 0, 0]]], "E": [[-9.0]]}
    np.savez(path, cell=cell, **atom)
    assert read_frames([path], options)[0].cell.tolist() == cell
    np.savez(path, lattice=cell, **atom)
    with pytest.raises(InputError, match="rows or columns"):
        read_frames([path], options)


def test_a_foreign_database_is_left_untouched(tmp_path):
    connection = sqlite3.connect(tmp_path / "other.db")
    connection.execute("create table notes (text)")
    connection.close()
    before = (tmp_path / "other.db").read_bytes()
    with pytest.raises(InputError, match="no frames"):
        read_frames([tmp_path / "other.db"])
    assert (tmp_path / "other.db").read_bytes() == before


DUMP = """\
ITEM: TIMESTEP
0
ITEM: NUMBER OF ATOMS
2
ITEM: BOX BOUNDS pp pp ff
0 5
0 6
0 7
ITEM: ATOMS id type x y z fx fy fz
2 1 1 1 1 0.5 0 0
1 2 3 1 1 -0.5 0 0
"""


def test_lammps_types_need_their_elements(tmp_path):
    dump, options = saved(tmp_path, DUMP * 2, "md.dump"), ReadOptions(elements=("In", "P"))
    frames = read_frames([dump], options, labelled=False)
    assert [frame.numbers.tolist() for frame in frames] == [[15, 49]] * 2
    assert (frames[0].pbc.tolist(), frames[0].forces) == ([True, True, False], None)
    assert read_frames([dump], options)[0].energy is None
    data = tmp_path / "start.data"
    ase.io.write(data, frames[0].to_atoms(), format="lammps-data", specorder=["In", "P"])
    assert read_frames([data], options, labelled=False)[0].numbers.tolist() == [15, 49]
    for path in (dump, data):
        with pytest.raises(InputError, match="--elements"):
            read_frames([path], labelled=False)
    with pytest.raises(InputError, match="frame 2: the frame ends after 1 of 2"):
        read_frames([saved(tmp_path, DUMP + DUMP[:-19], "cut.dump")], options, labelled=False)


def test_deepmd_frames_may_each_have_their_own_types(tmp_path):
    saved(tmp_path, "0\n0\n", "type.raw")
    saved(tmp_path, "H\nF\n", "type_map.raw")
    saved(tmp_path, "", "nopbc")
    (tmp_path / "set.000").mkdir()
    arrays = {"coord": [[0, 0, 0, 0, 0, 1.0]] * 2, "energy": [-1.0, -2.0]}
    for name, array in (arrays | {"real_atom_types": [[0, 1], [1, 1]]}).items():
        np.save(tmp_path / "set.000" / name, array)
    frames = read_frames([tmp_path])
    assert [(f.numbers.tolist(), f.energy) for f in frames] == [([1, 9], -1), ([9, 9], -2)]
    assert not frames[0].pbc.any()


@st.composite
def random_frames(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    atoms, pbc = draw(st.integers(1, 5)), np.array(draw(st.tuples(*[st.booleans()] * 3)))
    has_forces, has_stress = draw(st.booleans()), draw(st.booleans()) and pbc.all()
    return Frame(
        rng.integers(1, 119, atoms),
        rng.normal(size=(atoms, 3)) * 3,
        (5 * np.eye(3) + rng.uniform(-1, 1, (3, 3))) * pbc[:, None],
        pbc,
        draw(st.floats(-1e6, 1e6)),
        rng.normal(size=(atoms, 3)) if has_forces else None,
        rng.normal(size=6) if has_stress else None,
        draw(st.from_regex(r"""[aT0é"'\\=\[{]+( [b=]+)?""", fullmatch=True)),
        draw(st.floats(0, 100)),
    )


@given(st.lists(random_frames(), min_size=1, max_size=3))
def test_written_frames_read_back_exactly_here_and_in_ase(tmp_path_factory, frames):
    path = tmp_path_factory.mktemp("write") / "out.extxyz"
    write_frames(frames, path)
    back = list(iter_frames([path]))
    assert data_hash(back) == data_hash(frames)
    assert [frame.group for frame in back] == [frame.group for frame in frames]
    for atoms, frame in zip(ase.io.read(path, ":"), frames, strict=True):
        assert_same(frame_from_atoms(atoms), frame, tolerance=0)


def test_inputs_are_never_overwritten(tmp_path):
    path = saved(tmp_path, WATER)
    (tmp_path / "link.xyz").symlink_to(path)
    for write in (
        lambda: convert([tmp_path], path),
        lambda: convert([path], tmp_path / "link.xyz"),
        lambda: write_frames(read_frames([path]), path),
    ):
        with pytest.raises(InputError, match="one of the inputs"):
            write()
    assert path.read_bytes() == WATER.encode()


def test_a_failed_conversion_keeps_the_old_output(tmp_path):
    output = saved(tmp_path, "old", "out.xyz")
    with pytest.raises(InputError, match="frame 2"):
        convert([saved(tmp_path, WATER + WATER[:-9])], output)
    assert output.read_text() == "old"
    (frame,) = convert([saved(tmp_path, WATER)], output)
    assert_same(read_frames([output])[0], frame)
