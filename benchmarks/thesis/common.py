"""What the thesis's experiments share."""

from collections.abc import Sequence
from pathlib import Path

from mbpot import Frame, Settings
from mbpot.fit.fitting import prepare
from mbpot.fit.task import Task

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"


def as_in_the_thesis(frames: Sequence[Frame], **changes: object) -> Task:
    """`distances`, a plain sum of squares of total energies and forces, and the L² penalty."""
    settings = {"descriptors": ("distances",), "norm": "l2", "total_energies": True}
    settings |= {"stress_weight": 0, "robust": False, "repair": False, "cost": "functions"}
    return prepare(frames, Settings(**settings | changes))


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )
