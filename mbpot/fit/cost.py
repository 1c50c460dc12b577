"""What a basis costs to run: the evaluator's work per atom, in µs on the reference core.

A function needs parts (a sweep, polynomials, sums, couples), and a part is paid for once,
however many functions share it.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache

import numpy as np
from scipy.sparse import csr_array, eye_array

from mbpot.arrays import Floats
from mbpot.basis import trees
from mbpot.basis.angles import COUPLE, HOP, Bond, Branch, Function
from mbpot.basis.basis import AnyFunction, Basis
from mbpot.basis.distances import DistanceFunction
from mbpot.fit.census import Census
from mbpot.fit.survey import Survey
from mbpot.model.couplings import entries

# Nanoseconds for each unit of work, from benchmarks/calibrate.py.
RATES = {
    "atom": 30.0,  # what LAMMPS does for an atom besides the pair style
    "listed": 0.6,  # a neighbour within the cutoff plus the skin
    "slot": 2.2,  # gathering a neighbour, and scattering its force
    "element": 0.08,  # telling a slot's element from one other
    "channel": 0.18,  # a radial channel in a slot
    "harmonic": 0.26,  # a component of Y in a slot
    "sum": 0.028,  # a component of a sum in a slot
    "far": 2.1,  # a sent component in a slot
    "entry": 0.08,  # an entry of a coupling
    "branch": 0.88,  # a branch
    "dot": 0.032,  # a component of a dot product
    "sorted": 33.0,  # a neighbour of a body's root
    "kind": 1.0,  # looking for one kind of body
    "pair": 6.8,  # a distance in a body
    "node": 0.55,  # a product in a body
}
SKIN = 1.0  # Å

Part = tuple[Hashable, ...]
Work = dict[str, float]


class RunTime:
    unit = 1.0  # about the cost of a model with 300 functions

    def __init__(self, basis: Basis, survey: Survey) -> None:
        self._census = Census(basis, survey)
        self._reached = cache(lambda shell, depth: survey.neighbours(depth * cutoffs[shell].max()))
        cutoffs = [shell.cutoff for shell in basis.shells]
        self._others = len(basis.numbers) - 1
        self._slots = [survey.neighbours(cutoff) for cutoff in cutoffs]
        self._listed = [survey.neighbours(cutoff.max() + SKIN) for cutoff in cutoffs]
        self._parts_of = cache(lambda branch: frozenset(self._branch_parts(branch)))

    def parts(self, function: AnyFunction) -> frozenset[Part]:
        if isinstance(function, DistanceFunction):
            reach = "sorted", function.shell, trees.depth(function.shape)
            return frozenset({reach, ("kind", function.body), ("nodes", function)})
        left, right = function.branches
        return self._parts_of(left) | self._parts_of(right) | {("dot", function._replace(centre=0))}

    def _branch_parts(self, branch: Branch) -> Iterator[Part]:
        if branch.kind in (COUPLE, HOP):
            yield "product", branch
        if branch.kind == HOP:
            near, far = branch.bonds
            yield from (("sum", near, 1, far), ("far", near.shell, far), ("sum", far, 2, None))
            yield from self._bond_parts(near, 1)
            yield from self._bond_parts(far, 2)
        else:
            for bond in branch.bonds:
                yield "sum", bond, 1, None
                yield from self._bond_parts(bond, 1)

    def _bond_parts(self, bond: Bond, passes: int) -> Iterator[Part]:
        """`passes` is 2 for a sent bond, whose sweep is made on the way out and on the way back."""
        shell, own = bond.shell, self._listed[bond.shell]
        yield from (("list", count) for count in self._listed if count <= own)
        yield "sweep", shell, passes
        yield from (("channel", shell, passes, n, 0) for n in range(bond.n + 1))
        yield "channel", shell, passes, bond.n, bond.weighting
        yield from (("harmonic", shell, passes, l) for l in range(1, bond.l + 1))

    def work(self, part: Part) -> Work:
        match part:
            case "list", float(count):
                return {"listed": count - max([0, *(n for n in self._listed if n < count)])}
            case "sweep", int(shell), int(passes):
                listed = self._listed[shell] if passes > 1 else 0
                slots = passes * self._slots[shell]
                return {"slot": slots, "element": slots * self._others, "listed": passes * listed}
            case "channel", int(shell), int(passes), _, _:
                return {"channel": passes * self._slots[shell]}
            case "harmonic", int(shell), int(passes), int(l):
                return {"harmonic": passes * self._slots[shell] * (2 * l + 1)}
            case "sum", Bond() as bond, _, far:
                copies = 2 * far.l + 1 if isinstance(far, Bond) else 1
                return {
                    "sum": copies * self._slots[bond.shell] * (2 * bond.l + 2),
                    "branch": copies,
                }
            case "far", int(shell), Bond() as far:
                return {"far": self._slots[shell] * (2 * far.l + 1)}
            case "product", Branch(kind, L, (a, b)):
                return {"entry": _entry_count(kind, a.l, b.l, L, a == b), "branch": 1}
            case "dot", Function() as function:
                return {"dot": 2 * (2 * function.L + 2)}
            case "sorted", int(shell), int(depth):
                return {"sorted": self._reached(shell, depth)}
            case "kind", DistanceFunction() as body:
                return {"kind": 1, "pair": self._bodies(body) * len(body.degrees)}
            case "nodes", DistanceFunction() as function:
                return {"node": self._bodies(function.body) * len(function.orbit)}
        raise AssertionError(part)

    def _bodies(self, body: DistanceFunction) -> float:
        """For each atom. A rare kind still takes a whole vector for each block that has one."""
        count = self._census.bodies(body.shape, body.shell).get(body, 0.0)
        return count + min(4 * count, 0.15)

    def total_work(self, functions: Iterable[AnyFunction]) -> Work:
        total = dict.fromkeys(RATES, 0.0) | {"atom": 1.0}
        for part in dict.fromkeys(p for f in functions for p in sorted(self.parts(f), key=repr)):
            for kind, amount in self.work(part).items():
                total[kind] += amount
        return total

    def cost(self, functions: Iterable[AnyFunction]) -> float:
        return microseconds(self.total_work(functions))

    def matrix(self, functions: Iterable[AnyFunction]) -> tuple[csr_array, Floats, float]:
        """Which parts each function needs (functions, parts), their prices, and the base price."""
        number: dict[Part, int] = {}
        rows = [[number.setdefault(p, len(number)) for p in self.parts(f)] for f in functions]
        starts = np.cumsum([0, *map(len, rows)])
        needs = csr_array((np.ones(starts[-1]), np.concatenate(rows), starts))
        prices = np.array([microseconds(self.work(part)) for part in number])
        return needs, prices, microseconds({"atom": 1})


class FunctionCount:
    """Cost as degrees of freedom, as in the thesis."""

    unit = 300.0

    def cost(self, functions: Iterable[AnyFunction]) -> float:
        return float(len(list(functions)))

    def matrix(self, functions: Iterable[AnyFunction]) -> tuple[csr_array, Floats, float]:
        count = len(list(functions))
        return eye_array(count, format="csr"), np.ones(count), 0.0


Costs = RunTime | FunctionCount


def microseconds(work: Work) -> float:
    """Rounded to a binary grid, so that sums are exact in any order and ties stay ties."""
    return round(sum(RATES[kind] * amount for kind, amount in work.items()) * 2**30 / 1e3) / 2**30


@cache
def _entry_count(kind: str, la: int, lb: int, L: int, is_square: bool) -> int:
    if kind == HOP:
        keys = [("hop", la, lb, L), *(("to hop", la, lb, L, m) for m in range(2 * lb + 1))]
    else:
        roles = ("square", "to square") if is_square else ("couple", "to first", "to second")
        keys = [(role, la, lb, L) for role in roles]
    return sum(entries(key).size // 3 for key in keys)
