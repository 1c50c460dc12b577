"""The functions that a fit may draw on, in either descriptor, and what they cost.

A new kind of basis function is offered here: in `block` for a fixed degree, and in `seed`,
`trial_functions` and `neighbours` for the search.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import islice, product

from mbpot.basis import distances, index_sets, trees
from mbpot.basis.angles import EMBEDDED
from mbpot.basis.basis import AnyFunction, Basis, ordered
from mbpot.basis.distances import DistanceFunction
from mbpot.basis.polynomials import Family
from mbpot.basis.radial import Shell
from mbpot.errors import InputError
from mbpot.fit.problem.survey import Survey
from mbpot.fit.search.census import MAX_KINDS, Census
from mbpot.fit.search.cost import Costs, FunctionCount, RunTime
from mbpot.fit.search.shells import bonded_cutoff, core_for, cutoff_ladder, empty_basis
from mbpot.fit.settings import Settings
from mbpot.fit.solve.first_fit import CONTRASTS

# Degrees by shape. The seed has about 200 functions, and the trials about 100 for each shell.
SEED_DEGREES = {2: 8, 3: 8, 42: 6, 53: 4}
TRIAL_STARS, TRIAL_HOPS = {2: 6, 3: 5, 42: 3}, {41: 4, 52: 2, 51: 1}
LOW_BODIES = {2: 5, 3: 2, 41: 1, 42: 1, 51: 0, 52: 0, 53: 0}  # both, for `distances`
# The search takes up a shape of `distances` only where an atom has at most so many such bodies:
# beyond the first, `angles` is always cheaper; beyond the second, anything is too dear.
FEW_BODIES, MANY_BODIES = 150, 2500
MOST_LOW_BODIES = 3000  # functions; many elements would bring far more than a pool holds
# What a single `degree` leaves to a shape: 2 less for each further bond, and 3 for a hop.
DEGREE_LOST = {2: 0, 3: 2, 42: 4, 53: 6, 41: 7, 52: 9, 51: 12}
MAX_FUNCTIONS = 30_000  # of a fixed basis, whose Gram matrices then take 65 GB


class Catalogue:
    """`space` is an empty basis with every shell on offer, shortest first.

    `given` is the basis to fit with no search: the caller's, or that of the settings' `degree`.
    """

    def __init__(self, survey: Survey, settings: Settings, basis: Basis | None = None) -> None:
        self.settings, self.shapes, asked = settings, settings.shapes, settings.cutoffs
        bonded = [bonded_cutoff(survey)] if survey.is_molecular and not asked else []
        cutoffs = sorted({*(asked.values() if isinstance(asked, dict) else asked or [])})
        core = core_for(survey, settings.core, *cutoffs[:1])
        space = empty_basis(survey, core, cutoffs := cutoffs or bonded + cutoff_ladder(survey))
        self.space = replace(space, family=Family(settings.polynomials, settings.taper))
        self.bonded = tuple(range(len(bonded)))  # the shell of a molecule's covalent bonds, if any
        self.middle = len(cutoffs) - 1 if asked else len(cutoffs) // 2
        self._shell_of = dict.fromkeys(self.shapes, self.middle)  # in a full grid, and for blocks
        if isinstance(asked, dict):
            self._shell_of = {shape: cutoffs.index(cutoff) for shape, cutoff in asked.items()}

        is_free = settings.degree is None and settings.search == "functions"
        usual = ("angles", "distances") if survey.is_molecular and is_free else ("angles",)
        descriptors = settings.descriptors or usual
        self._has_angles, self._has_distances = "angles" in descriptors, "distances" in descriptors
        # Cutoffs and costs that the user has set refer to the polynomials.
        self.may_learn = self._has_angles and not asked and settings.cost == "time"
        self.survey = survey
        self._price(basis or self.space)
        self.given = basis or (None if settings.degree is None else self.full_grid(settings.degree))

    def _price(self, space: Basis) -> None:
        self._census, is_timed = Census(space, self.survey), self.settings.cost == "time"
        self.costs: Costs = RunTime(self._census) if is_timed else FunctionCount()
        self.neighbours = cache(self._neighbours)

    def with_shells(self, shells: Sequence[Shell]) -> Basis:
        """The space with these shells after the bonded one, in place of its own."""
        return replace(self.space, shells=(*self.space.shells[: len(self.bonded)], *shells))

    def over(self, basis: Basis) -> Catalogue:
        """The catalogue for a basis from `with_shells`."""
        other = copy(self)
        other.space = basis.with_functions(())
        other._price(other.space)
        return other

    def block(self, shape: int, degree: int) -> list[AnyFunction]:
        """The functions of exactly this degree, where telling elements apart counts as one too."""
        shell, functions = self._shell_of[shape], list[AnyFunction]()
        if self._has_angles:
            every = index_sets.total_degree({shape: degree}, len(self.space.weights), shell)
            functions += [f for f in every if f.degree + f.element_degree == degree]
        if self._has_distances:
            bodies = self._bodies(shape, shell)
            functions += [f for body in bodies for f in distances.of_degree(body, degree)]
        return functions

    def full_grid(self, degree: int | Mapping[int, int]) -> Basis:
        if isinstance(degree, int):
            degree = {shape: degree - DEGREE_LOST[shape] for shape in self.shapes}
        functions: list[AnyFunction] = []
        for shape, limit in degree.items():
            for reached in range(limit + 1):  # step by step, to stop before the list explodes
                functions += self.block(shape, reached)
                if len(functions) > MAX_FUNCTIONS:
                    raise InputError(
                        f"this degree gives more than {MAX_FUNCTIONS} functions, from degree "
                        f"{reached} of shape {shape} on: lower it, or let the search choose"
                    )
        if not functions:
            raise InputError("this degree and these cutoffs leave no function to fit")
        return self.space.with_functions(ordered(functions))

    def small_basis(self) -> Basis:
        """For first fits. It is of `angles`, which is quick whatever the model will use."""
        return self.space.with_functions(self._angle_seed(self.middle))

    def seed(self, shells: Iterable[int]) -> list[AnyFunction]:
        """A first pool."""
        if self._has_angles:
            return ordered(f for shell in shells for f in self._angle_seed(shell))
        return ordered(self._low_bodies(shells))

    def trial_functions(self, shells: Sequence[int]) -> list[AnyFunction]:
        """Functions that open a shell, a hop or a kind of body. These parts are dear and pay only
        when many functions share them, so single steps from the chosen set would not find them."""
        functions = self._low_bodies(shells)
        if self._has_angles:
            hops = [(TRIAL_HOPS, shell) for shell in shells[: 2 + len(self.bonded)]]
            for degrees, shell in [(TRIAL_STARS, shell) for shell in shells] + hops:
                functions += index_sets.total_degree(self._allowed(degrees), 1, shell)
        return functions

    def _neighbours(self, function: AnyFunction, shells: tuple[int, ...]) -> set[AnyFunction]:
        if isinstance(function, DistanceFunction):
            return {f for f in distances.neighbours(function) if f.shape in self.shapes}
        near = set(index_sets.neighbours(function, shells, len(self.space.weights)))
        has_channel = self.space.has_channel
        shapes = EMBEDDED, *self.shapes
        return {f for f in near if f.shape in shapes and all(map(has_channel, f.bonds))}

    def _bodies(self, shape: int, shell: int) -> dict[DistanceFunction, float]:
        """The thesis's norms weigh plain coefficients, so rare bodies do no harm there."""
        counts, is_scaled = self._census.bodies(shape, shell), self.settings.norm == "roughness"
        return {body: n for body, (n, is_rare) in counts.items() if not (is_rare and is_scaled)}

    def _allowed(self, degrees: Mapping[int, int]) -> dict[int, int]:
        return {shape: degree for shape, degree in degrees.items() if shape in self.shapes}

    def _angle_seed(self, shell: int) -> list[AnyFunction]:
        """Low degrees that ignore the elements, and lower ones that do not."""
        degrees = self._allowed(SEED_DEGREES)
        low = {shape: degree // 2 for shape, degree in degrees.items() if shape in (2, 3)}
        by_element = index_sets.total_degree(low, min(len(self.space.weights), CONTRASTS), shell)
        return ordered([*index_sets.total_degree(degrees, 1, shell), *by_element])

    def _low_bodies(self, shells: Iterable[int]) -> list[AnyFunction]:
        """Functions of `distances` of low degree, the commonest bodies first."""
        most, elements = FEW_BODIES if self._has_angles else MANY_BODIES, len(self.space.numbers)
        counts: dict[DistanceFunction, float] = {}
        for shape, shell in product(
            self._allowed(LOW_BODIES), shells if self._has_distances else ()
        ):
            has_few = self._census.estimate(shape, shell) <= most
            if has_few and elements ** trees.atom_count(shape) <= MAX_KINDS:
                counts |= self._bodies(shape, shell)
        functions = (
            function
            for body in sorted(counts, key=counts.__getitem__, reverse=True)
            for degree in range(LOW_BODIES[body.shape] + 1)
            for function in distances.of_degree(body, degree)
        )
        return list(islice(functions, MOST_LOW_BODIES))
