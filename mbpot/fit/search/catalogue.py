"""The functions that a fit may draw on, in either descriptor."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from mbpot.basis import distances, index_sets, trees
from mbpot.basis.angles import Function
from mbpot.basis.basis import AnyFunction, Basis, ordered
from mbpot.basis.polynomials import Family
from mbpot.errors import InputError
from mbpot.fit.problem.survey import Survey
from mbpot.fit.search.census import MAX_KINDS, Census
from mbpot.fit.settings import Settings
from mbpot.fit.solve.resources import MAX_FUNCTIONS

SEED_DEGREES = {2: 8, 3: 8, 42: 6, 53: 4}
SCOUT_STARS, SCOUT_HOPS = {2: 6, 3: 5, 42: 3}, {41: 4, 52: 2, 51: 1}
SEED_BODIES = {2: 5, 3: 2}
SCOUT_BODIES = {2: 5, 3: 2, 41: 1, 42: 1, 51: 0, 52: 0, 53: 0}
# The search takes up a shape of `distances` only where an atom has at most so many such bodies.
FEW_BODIES, MANY_BODIES = 150, 2500  # with `angles` to choose from as well, and without
MOST_LOW_BODIES = 3000  # functions; many elements would bring far more
# What a single `degree` leaves to a shape: 2 less for each further bond, and 3 for a hop.
DEGREE_LOST = {2: 0, 3: 2, 42: 4, 53: 6, 41: 7, 52: 9, 51: 12}


class Catalogue:
    """`space` is an empty basis with every shell on offer, shortest first."""

    def __init__(self, survey: Survey, settings: Settings) -> None:
        given = settings.cutoffs
        bonded = [] if given or not survey.bonded_cutoff else [survey.bonded_cutoff]
        cutoffs = sorted({*(given.values() if isinstance(given, dict) else given or [])})
        core = survey.core(settings.core, *cutoffs[:1])
        space = survey.basis(core, cutoffs := cutoffs or bonded + survey.cutoff_ladder())
        self.space = replace(space, family=Family(settings.polynomials, settings.taper))
        self.census = Census(self.space, survey)
        # The thesis's norms weigh plain coefficients, so rare bodies do no harm there.
        self._bodies = (
            self.census.common_bodies if settings.norm == "roughness" else self.census.bodies
        )
        self.bonded = tuple(range(len(bonded)))  # the shell of a molecule's covalent bonds, if any
        self.middle = len(cutoffs) - 1 if given else len(cutoffs) // 2

        self.shapes = settings.shapes
        self._shell_of = dict.fromkeys(self.shapes, self.middle)  # in a full grid, and for blocks
        if isinstance(given, dict):
            self._shell_of = {shape: cutoffs.index(cutoff) for shape, cutoff in given.items()}
        is_free = settings.degree is None and settings.search == "functions"
        usual = ("angles", "distances") if survey.bonded_cutoff and is_free else ("angles",)
        descriptors = settings.descriptors or usual
        self._has_angles, self._has_distances = "angles" in descriptors, "distances" in descriptors
        self._neighbours: dict[tuple[AnyFunction, tuple[int, ...]], set[AnyFunction]] = {}

    def block(self, shape: int, degree: int) -> list[AnyFunction]:
        """The functions of exactly this degree, where telling elements apart counts as one too."""
        shell, found = self._shell_of[shape], list[AnyFunction]()
        if self._has_angles:
            every = index_sets.total_degree({shape: degree}, len(self.space.weights), shell)
            found += [f for f in every if f.degree + f.element_degree == degree]
        if self._has_distances:
            bodies = self._bodies(shape, shell)
            found += [f for body in bodies for f in distances.of_degree(body, degree)]
        return found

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

    def pilot(self) -> Basis:
        """A small basis of `angles`, which is quick whatever the model will use."""
        return self.space.with_functions(self._angle_seed(self.middle))

    def seed(self, shells: Iterable[int]) -> list[AnyFunction]:
        """A first pool."""
        if self._has_angles:
            return ordered(f for shell in shells for f in self._angle_seed(shell))
        return ordered(self._low_bodies(SEED_BODIES, shells))

    def scouts(self, shells: Sequence[int]) -> list[AnyFunction]:
        """Functions that open a shell, a hop or a kind of body. These parts are dear and pay only
        when many functions share them, so single steps from the chosen set would not find them."""
        found = self._low_bodies(SCOUT_BODIES, shells)
        if self._has_angles:
            hops = [(SCOUT_HOPS, shell) for shell in shells[: 2 + len(self.bonded)]]
            for degrees, shell in [(SCOUT_STARS, shell) for shell in shells] + hops:
                found += index_sets.total_degree(self._allowed(degrees), 1, shell)
        return found

    def neighbours(self, function: AnyFunction, shells: tuple[int, ...]) -> set[AnyFunction]:
        if (function, shells) not in self._neighbours:
            near: Iterable[AnyFunction] = (
                index_sets.neighbours(function, shells, len(self.space.weights))
                if isinstance(function, Function)
                else distances.neighbours(function)
            )
            self._neighbours[function, shells] = {f for f in near if f.shape in self.shapes}
        return self._neighbours[function, shells]

    def _allowed(self, degrees: Mapping[int, int]) -> dict[int, int]:
        return {shape: degree for shape, degree in degrees.items() if shape in self.shapes}

    def _angle_seed(self, shell: int) -> list[AnyFunction]:
        """Low degrees that ignore the elements, and lower ones that do not."""
        degrees = self._allowed(SEED_DEGREES)
        low = {shape: degree // 2 for shape, degree in degrees.items() if shape in (2, 3)}
        by_element = index_sets.total_degree(low, min(len(self.space.weights), 4), shell)
        return ordered([*index_sets.total_degree(degrees, 1, shell), *by_element])

    def _low_bodies(self, degrees: Mapping[int, int], shells: Iterable[int]) -> list[AnyFunction]:
        """Functions of `distances` up to these degrees, the commonest bodies first."""
        most, elements = FEW_BODIES if self._has_angles else MANY_BODIES, len(self.space.numbers)
        counts = {
            body: self.census.bodies(shape, shell)[body]
            for shape, shell in product(
                self._allowed(degrees) if self._has_distances else (), shells
            )
            if self.census.estimate(shape, shell) <= most
            and elements ** trees.atom_count(shape) <= MAX_KINDS
            for body in self._bodies(shape, shell)
        }
        functions = (
            function
            for body in sorted(counts, key=counts.__getitem__, reverse=True)
            for degree in range(degrees[body.shape] + 1)
            for function in distances.of_degree(body, degree)
        )
        return list(islice(functions, MOST_LOW_BODIES))
