"""What all models of one fit share, and what their files record of it."""

from dataclasses import replace
from importlib import metadata
from typing import NamedTuple

import numpy as np

from mbpot.fit.extend.extension import Extension
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.survey import Survey
from mbpot.fit.progress import Progress
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.front import Candidate
from mbpot.fit.settings import as_values
from mbpot.fit.solve.posterior import condition
from mbpot.fit.solve.ridge import Solution
from mbpot.fit.stability.stabilise import Stabilised
from mbpot.fit.stability.synthetic import Synthetic
from mbpot.fit.stability.verdict import complaint, verdict_on
from mbpot.model.model import Model
from mbpot.scoring.baseline import describe


class Task(NamedTuple):
    problem: Problem
    survey: Survey
    catalogue: Catalogue
    synthetic: Synthetic | None
    data_hash: str
    progress: Progress
    extension: Extension | None = None


def recorded(
    model: Model, task: Task, candidate: Candidate, plain: Solution, stable: Stabilised | None
) -> Model:
    """The model with an account of how it was fitted."""
    problem, settings, shortest = task.problem, task.problem.settings, task.survey.shortest
    if settings.penalty not in (None, plain.penalty):
        task.progress.say(f"warning: rounding errors need a penalty of {plain.penalty:.1e}")
    pairs = {name: pair for name, pair in task.survey.pairs().items() if pair[0] <= pair[1]}
    sizes = {"frames": len(problem.frames), "atoms": problem.atom_count}
    record = {
        "mbpot": metadata.version("mbpot"),
        "settings": as_values(settings),
        "data": {"sha256": task.data_hash} | sizes,
        "shortest": {
            k: shortest[p] if np.isfinite(shortest[p]) else None for k, p in pairs.items()
        },
        "isolated": np.compress(problem.is_fixed, model.basis.symbols).tolist(),
        "weights": dict(zip(("energy", "forces", "stress"), problem.balance, strict=True)),
        "penalty": plain.penalty,
        "condition": condition(plain.factors[0], len(problem.numbers)),
        "contrast_penalty": problem.contrast_penalty,
        "cost": candidate.cost or task.catalogue.costs.cost(candidate.basis.functions),
    }
    if stable:
        record["stability"] = verdict_on(stable.synthetic.terrain, stable.hunts)
        record["stability"] |= {"pressure": stable.synthetic.pressure}
        if teacher := stable.synthetic.teacher:
            record["stability"] |= {"teacher": type(teacher.calculator).__name__}
    if task.extension:
        record |= task.extension.recorded(record)
    if message := complaint(record):
        task.progress.warn(message)
    return replace(model, baseline=describe(settings.baseline), record=record | {**model.record})
