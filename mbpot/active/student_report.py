"""How well a distilled model follows its teacher, and under which conditions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ase.units import GPa

from mbpot.active.exploring import Exploration
from mbpot.analysis.errors import compare
from mbpot.analysis.page import Section, write_page
from mbpot.analysis.summary import summary
from mbpot.analysis.table import Table
from mbpot.data.frame import Frame
from mbpot.model.model import Model
from mbpot.scoring.counts import members_of_groups
from mbpot.scoring.residuals import ALL

CAVEAT = (
    "The model is no better than its teacher, {}: it has all of the teacher's errors against DFT, "
    "and these on top. Check what matters to you with DFT."
)


def assessed(
    model: Model, teacher: str, tried: Exploration, labels: Sequence[Frame], fresh: Sequence[Frame]
) -> Model:
    """The model, with its errors on the `fresh` frames and its conditions in its record."""
    errors = compare(model, fresh).errors
    for group, members in (members_of_groups(fresh) | {ALL: np.arange(len(fresh))}).items():
        forces = np.concatenate([np.asarray(fresh[k].forces) for k in members.tolist()])
        errors[group]["forces"]["rms"] = round(1e3 * float(np.sqrt(np.mean(forces**2))), 3)
    conditions = {}
    for group, members in members_of_groups(labels).items():
        frames = [labels[k] for k in members.tolist()]
        stages = [stage for run in tried.runs if run.group == group for stage in run.schedule]
        # A slab's volume and pressure are mostly those of its vacuum.
        cells = [f for f in frames if f.pbc.all() and group not in ("surfaces", "relaxed")]
        pressures = [-f.stress[:3].mean() / GPa for f in cells if f.stress is not None]
        conditions[group] = {
            "frames": len(frames),
            "atoms": sum(map(len, frames)),
            "temperature": _span([stage.temperature for stage in stages], 0),
            "pressure": _span(pressures, 1),
            "volume": _span([frame.volume / len(frame) for frame in cells], 2),
        }
    distilled = {"teacher": teacher, "errors": errors, "conditions": conditions}
    return replace(model, record={**model.record, "distilled": distilled})


def _span(values: Sequence[Any], digits: int) -> list[float]:
    return [round(float(end(values)), digits) for end in (np.min, np.max)] if values else []


def student_tables(model: Model) -> tuple[Table, Table, str]:
    """The conditions, the errors, and the warning that goes with them."""
    distilled = model.record["distilled"]
    conditions = [
        [group, own["frames"], own["atoms"]]
        + [
            " to ".join(f"{end:zg}" for end in own[name]) or "-"
            for name in ("temperature", "pressure", "volume")
        ]
        for group, own in distilled["conditions"].items()
    ]
    errors = [
        [
            *(group, own["frames"], own["energy"]["rmse"], round(forces["rmse"])),
            *(round(forces["rms"]), f"{forces['rmse'] / (forces['rms'] or np.inf):.1%}"),
            own.get("stress", {}).get("rmse", "-"),
        ]
        for group, own in distilled["errors"].items()
        for forces in [own["forces"]]
    ]
    return (
        Table(
            "Conditions covered (pressures without the kinetic part)",
            ["group", "frames", "atoms", "K", "GPa", "Å³/atom"],
            conditions,
        ),
        Table(
            "Errors against the teacher on fresh dynamics (E in meV/atom, F in meV/Å, S in GPa)",
            ["group", "frames", "E RMSE", "F RMSE", "RMS F", "F RMSE / RMS F", "S RMSE"],
            errors,
        ),
        CAVEAT.format(distilled["teacher"]),
    )


def write_student_report(model: Model, output: Path) -> Path:
    conditions, errors, caveat = student_tables(model)
    sections = [
        Section("Errors", caveat, [errors]),
        Section("Conditions", "Outside these, watch the extrapolation grade.", [conditions]),
        Section("Model", tables=[Table("", ["", ""], list(summary(model).items()))]),
    ]
    numbers = {"model": output.name, "caveat": caveat, **model.record["distilled"]}
    path = output.with_suffix(".report.html")
    return write_page(path, f"Distilled: {output.name}", sections, numbers)
