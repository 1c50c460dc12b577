"""Closing the holes that the stress test finds, by means that the real data hardly feels.

Stand-ins: harsh structures join the fit with the guide's labels, at a small weight.
Bounds: scans must rise, and what a failed run went through must lie above its start.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mbpot import ranks
from mbpot.basis.radial import Core
from mbpot.data.frame import Frame
from mbpot.fit.problem.problem import Problem
from mbpot.fit.problem.survey import Survey
from mbpot.fit.progress import Progress
from mbpot.fit.solve.ridge import Ridge, Solution
from mbpot.fit.stability import ballast, probes
from mbpot.fit.stability.bounds import Bounds
from mbpot.fit.stability.crowding import wall_for
from mbpot.fit.stability.guide import fit_guide, labelled
from mbpot.fit.stability.stand_ins import admit
from mbpot.fit.stability.stress_test import STEPS, StressTest, Walk
from mbpot.model.wall import Wall

ROUNDS, COLD_PASSES = 10, 3  # a model of cold data may pass a round by luck
# The shares by which the cross-validated loss may rise. Errors rise by half as much.
ROUND_ALLOWANCE, STAND_IN_ALLOWANCE, BOUND_ALLOWANCE = 0.005, 0.015, 0.015
PUSHED = 600  # of the data's molecules are distorted into stand-ins
DEEP = slice(12, 38, 6)  # the structures of a scan that become stand-ins


class Repair:
    """One for each fit; it serves every model of the front."""

    def __init__(self, problem: Problem, survey: Survey, core: Core, progress: Progress) -> None:
        self._problem, self._survey, self._progress = problem, survey, progress
        test = self._test = StressTest(problem, survey, core)
        self._guide, walks = fit_guide(problem, survey, core, test)
        scans = labelled(self._guide, (atoms for scan in test.scans for atoms in scan[DEEP]))
        condensed = (walk for walk in walks if walk.run.start.atoms.pbc.all())
        three_each = slice(1, None, 2 * test.steps // STEPS)
        self._precautions = scans + self._stand_ins(condensed, three_each)
        molecules = [f for f in problem.frames if len(f) > 3 and not f.pbc.any()]
        rng, count = np.random.default_rng(0), min(len(molecules), PUSHED)
        chosen = [molecules[k].to_atoms() for k in rng.permutation(len(molecules))[:count]]
        for distort in (probes.pushed, probes.pinched):
            self._precautions += labelled(self._guide, [distort(atoms, rng) for atoms in chosen])
        self._ballast = None
        if test.is_cold:
            progress.say("the data holds next to no thermal motion: adding rough stand-ins for it")
            walks = test.walks(self._guide, self._guide, ballast.runs(test), seed=0)
            self._ballast = ballast.weighed(problem, scans + self._stand_ins(walks, slice(1, None)))

    def _stand_ins(self, walks: Iterable[Walk], part: slice) -> list[Frame]:
        return [f for own in walks for f in labelled(self._guide, own.snapshots[part], own.floor)]

    def for_search(self) -> Problem:
        return ballast.joined(self._problem, self._ballast) if self._ballast else self._problem

    def add_ballast(self, ridge: Ridge) -> None:
        if self._ballast:
            ridge.total[:] += ridge.gram_of(self._ballast)

    def close_holes(
        self, ridge: Ridge, first: Solution
    ) -> tuple[Solution, Wall | None, dict[str, Any]]:
        """The repaired solution, its wall and a record. It adds the stand-ins to `ridge.total`."""
        self._progress.stage("stress test")
        problem, basis, test = self._problem, ridge.basis, self._test
        bounds = Bounds(problem, ridge, test.scans)
        wall = wall_for(basis, problem.frames, self._survey)
        frames, free, passes = self._precautions, first, 0
        for attempt in range(ROUNDS):
            most = min((1 + STAND_IN_ALLOWANCE) * first.loss, (1 + ROUND_ALLOWANCE) * free.loss)
            free = admit(problem, ridge, frames, free, most) if frames else free
            solution = ranks.agreed(bounds.enforced(free, BOUND_ALLOWANCE * first.loss))
            model = replace(problem.model(basis, solution.whole), wall=wall)
            walks = test.walks(model, self._guide, test.runs, ROUNDS + attempt, test.steps)
            failed = bounds.add_failures(walks)
            passes = 0 if failed else passes + 1
            if passes == (COLD_PASSES if self._ballast else 1):
                break
            frames = self._stand_ins(failed, slice(-4, None))
            if self._ballast:  # the data leaves so much open that a small weight would not do
                visited = self._stand_ins(walks, slice(-16, None))
                ridge.total[:] += ridge.gram_of(ballast.weighed(problem, visited))
                free = ranks.agreed(ridge.fit(free.penalty))
        left = list(dict.fromkeys([*test.dips(model), *(str(walk.run) for walk in failed)]))
        rise = float(np.sqrt(solution.loss / first.loss)) - 1
        if attempt:
            self._progress.say(f"repaired holes in {attempt} round(s): errors {rise:+.1%}")
        if left:
            self._progress.say(f"warning: the stress test still fails for {', '.join(left)}")
        return solution, wall, {"rise": round(rise, 4), "failed": left}
