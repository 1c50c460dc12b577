"""A basis from structures alone, for when there is no model yet."""

import random
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mbpot.basis.basis import Basis
from mbpot.basis.index_sets import total_degree
from mbpot.data.frame import Frame
from mbpot.errors import UnstableWarning
from mbpot.fit.fitting import fit_model
from mbpot.fit.problem.survey import survey_of
from mbpot.fit.search.catalogue import Catalogue
from mbpot.fit.settings import Settings
from mbpot.model.model import Model
from mbpot.scoring.counts import elements_in

HEAD_START = {2: 0, 3: 2, 42: 4, 53: 7}  # the degree at which each shape comes in
SAMPLE = 300  # frames
FUNCTIONS_PER_ELEMENT = 100


def starter_model(frames: Sequence[Frame], settings: Settings, size: int | None = None) -> Model:
    """A model to explore with. It has no search, unless the settings ask for one."""
    basis = None
    if settings.max_cost is None and settings.degree is None:
        size = size or FUNCTIONS_PER_ELEMENT * len(elements_in(frames))
        basis = starter_basis(frames, size, settings)
    with warnings.catch_warnings(action="ignore", category=UnstableWarning):  # more labels may come
        return fit_model(frames, settings, basis)


def starter_basis(frames: Sequence[Frame], size: int, settings: Settings) -> Basis:
    """The `size` stars of lowest degree, on radial functions that suit the frames' distances."""
    numbers = elements_in(frames)
    catalogue = Catalogue(survey_of(frames, numbers), replace(settings, degree=None))
    space = replace(catalogue.space, shells=(catalogue.space.shells[catalogue.middle],))
    shapes = {shape: HEAD_START[shape] for shape in HEAD_START.keys() & set[int](settings.shapes)}
    for level in range(40):
        degrees = {shape: level - start for shape, start in shapes.items() if level >= start}
        functions = total_degree(degrees, len(numbers))
        if len(functions) >= size:
            break
    functions.sort(key=lambda f: (f.degree + f.element_degree + shapes[f.shape], f))
    return space.with_functions(sorted(functions[:size]))


def representatives(frames: Iterable[Frame]) -> list[Frame]:
    """A uniform sample of a stream, and the first frame that holds each element."""
    rng, firsts = random.Random(0), dict[int, Frame]()
    sample: list[Frame] = []
    for count, frame in enumerate(frames):
        for number in set(frame.numbers.tolist()):
            firsts.setdefault(number, frame)
        if count < SAMPLE:
            sample.append(frame)
        elif (place := rng.randrange(count + 1)) < SAMPLE:
            sample[place] = frame
    return list(dict.fromkeys([*sample, *firsts.values()]))
