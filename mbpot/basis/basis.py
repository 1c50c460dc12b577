"""A basis: the functions, and the radial channels that they are built from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from ase.data import chemical_symbols

from mbpot.arrays import Floats, Ints
from mbpot.basis import trees
from mbpot.basis.angles import EMBEDDED, LEARNED, NO_UNIT, Bond, Function
from mbpot.basis.distances import DistanceFunction
from mbpot.basis.elements import element_indices
from mbpot.basis.embedding import Embedding
from mbpot.basis.polynomials import Family
from mbpot.basis.radial import Core, Shell

AnyFunction = Function | DistanceFunction


def place(function: AnyFunction) -> tuple[bool, int, AnyFunction]:
    """The key to sort by: `angles` first, with its units last, and then `distances`."""
    if isinstance(function, DistanceFunction):
        return True, NO_UNIT, function
    return False, function.unit, function


def ordered(functions: Iterable[AnyFunction]) -> list[AnyFunction]:
    """Each function once, in the order of a basis."""
    return sorted(set(functions), key=place)


@dataclass(frozen=True, eq=False)
class Basis:
    """Arrays over elements follow the order of `numbers`, and pair arrays are symmetric."""

    numbers: tuple[int, ...]  # atomic numbers
    core: Core
    shells: tuple[Shell, ...]
    weights: Floats  # (weightings, elements); row 0 is all ones
    functions: tuple[AnyFunction, ...] = ()
    family: Family = field(default_factory=Family)  # of the `distances` functions
    embedding: Embedding | None = None  # the units on offer

    @property
    def outline(self) -> str:
        return f"{' '.join(self.symbols)}: {len(self)} functions, cutoff {self.cutoff:.2f} Å"

    def __repr__(self) -> str:
        return f"<Basis of {self.outline}>"

    def __len__(self) -> int:
        return len(self.functions)

    @property
    def symbols(self) -> list[str]:
        return [chemical_symbols[z] for z in self.numbers]

    @cached_property
    def angles(self) -> list[Function]:
        found = [f for f in self.functions if isinstance(f, Function)]
        if found != list(self.functions[: len(found)]):
            raise ValueError("a basis lists its `angles` functions first")
        return found

    @cached_property
    def distances(self) -> list[DistanceFunction]:
        return [f for f in self.functions if isinstance(f, DistanceFunction)]

    @cached_property
    def embedding_in_use(self) -> Embedding | None:
        return self.embedding if any(f.shape == EMBEDDED for f in self.angles) else None

    @cached_property
    def evaluated(self) -> list[Function]:
        """Those of `angles`, and the inputs of their units."""
        return [*self.angles, *(self.embedding_in_use.inputs if self.embedding_in_use else ())]

    @cached_property
    def learned_bonds(self) -> list[Bond]:
        return sorted({b for f in self.evaluated for b in f.bonds if b.weighting == LEARNED})

    @cached_property
    def swept_shells(self) -> list[int]:
        """Those of `angles`, longest first. Never empty, since the core needs neighbours too."""
        used = {bond.shell for function in self.evaluated for bond in function.bonds}
        return self._longest_first(used or {min((f.shell for f in self.distances), default=0)})

    @property
    def shells_in_use(self) -> list[int]:
        return self._longest_first({*self.swept_shells, *(f.shell for f in self.distances)})

    def _longest_first(self, shells: Iterable[int]) -> list[int]:
        return sorted(shells, key=lambda shell: (-self.shells[shell].cutoff.max(), shell))

    @cached_property
    def cutoff(self) -> float:
        """How far neighbour lists must reach, in Å: a bond, or two in a `distances` snake."""
        reaches = {(self.swept_shells[0], 1)}
        reaches |= {(f.shell, trees.depth(f.shape)) for f in self.distances}
        return max(depth * float(self.shells[shell].cutoff.max()) for shell, depth in reaches)

    def has_channel(self, bond: Bond) -> bool:
        shell = self.shells[bond.shell]
        if bond.weighting == LEARNED:
            return (bond.l, bond.n) in shell.learned
        return bond.n < len(shell.recurrence) and bond.weighting < len(self.weights)

    def with_functions(self, functions: Iterable[AnyFunction]) -> Basis:
        return replace(self, functions=tuple(functions))

    def places(self, functions: Iterable[AnyFunction]) -> Ints:
        """The indices of those of `functions` that the basis has, in its order."""
        wanted = set(functions)
        return np.flatnonzero([f in wanted for f in self.functions])

    def trimmed(self) -> Basis:
        """The same functions, without the shells, channels and embedding that none of them uses."""
        used = sorted(self.shells_in_use)

        def moved(f: Function) -> Function:
            return f._replace(bonds=tuple(b._replace(shell=used.index(b.shell)) for b in f.bonds))

        if embedding := self.embedding_in_use:
            embedding = embedding._replace(inputs=tuple(map(moved, embedding.inputs)))
        distances = [f._replace(shell=used.index(f.shell)) for f in self.distances]
        shells = tuple(self._trimmed_shell(k) for k in used)
        functions: tuple[AnyFunction, ...] = (*map(moved, self.angles), *distances)
        return replace(self, shells=shells, functions=functions, embedding=embedding)

    def _trimmed_shell(self, k: int) -> Shell:
        used = {b[:2] for b in self.learned_bonds if b.shell == k}
        return replace(self.shells[k], learned={c: self.shells[k].learned[c] for c in sorted(used)})

    def elements_of(self, numbers: Ints) -> Ints:
        return element_indices(numbers, self.numbers)
