"""Training, and the selection of frames. Each runs in a process of its own."""

import gzip
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rows import Row, fresh_python, seconds
from timing import SHARED

from mbpot import read_frames
from mbpot.data.convert import write_frames
from mbpot.plugin.driver import run_lammps

PEERS, DATA = SHARED / "peers", SHARED / "data"
ONE_CORE = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RIVALS = (
    ("Mo", "eapod-l"),
    ("Mo", "eapod-xl"),
    ("Si", "eapod-xl"),
    ("Mo", "ace-sm"),
    ("Mo", "ace-l"),
    ("Si", "ace-m"),
    ("Cu", "ace-m"),
)
# The peers' loss and cutoff. The time covers reading, cross-validation and the uncertainty tables.
FIXED_FIT = """
import time
from mbpot import Settings, fit_model, read_frames
from mbpot.active.starter import starter_basis
loss = dict(energy_weight=1e4, stress_weight=0, robust=False, repair=False)
settings = Settings(cutoffs=({cutoff},), **loss)
basis = starter_basis(read_frames([{path!r}]), {size}, settings)
for _ in range(2):
    start = time.perf_counter()
    fit_model(read_frames([{path!r}]), settings, basis)
print(time.perf_counter() - start)
"""
TRAINING = "from mbpot import *; train([{path!r}], {output!r}, settings=Settings({options}))"


def fitpod(element: str, name: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for part in (element, f"{element}-train"):
            Path(folder, part).mkdir()
        with gzip.open(DATA / "mlearn" / f"{element}-train.extxyz.gz") as stream:
            Path(folder, f"{element}-train", "train.xyz").write_bytes(stream.read())
        files = [
            shutil.copy(PEERS / element / f"{name}_{kind}.pod", folder)
            for kind in ("param", "data")
        ]
        return seconds(lambda: run_lammps(f"units metal\nfitpod {' '.join(files)}\n", folder))


def fits() -> Iterator[Row]:
    peers = {(p["element"], p["name"]): p for p in json.loads((PEERS / "peers.json").read_bytes())}
    for element, name in RIVALS:
        peer, path = peers[element, name], str(DATA / "mlearn" / f"{element}-train.extxyz.gz")
        code = FIXED_FIT.format(path=path, size=peer["n_coefficients"], cutoff=peer["cutoff"])
        own = float(fresh_python(code, **ONE_CORE)[2].split()[0])
        other = (
            f"fitpod {fitpod(element, name):.1f} s"
            if "pod" in name
            else f"ACE {peer['train_seconds']:.1f} s, as recorded"
        )
        yield Row(
            "training",
            f"{element}, {peer['n_coefficients']} given functions",
            f"{own:.2f} s",
            other,
        )


def training() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/model.mbsg"
        for element in ("Mo", "Si"):
            path = str(DATA / "mlearn" / f"{element}-train.extxyz.gz")
            time, memory, _ = fresh_python(TRAINING.format(path=path, output=output, options=""))
            yield Row(
                "training", f"{element}, default, two cores", f"{time:.0f} s, {memory:.1f} GB"
            )
        frames = read_frames([DATA / "w14" / "W14.extxyz.gz"])
        options = "degree=11"
        found = []
        for stride in (10, 1):
            write_frames(frames[::stride], path := f"{folder}/{stride}.extxyz")
            found.append(fresh_python(TRAINING.format(path=path, output=output, options=options)))
        (time, memory, _), (more_time, more_memory, _) = found
        yield Row(
            "training",
            f"W-14, `{options}`, two cores",
            f"{more_time:.0f} s, {more_memory:.2f} GB",
            f"{more_time / time:.1f} and {more_memory / memory:.2f} × a tenth of the frames",
        )
