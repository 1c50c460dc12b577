"""Writing over users' files, and running where the machine says no."""

import os
import stat
import subprocess
import sys

import pytest

from mbpot import InputError
from mbpot.cli.app import new_app, run
from mbpot.files import write_atomically


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_followed(tmp_path, exists):
    (store := tmp_path / "store").mkdir()
    if exists:
        (store / "data").write_text("old")
    (link := tmp_path / "link").symlink_to("store/data")
    write_atomically(link, "new")
    assert link.is_symlink()
    assert [(path.name, path.read_text()) for path in store.iterdir()] == [("data", "new")]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_file_keeps_its_mode_and_owner_but_not_its_date(tmp_path, mode):
    (path := tmp_path / ("x" * 250)).write_text("old")
    path.chmod(mode)
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(path, *owner)
    os.utime(path, (0, 0))
    write_atomically(path, "new")
    status = path.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (mode, *owner)
    assert path.read_text() == "new" and status.st_mtime > 0


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_atomically(pipe, "new")
        assert reader.read() == "new" and pipe.is_fifo()


def test_redirected_output_is_appended_to(tmp_path):
    (log := tmp_path / "log").write_text("first ")
    (link := tmp_path / "stdout").symlink_to("/dev/fd/1")
    script = f"from mbpot.files import *; write_atomically(Path({str(link)!r}), 'second')"
    with log.open("a") as stream:
        subprocess.run([sys.executable, "-c", script], stdout=stream, check=True)
    assert log.read_text() == "first second"


def test_what_cannot_be_written_is_named_and_kept(tmp_path, monkeypatch):
    (file := tmp_path / "file").write_text("old")
    (loop := tmp_path / "loop").symlink_to("loop")
    monkeypatch.setattr("os.access", lambda *_: False)  # as for a read-only file, even under root
    for path in (file, file / "below", loop, tmp_path, tmp_path / "no" / "folder"):
        with pytest.raises(InputError, match="cannot write"):
            write_atomically(path, "new")
    assert sorted(tmp_path.iterdir()) == [file, loop] and file.read_text() == "old"


@pytest.mark.parametrize("when", ["at import", "at the first call"])
def test_kernels_run_without_a_cache(tmp_path, when):
    """A file in a folder's place stops root too."""
    (tmp_path / "probe.py").write_text(f"""
import pathlib, shutil
from mbpot.engine.jit import kernel
twice = kernel(lambda x: 2 * x)
if {when != "at import"}:
    shutil.rmtree("cache")
    pathlib.Path("cache").touch()
print(twice(21))
""")
    for name in ("__pycache__", "home", *["cache"] * (when == "at import")):
        (tmp_path / name).touch()
    folders = {"NUMBA_CACHE_DIR": "cache", "HOME": "home", "XDG_CACHE_HOME": "home"}
    done = subprocess.run(
        [sys.executable, "probe.py"],
        cwd=tmp_path,
        env=os.environ | {name: str(tmp_path / folder) for name, folder in folders.items()},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "42\n" and "set NUMBA_CACHE_DIR" in done.stderr, done.stderr


def test_running_out_of_memory_is_one_line():
    app = new_app()
    app.command("grow")(lambda: bytearray(1 << 60))
    with pytest.raises(SystemExit, match="error: out of memory"):
        run(app, [])
