"""What a basis costs to run: the evaluator's work per atom, in µs on the reference core.

A function needs parts (a sweep, polynomials, sums, couples), and a part is paid for once,
however many functions share it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array

from mbpot.arrays import Floats
from mbpot.basis import trees
from mbpot.basis.angles import COUPLE, HOP, Bond, Branch, Function
from mbpot.basis.basis import AnyFunction
from mbpot.basis.distances import DistanceFunction
from mbpot.fit.search.census import Census
from mbpot.model.couplings import complex_factors, entries

# Nanoseconds for each unit of work, from benchmarks/calibrate.py.
RATES = {
    "atom": 20.0,  # what LAMMPS does for an atom besides the pair style
    "listed": 1.7,  # a neighbour within the cutoff plus the skin
    "relisted": 2.0,  # the same, for the two passes of the sent bonds
    "sweep": 11.0,  # picking the neighbours of one shell
    "slot": 0.5,  # gathering a neighbour, and scattering its force
    "element": 0.085,  # telling a slot's element from one other
    "channel": 0.08,  # a radial channel in a slot
    "harmonic": 0.093,  # a component of Y in a slot
    "run": 0.13,  # the same, in each sweep that has sums of it
    "sum": 0.041,  # a component of a sum in a slot
    "far": 2.0,  # a sent component in a slot
    "entry": 0.13,  # an entry of a hop's coupling
    "complex": 0.1,  # a complex factor of a couple
    "step": 0.135,  # a coupling of two branches
    "branch": 0.33,  # a branch
    "dot": 0.037,  # a component of a dot product
    "sorted": 28.0,  # a neighbour of a body's root
    "kind": 1.0,  # looking for one kind of body
    "pair": 5.3,  # a distance in a body
    "node": 0.54,  # a product in a body
}
SKIN = 1.0  # Å

Part = tuple[Hashable, ...]
Work = dict[str, float]


class RunTime:
    unit = 1.0  # about the cost of a model with 300 functions

    def __init__(self, census: Census) -> None:
        self._census, basis, survey = census, census.space, census.survey
        self._reached = cache(lambda shell, depth: survey.neighbours(depth * cutoffs[shell].max()))
        cutoffs = [shell.cutoff for shell in basis.shells]
        self._others = len(basis.numbers) - 1
        self._slots = [survey.neighbours(cutoff) for cutoff in cutoffs]
        self._listed = [survey.neighbours(cutoff.max() + SKIN) for cutoff in cutoffs]
        self._order = sorted(range(len(cutoffs)), key=lambda shell: cutoffs[shell].max())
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
            yield from (("sum", near, 1, far), ("sum", far, 2, None))
            yield from (("far", ring, far) for ring in self._rings(near.shell))
            yield from self._bond_parts(near, 1)
            yield from self._bond_parts(far, 2)
        else:
            for bond in branch.bonds:
                yield "sum", bond, 1, None
                yield from self._bond_parts(bond, 1)

    def _bond_parts(self, bond: Bond, passes: int) -> Iterator[Part]:
        """`passes` is 2 for a sent bond, whose sweep is made on the way out and on the way back."""
        shell = bond.shell
        for ring in self._rings(shell):
            yield "ring", ring, passes
            yield from (("harmonic", ring, passes, l) for l in range(1, bond.l + 1))
        yield from (("sweep", shell, passes), ("run", shell, passes, bond.l))
        yield from (("channel", shell, passes, n, 0) for n in range(bond.n + 1))
        yield "channel", shell, passes, bond.n, bond.weighting

    def _rings(self, shell: int) -> list[int]:
        """Sweeps share their slots. Ring k holds those that shell k adds to the shorter shells."""
        return self._order[: self._order.index(shell) + 1]

    def _added(self, counts: list[float], ring: int) -> float:
        return counts[ring] - max([0, *(counts[k] for k in self._rings(ring)[:-1])])

    def work(self, part: Part) -> Work:
        match part:
            case "ring", int(ring), int(passes):
                listed = self._added(self._listed, ring)
                own = {"listed": listed} if passes == 1 else {"relisted": listed}
                return own | {"slot": passes * self._added(self._slots, ring)}
            case "harmonic", int(ring), int(passes), int(l):
                return {"harmonic": passes * self._added(self._slots, ring) * (2 * l + 1)}
            case "sweep", int(shell), int(passes):
                return {"sweep": passes, "element": passes * self._slots[shell] * self._others}
            case "run", int(shell), _, int(l):
                return {"run": self._slots[shell] * (2 * l + 1)}
            case "channel", int(shell), int(passes), _, _:
                return {"channel": passes * self._slots[shell]}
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
        users: dict[Part, list[int]] = defaultdict(list)
        for k, function in enumerate(functions):
            for part in self.parts(function):
                users[part].append(k)
        prices: dict[tuple[int, ...], float] = defaultdict(float)
        for part, own in users.items():  # parts with the same users are paid for together
            prices[tuple(own)] += microseconds(self.work(part))
        starts = np.cumsum([0, *map(len, prices)])
        needs = csc_array((np.ones(starts[-1]), np.concatenate(list(prices)), starts))
        return needs.tocsr(), np.array(list(prices.values())), microseconds({"atom": 1})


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
def _product_work(kind: str, la: int, lb: int, L: int, is_square: bool) -> Work:
    """Of a couple or a hop, forward and in reverse."""
    if kind == HOP:
        keys = [("hop", la, lb, L), *(("to hop", la, lb, L, m) for m in range(2 * lb + 1))]
        return {"entry": sum(entries(key).size // 3 for key in keys), "branch": 1}
    roles = ("couple", "to square") if is_square else ("couple", "to first", "to second")
    count = sum(np.count_nonzero(complex_factors((role, la, lb, L))) for role in roles)
    return {"complex": int(count), "step": len(roles), "branch": 1}
