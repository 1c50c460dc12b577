"""Where each sum over bonds, and each branch, lives among an atom's values."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mbpot.basis.angles import BOND, COUPLE, HOP, ONE, UNIT, Bond, Branch
from mbpot.basis.basis import Basis
from mbpot.model.couplings import Key
from mbpot.model.parts import sums_of

NO_FAR = -1
UNIT_TILE = 8  # units that the engines work out together


class Sum(NamedTuple):
    """Σ_j R Y_l for `bond`, times the neighbour's sent value `far` unless that is NO_FAR."""

    bond: Bond
    far: int = NO_FAR


class Pull(NamedTuple):
    """The adjoint of `target` gains map `key` of (the branch's adjoint, values[other])."""

    target: Sum
    other: int
    key: Key


class Layout:
    """Offsets into values. Value 0 is the constant 1; sent values are numbered on their own."""

    def __init__(self, basis: Basis) -> None:
        branches = sorted({branch for f in basis.evaluated for branch in f.branches})
        self.products = sorted(
            (branch for branch in branches if branch.kind in (COUPLE, HOP)),
            key=lambda b: (b.L, b.kind, b.bonds[0].l, b.bonds[1].l),
        )
        needed = {s for branch in branches for s in sums_of(branch) if not s.is_sent}
        chains = sorted((s.bond, s.far) for s in needed if s.far)
        shells = {basis.swept_shells[0], *(s.bond.shell for s in needed)}
        local = sorted({s.bond for s in needed if not s.far} | {Bond(0, 0, k) for k in shells})

        self.sent: dict[Sum, int] = {}
        self.sent_size = 0
        for far in sorted({far for _, far in chains}):
            self.sent[Sum(far)] = self.sent_size
            self.sent_size += 2 * far.l + 1

        self.size = 1
        sums = [Sum(bond) for bond in local] + [s for c in chains for s in self._chain(*c)]
        self.sums = {s: self._reserve(s.bond.l) for s in sums}
        self.offset = {branch: self._reserve(branch.L) for branch in self.products}
        self.offset |= {Branch(BOND, bond.l, (bond,)): self.sums[Sum(bond)] for bond in local}
        self.offset[Branch(ONE, 0, ())] = 0
        self.densities = {shell: self.sums[Sum(Bond(0, 0, shell))] for shell in sorted(shells)}
        # The embedding's inputs, its units, and their slopes, in whole tiles.
        units, inputs = basis.embedding_in_use.weights.shape if basis.embedding_in_use else (0, 0)
        self.units = units + -units % UNIT_TILE
        self.embedded = self.size, self.size + inputs, self.size + inputs + self.units
        self.offset |= {Branch(UNIT, 0, (), h): self.embedded[1] + h for h in range(self.units)}
        self.size = max(self.embedded[2] + self.units, self.sent_size)

        # One sweep over the neighbours for each shell, and one more where it has sent bonds.
        # The first also carries the core.
        self.sweeps: dict[tuple[bool, int], dict[Sum, int]] = defaultdict(dict)
        for sent, offsets in ((False, self.sums), (True, self.sent)):
            for shell in basis.swept_shells:
                if members := {s: at for s, at in offsets.items() if s.bond.shell == shell}:
                    self.sweeps[sent, shell] = members

    def _reserve(self, l: int) -> int:
        self.size += 2 * l + 1
        return self.size - (2 * l + 1)

    def _chain(self, near: Bond, far: Bond) -> Iterator[Sum]:
        return (Sum(near, self.sent[Sum(far)] + m) for m in range(2 * far.l + 1))

    def product(self, branch: Branch) -> tuple[int, int, Key]:
        """(left, right, map) that make a couple or a hop from the sums."""
        a, b = branch.bonds
        if branch.kind == HOP:
            return self.sums[next(self._chain(a, b))], 0, ("hop", a.l, b.l, branch.L)
        return self.sums[Sum(a)], self.sums[Sum(b)], ("couple", a.l, b.l, branch.L)

    def pulls(self, branch: Branch) -> list[Pull]:
        """How a branch passes its adjoint back to the sums that it is made of."""
        if branch.kind in (ONE, UNIT):
            return []
        if branch.kind == BOND:
            return [Pull(Sum(branch.bonds[0]), 0, ("couple", branch.L, 0, branch.L))]
        a, b = branch.bonds
        orders = (a.l, b.l, branch.L)
        if branch.kind == HOP:
            return [Pull(s, 0, ("to hop", *orders, m)) for m, s in enumerate(self._chain(a, b))]
        if a == b:
            return [Pull(Sum(a), self.sums[Sum(a)], ("to square", *orders))]
        return [
            Pull(Sum(a), self.sums[Sum(b)], ("to first", *orders)),
            Pull(Sum(b), self.sums[Sum(a)], ("to second", *orders)),
        ]
