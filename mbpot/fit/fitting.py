"""Frames and settings in, models out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np

from mbpot import ranks
from mbpot.basis.basis import Basis
from mbpot.data.frame import Frame
from mbpot.data.identity import data_hash
from mbpot.engine.threads import serial_blas
from mbpot.errors import InputError
from mbpot.fit.problem.labels import pose
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.survey import survey
from mbpot.fit.progress import Progress
from mbpot.fit.search import search
from mbpot.fit.search.blocks import grow_blocks
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.search.census import Census
from mbpot.fit.search.cost import Costs, FunctionCount, RunTime
from mbpot.fit.search.growth import Candidate
from mbpot.fit.settings import Settings, as_values, settings_from
from mbpot.fit.solve import resources
from mbpot.fit.solve.balance import weigh
from mbpot.fit.solve.contrasts import contrast_penalty
from mbpot.fit.solve.cross_validation import held_out_residuals
from mbpot.fit.solve.penalties import Norm
from mbpot.fit.solve.posterior import with_uncertainty
from mbpot.fit.solve.ridge import ridge_of
from mbpot.fit.stability.ballast import COLD_COST
from mbpot.fit.stability.repair import Repair
from mbpot.model.model import Model
from mbpot.scoring.baseline import describe
from mbpot.scoring.counts import ENERGY, FORCES, STRESS

DEFAULTS, SILENT = Settings(), Progress()


def fit_model(
    frames: Sequence[Frame],
    settings: Settings = DEFAULTS,
    basis: Basis | None = None,
    progress: Progress = SILENT,
) -> Model:
    """The default model of the data, or a refit of `basis`."""
    fitting = Fitting(frames, settings, basis, progress)
    return fitting.model(fitting.default)


class Fitting:
    """Weighs the labels and finds the front; `model` then fits any of its bases on all frames."""

    @serial_blas()
    def __init__(
        self, frames: Sequence[Frame], settings: Settings, basis: Basis | None, progress: Progress
    ) -> None:
        self.settings = settings = settings_from(as_values(settings))
        self.progress, self.hash = progress, data_hash(frames)
        progress.stage("surveying the data")
        plain, trust = pose(frames, settings, basis.numbers if basis else None)
        self.survey = survey(plain.frames, plain.numbers, trust)
        self.catalogue = Catalogue(self.survey, settings)
        self._costs = self._costs_of(self.catalogue.census)
        if basis is None and settings.degree is not None:
            basis = self.catalogue.full_grid(settings.degree)
        self._core = (self.catalogue.space if basis is None else basis).core

        self._announce(plain, basis)
        self.problem, self.balance = self._weighed(plain, trust)
        self.found: list[Candidate] = []  # by the search, cheapest first
        if basis is None:
            self.found, basis = self._search()
        self.front, self.default = [c.basis for c in self.found] or [basis], basis

    def _costs_of(self, census: Census) -> Costs:
        return RunTime(census) if self.settings.cost == "time" else FunctionCount()

    def _announce(self, problem: Problem, basis: Basis | None) -> None:
        is_search, limits = basis is None, (self.catalogue, self.settings, self._costs)
        size = search.largest_pool(problem, *limits) if basis is None else len(basis)
        # A search seldom needs its largest pool, and stops by itself where memory ends.
        if advice := resources.shortage(problem, min(size, 1000) if is_search else size):
            raise InputError(advice)
        seconds = 1 + 1.5 * resources.seconds(
            resources.atom_count(problem), size // (1 + is_search)
        )
        seconds += search.estimated_seconds(problem, size) if is_search else 0
        counts = (problem.weights > 0).sum(axis=0)
        self.progress.say(
            f"fitting {counts[ENERGY]} energies, {counts[FORCES]} frames of forces and "
            f"{counts[STRESS]} stresses with up to {size} functions: up to about {seconds:.0f} s "
            f"and {resources.memory(problem, size) / 1e9:.1f} GB"
        )

    def _weighed(self, plain: Problem, trust: np.ndarray) -> tuple[Problem, dict[str, float]]:
        """The problem with its final weights and penalties, and the weight of each kind."""
        settings, catalogue = self.settings, self.catalogue
        self.progress.stage("weighing the labels")
        problem, weights = weigh(plain, trust, catalogue.pilot(), settings, self.progress)
        weights = weights * plain.weights.any(axis=0)
        balance = dict(zip(("energy", "forces", "stress"), weights.tolist(), strict=True))
        self.progress.say("weights: " + ", ".join(f"{k} {w:.3g}" for k, w in balance.items()))
        contrast = settings.contrast_penalty
        if contrast is None and (
            contrast := contrast_penalty(problem, catalogue.space, catalogue.middle)
        ):
            self.progress.say(f"no frame mixes all elements: contrast_penalty {contrast:.2g}")
        norm = Norm(settings.norm, settings.sobolev_order)
        return replace(problem, contrast_penalty=contrast or 0.0, norm=norm), balance

    def _search(self) -> tuple[list[Candidate], Basis]:
        """The front, and its default model."""
        settings, costs = self.settings, self._costs
        problem = self._repair.for_search() if settings.repair else self.problem
        if problem is not self.problem and not settings.max_cost:
            settings = replace(settings, max_cost=COLD_COST * costs.unit)
        if settings.search == "blocks":
            self.progress.stage("growing by blocks")
            found = search.pareto(
                grow_blocks(problem, self.catalogue, costs, settings, self.progress)
            )
            return found, found[-1].basis
        found = search.search(problem, self.catalogue, costs, settings, self.progress)
        return found, (found[-1] if self.settings.max_cost else search.knee(found)).basis

    @cached_property
    def _repair(self) -> Repair:
        return Repair(self.problem, self.survey, self._core, self.progress)

    @serial_blas()
    def model(self, basis: Basis) -> Model:
        problem, given = self.problem, self.settings.penalty
        searched = next((c for c in self.found if c.basis is basis), None)
        basis = basis.trimmed()
        self.progress.stage(f"fitting {len(basis)} functions")
        ridge = ridge_of(problem, basis, self.progress.advance)
        if self.settings.repair:
            self._repair.add_ballast(ridge)
        start = given or (searched.penalty if searched else problem.norm.penalties[1])
        solution = ranks.agreed(ridge.fit(range(len(basis)), start, tune=not given))
        if given and solution.penalty != given:
            self.progress.say(f"warning: rounding errors need a penalty of {solution.penalty:.1e}")
        record = self._record(basis, solution.penalty, ridge.condition(solution.penalty))
        wall = None
        if self.settings.repair:
            solution, wall, record["stress_test"] = self._repair.close_holes(ridge, solution)
        refereed = searched.errors if searched else None
        model = problem.model(basis, solution.whole)
        model = with_uncertainty(model, problem, ridge, solution, refereed)
        held_out = refereed or held_out_residuals(problem, basis, solution.held_out).mean_errors(
            problem.frames
        )
        record["errors"] = {"cross-validation": held_out}
        return replace(model, baseline=describe(self.settings.baseline), record=record, wall=wall)

    def _record(self, basis: Basis, penalty: float, condition: float) -> dict[str, Any]:
        shortest, problem = self.survey.shortest, self.problem
        pairs = {name: pair for name, pair in self.survey.pairs().items() if pair[0] <= pair[1]}
        return {
            "mbpot": metadata.version("mbpot"),
            "settings": as_values(self.settings),
            "data": {
                "sha256": self.hash,
                "frames": len(problem.frames),
                "atoms": resources.atom_count(problem),
            },
            "shortest": {
                k: shortest[p] if np.isfinite(shortest[p]) else None for k, p in pairs.items()
            },
            "isolated": [
                s for s, known in zip(basis.symbols, problem.is_fixed, strict=True) if known
            ],
            "weights": self.balance,
            "penalty": penalty,
            "condition": condition,
            "contrast_penalty": problem.contrast_penalty,
            "cost": self._costs_of(Census(basis, self.survey)).cost(basis.functions),
        }
