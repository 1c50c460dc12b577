"""The evaluator's work for each atom, counted from the parts of a plan, and what each unit takes.

A function needs parts (a sweep, polynomials, sums, couples), and a part is worked out once,
however many functions share it. The search's costs and their calibration both count with this.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache, cached_property

import numpy as np

from mbpot.basis import trees
from mbpot.basis.angles import COUPLE, HOP, LEARNED, UNIT, Bond, Branch, Function
from mbpot.basis.basis import AnyFunction
from mbpot.basis.distances import DistanceFunction
from mbpot.fit.search.census import Census
from mbpot.model.couplings import complex_factors, entries
from mbpot.model.parts import channels_of, sums_of

# Nanoseconds for each unit of work, from benchmarks/calibrate.py.
RATES = {
    "atom": 20.0,  # what LAMMPS does for an atom besides the pair style
    "listed": 1.7,  # a neighbour within the cutoff plus the skin
    "relisted": 2.0,  # the same, for the two passes of the sent bonds
    "sweep": 11.0,  # picking the neighbours of one shell
    "slot": 0.5,  # gathering a neighbour, and scattering its force
    "element": 0.085,  # telling a slot's element from one other
    "channel": 0.08,  # a radial channel in a slot
    "cubics": 0.3,  # finding a slot's place among the splines
    "spline": 0.2,  # a learned channel in a slot
    "harmonic": 0.093,  # a component of Y in a slot
    "run": 0.13,  # the same, in each sweep that has sums of it
    "sum": 0.041,  # a component of a sum in a slot
    "far": 2.0,  # a sent component in a slot
    "entry": 0.13,  # an entry of a hop's coupling
    "complex": 0.1,  # a complex factor of a couple
    "step": 0.135,  # a coupling of two branches
    "branch": 0.33,  # a branch
    "dot": 0.037,  # a component of a dot product
    "weight": 0.05,  # an input of a unit
    "unit": 0.6,  # its square root and slope
    "sorted": 28.0,  # a neighbour of a body's root
    "kind": 1.0,  # looking for one kind of body
    "pair": 5.3,  # a distance in a body
    "node": 0.54,  # a product in a body
}
SKIN = 1.0  # Å, as in the benchmarks

Part = tuple[Hashable, ...]
Work = dict[str, float]


class WorkCount:
    def __init__(self, census: Census) -> None:
        self._census, basis, survey = census, census.space, census.survey
        cutoffs = [shell.cutoff for shell in basis.shells]
        longest = [float(cutoff.max()) for cutoff in cutoffs]
        self._reached = cache(lambda shell, depth: survey.neighbours(depth * longest[shell]))
        self._others = len(basis.numbers) - 1
        self._slots = [survey.neighbours(cutoff) for cutoff in cutoffs]
        self._listed = [survey.neighbours(cutoff + SKIN) for cutoff in longest]
        self._order = sorted(range(len(cutoffs)), key=longest.__getitem__)
        self._parts_of = cache(lambda branch: frozenset(self._branch_parts(branch)))

    def parts(self, function: AnyFunction) -> frozenset[Part]:
        if isinstance(function, DistanceFunction):
            reach = "sorted", function.shell, trees.depth(function.shape)
            return frozenset({reach, ("kind", function.body), ("nodes", function)})
        left, right = function.branches
        return self._parts_of(left) | self._parts_of(right) | {("dot", function._replace(centre=0))}

    def _branch_parts(self, branch: Branch) -> Iterator[Part]:
        if branch.kind == UNIT:
            yield from self._embedding_parts
        if branch.kind in (COUPLE, HOP):
            yield "product", branch
        for bond, far, is_sent in sums_of(branch):
            shell, passes = bond.shell, 1 + is_sent  # a sent bond is swept again on the way back
            yield from (("sum", bond, passes, far), ("sweep", shell, passes))
            yield "run", shell, passes, bond.l
            yield from (("channel", shell, passes, *channel) for channel in channels_of(bond))
            if bond.weighting == LEARNED:
                yield from (("cubics", shell, passes), ("spline", shell, passes, bond))
            for ring in self._rings(shell):
                yield "ring", ring, passes
                yield from (("harmonic", ring, passes, l) for l in range(1, bond.l + 1))
                yield from [("far", ring, far)] if far else ()

    @cached_property
    def _embedding_parts(self) -> frozenset[Part]:
        """The engines work out all units, or none."""
        embedding = self._census.space.embedding
        assert embedding
        branches = {branch for function in embedding.inputs for branch in function.branches}
        components = sum(2 * function.L + 2 for function in embedding.inputs)
        own = "embedding", *embedding.weights.shape, components
        return frozenset({own}).union(*map(self._parts_of, branches))

    def _rings(self, shell: int) -> list[int]:
        """Sweeps share their slots. Ring k holds those that shell k adds to the shorter shells."""
        return self._order[: self._order.index(shell) + 1]

    def _added(self, counts: list[float], ring: int) -> float:
        return counts[ring] - max([0, *(counts[k] for k in self._rings(ring)[:-1])])

    def work(self, part: Part) -> Work:
        match part:
            case "ring", int(ring), int(passes):
                listed = self._added(self._listed, ring)
                slots = passes * self._added(self._slots, ring)
                return {"listed" if passes == 1 else "relisted": listed, "slot": slots}
            case "harmonic", int(ring), int(passes), int(l):
                return {"harmonic": passes * self._added(self._slots, ring) * (2 * l + 1)}
            case "sweep", int(shell), int(passes):
                return {"sweep": passes, "element": passes * self._slots[shell] * self._others}
            case "run", int(shell), _, int(l):
                return {"run": self._slots[shell] * (2 * l + 1)}
            case ("channel" | "cubics" | "spline") as kind, int(shell), int(passes), *_:
                return {kind: passes * self._slots[shell]}
            case "sum", Bond() as bond, _, far:
                copies = 2 * far.l + 1 if isinstance(far, Bond) else 1
                return {
                    "sum": copies * self._slots[bond.shell] * (2 * bond.l + 2),
                    "branch": copies,
                }
            case "far", int(ring), Bond() as far:
                return {"far": self._added(self._slots, ring) * (2 * far.l + 1)}
            case "product", Branch(kind, L, (a, b)):
                return _product_work(kind, a.l, b.l, L, a == b)
            case "dot", Function() as function:
                return {"dot": 2 * (2 * function.L + 2)}
            case "embedding", int(units), int(inputs), int(components):
                return {"weight": units * inputs, "unit": units, "dot": 3 * components}
            case "sorted", int(shell), int(depth):
                return {"sorted": self._reached(shell, depth)}
            case "kind", DistanceFunction() as body:
                return {"kind": 1, "pair": self._bodies(body) * len(body.degrees)}
            case "nodes", DistanceFunction() as function:
                return {"node": self._bodies(function.body) * len(function.orbit)}
        raise AssertionError(part)

    def _bodies(self, body: DistanceFunction) -> float:
        """For each atom. A rare kind still takes a whole vector for each block that has one."""
        count = self._census.bodies(body.shape, body.shell).get(body, (0.0,))[0]
        return count + min(4 * count, 0.15)  # half a vector of 8, for each block of 8 at most

    def total_work(self, functions: Iterable[AnyFunction]) -> Work:
        total = dict.fromkeys(RATES, 0.0) | {"atom": 1.0}
        for part in dict.fromkeys(p for f in functions for p in sorted(self.parts(f), key=repr)):
            for kind, amount in self.work(part).items():
                total[kind] += amount
        return total


def microseconds(work: Work) -> float:
    """Rounded to a binary grid, so that sums are exact in any order and ties stay ties."""
    return round(sum(RATES[kind] * amount for kind, amount in work.items()) * 2**30 / 1e3) / 2**30


@cache
def _product_work(kind: str, la: int, lb: int, L: int, is_square: bool) -> Work:
    """Of a couple or a hop, forward and in reverse."""
    if kind == HOP:
        keys = [("hop", la, lb, L), *(("to hop", la, lb, L, m) for m in range(2 * lb + 1))]
        return {"entry": sum(entries(key).size // 3 for key in keys), "branch": 1}
    roles = ("couple", "to square") if is_square else ("couple", "to first", "to second")
    count = sum(np.count_nonzero(complex_factors((role, la, lb, L))) for role in roles)
    return {"complex": int(count), "step": len(roles), "branch": 1}
