"""Each command and each quick function of the API, on a small and a large input, on one core."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rows import Row
from timing import SHARED

import mbpot
from mbpot.data.convert import write_frames
from mbpot.plugin.build import program

MODELS = "Cu", "NbMoTaW"


def _command(*words: object) -> str:
    """CPU-seconds, from the start of Python."""
    before, command = resource.getrusage(resource.RUSAGE_CHILDREN), map(str, words)
    one_core = os.environ | {"OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:  # for what `validate` asks to have labelled
        subprocess.run(
            [program("mbpot"), *command], cwd=folder, env=one_core, check=True, capture_output=True
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{sum(after[:2]) - sum(before[:2]):.1f} s"


def _function(work: partial) -> str:
    start = time.process_time()
    work()
    return f"{time.process_time() - start:.2f} s"


def commands() -> Iterator[Row]:
    frames = mbpot.read_frames([SHARED / "data" / "w14" / "W14.extxyz.gz"])
    sets = frames[::100], frames
    with tempfile.TemporaryDirectory() as folder:
        paths, out = [Path(folder, f"{size}.extxyz") for size in ("small", "large")], Path(folder)
        for subset, path in zip(sets, paths, strict=True):
            write_frames(subset, path)
        of_data = {
            "inspect": lambda path: ["inspect", path],
            "convert": lambda path: ["convert", path, "-o", out / f"new-{path.name}"],
            "test": lambda path: ["test", "W", path],
            "select": lambda path: ["select", path, "-n", 20, "-o", out / f"few-{path.name}"],
        }
        for name, words in of_data.items():
            yield Row(f"`mbpot {name}`", "data", *(_command(*words(path)) for path in paths))
        yield Row("`mbpot info`", "model", *(_command("info", model) for model in MODELS))
        runs = (
            _command("validate", m, "--crystal", c)
            for m, c in zip(MODELS, ("fcc", "bcc"), strict=True)
        )
        yield Row("`mbpot validate`", "model", *runs)
        models, tungsten = [mbpot.load_model(name) for name in MODELS], mbpot.load_model("W")
        mbpot.model_errors(tungsten, frames[:1])  # loads the kernels
        calls = [
            ("data", mbpot.read_frames, [([path],) for path in paths]),
            ("data", mbpot.model_errors, [(tungsten, subset) for subset in sets]),
            ("model", mbpot.load_model, [(name,) for name in MODELS]),
            ("model", mbpot.save_model, [(model, out / "a.mbsg") for model in models]),
        ]
        for kind, function, cases in calls:
            times = (_function(partial(function, *case)) for case in cases)
            yield Row(f"`{function.__name__}`", kind, *times)
