"""Structures like a model's training data, found with nothing but the model.

Its grade says which structures it knows. So its crystals and the new frames are strained, cleaved,
given vacancies and heated; what has a low grade is kept, and is the start of further changes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np
from ase.build import bulk, surface
from ase.data import chemical_symbols, covalent_radii, reference_states
from numpy.random import Generator

from mbpot.arrays import Floats, Ints
from mbpot.data.frame import Frame
from mbpot.engine.design import batches, system_of_frames
from mbpot.engine.uncertainty import Variances
from mbpot.fit.problem.problem import REPLAY
from mbpot.fit.problem.survey import Survey, survey_of
from mbpot.fit.stability import structures
from mbpot.fit.stability.dynamics import quench
from mbpot.fit.stability.hunt import CONTACT, HOTTEST_MOLECULE
from mbpot.fit.stability.wall import FAR, walls_for
from mbpot.model.model import Model
from mbpot.scoring.counts import atom_counts, composition, random_frames

KNOWN = 2.0  # the highest grade that is ordinary for frames like the training data
SEED_ATOMS = 600  # of the new frames, and again of random cells that may relax to a crystal
CRYSTALS = 4  # for each element
BATCH, BATCHES = 500, 50  # atoms that move together; the most batches, should few be known
STATES = 3  # kept of one run, whose others are much alike
HOTTEST = 0.15  # kT in binding energies, which melts a crystal within a few vibrations
STRAINS = 0.003, 0.1  # the least and the most of a crystal, at random in between
MIXED = 0.3  # the share of the starts that get other elements
WIDTH = 2.8  # of a cell for dynamics, in nearest-neighbour distances
VACUUM = 6.0  # Å on each side of a slab


def grades_of(model: Model, frames: Sequence[Frame]) -> Floats:
    """(frames,) that of each frame's worst atom."""
    grades, basis, worst = Variances(model, 1).grades, model.basis, [np.zeros(0)]
    for batch in batches(frames, 4 * BATCH):
        sizes, system = atom_counts(batch), system_of_frames(batch, basis.numbers, basis.cutoff)
        worst.append(np.maximum.reduceat(grades(system), np.cumsum(sizes) - sizes))
    return np.concatenate(worst)


def replay_structures(model: Model, new: Sequence[Frame], atoms: int) -> list[Frame]:
    """About so many atoms in structures that the model knows; fewer if those are hard to find."""
    rng, numbers = np.random.default_rng(0), model.basis.numbers
    seeds = [_with_known_elements(new[k], numbers) for k in random_frames(new, SEED_ATOMS)]
    survey = survey_of(seeds, numbers)
    if not model.wall:  # or a cell that finds a hole would shrink without end
        model = replace(model, wall=walls_for(model.basis, seeds, seeds, [FAR])[0])
    crystals = _crystals(model, survey, rng)
    kept = list(compress(crystals, grades_of(model, crystals) < KNOWN))
    hottest = HOTTEST_MOLECULE if survey.is_molecular else HOTTEST * survey.binding
    for _ in range(BATCHES):
        starts, still = list[Frame](), list[Frame]()
        while sum(map(len, starts)) < BATCH:
            source = (crystals, crystals, crystals, kept or seeds, seeds)[rng.integers(5)]
            start = source[rng.choice(len(source), p=_chances(source, kept))]
            if start.pbc.all() and not survey.is_molecular:
                if source is crystals:
                    still += [_strained(start, rng) for _ in range(STATES)]
                    still += [
                        _alloyed(start, numbers, rng) for _ in range(STATES * (len(numbers) > 1))
                    ]
                    start = _with_defect(start, survey.spacing, rng)
                start = _mixed(start, numbers, rng) if rng.random() < MIXED else start
                start = _strained(start, rng, STRAINS[1] / 3)
            starts.append(start)
        kT = hottest * rng.random(len(starts)) ** 2  # evenly spread in the size of the forces
        kept += compress(still, grades_of(model, still) < KNOWN)
        runs = _runs(model, survey, starts, kT, rng)
        grades = np.split(grades_of(model, [*chain(*runs)]), np.cumsum([*map(len, runs)])[:-1])
        for run, of_run in zip(runs, grades, strict=True):
            kept += _some_known(run, of_run, rng)
        if sum(map(len, kept)) >= atoms:
            break
    return [Frame.of(frame.to_atoms(), group=REPLAY, source=REPLAY) for frame in kept]


def _elements(frame: Frame) -> frozenset[int]:
    return frozenset(frame.numbers.tolist())


def _chances(frames: Sequence[Frame], kept: Sequence[Frame]) -> Floats:
    """Each set of elements gets its turn, the sooner the fewer of its atoms are kept so far."""
    rivals, atoms = Counter(map(_elements, frames)), Counter[frozenset[int]]()
    for frame in kept:
        atoms[_elements(frame)] += len(frame)
    chances = np.array([1 / rivals[e] / (BATCH + atoms[e]) ** 2 for e in map(_elements, frames)])
    return chances / chances.sum()


def _some_known(run: Sequence[Frame], grades: Floats, rng: Generator) -> list[Frame]:
    """By their leverage, the grade squared: states near the perfect crystal say little."""
    draws = rng.exponential(size=len(run)) / np.maximum(grades, 1e-6) ** 2
    return [run[k] for k in draws.argsort() if grades[k] < KNOWN][:STATES]


def _runs(
    model: Model, survey: Survey, starts: Sequence[Frame], kT: Floats, rng: Generator
) -> list[list[Frame]]:
    """The states of each start as it is heated, then relaxed."""
    limits = np.full(len(starts), -np.inf)
    runs: list[list[Frame]] = [[] for _ in starts]
    for k, frame in quench(model, starts, kT, limits, limits, survey.stiffness, rng):
        runs[k].append(frame)
    return runs


def _with_known_elements(frame: Frame, numbers: Sequence[int]) -> Frame:
    """Each new element gives way to the known one that is nearest in size."""
    radii = covalent_radii[list(numbers)]
    nearest = np.take(numbers, abs(covalent_radii[frame.numbers, None] - radii).argmin(axis=1))
    known = np.where(np.isin(frame.numbers, numbers), frame.numbers, nearest)
    return _with_numbers(Frame.of(frame.to_atoms()), known)


def _with_numbers(frame: Frame, numbers: Ints) -> Frame:
    growth = covalent_radii[numbers].sum() / covalent_radii[frame.numbers].sum()
    return structures.scaled(replace(frame, numbers=numbers), growth)


def _crystals(model: Model, survey: Survey, rng: Generator) -> list[Frame]:
    """The relaxed structures that the model knows best, first for each set of elements.

    They start from the new frames, the elements' usual crystals, and random cells.
    """
    starts, numbers = list(survey.sample), np.array(survey.numbers)
    if not survey.is_molecular:
        usual = [z for z in numbers if _has_simple_crystal(z)]
        starts += [Frame.of(bulk(chemical_symbols[z])) for z in usual]
        contacts, counts = CONTACT * model.basis.core.outer, composition(starts, survey.numbers)
        limit = sum(map(len, starts)) + SEED_ATOMS
        while sum(map(len, starts)) < limit:
            formula, cell = rng.choice(counts), structures.KINDS[:1]
            starts.append(structures.random_structure(numbers, contacts, formula, rng, cell))
    for _ in range(2):  # one relaxation changes a cell only so far
        starts = [run[-1] for run in _runs(model, survey, starts, np.zeros(len(starts)), rng)]
    grades = grades_of(model, starts)
    order = [k for k in grades.argsort() if grades[k] < max(KNOWN, 1.5 * grades.min())]
    kinds = [_elements(starts[k]) for k in order]
    repeats = [kinds[:place].count(kind) for place, kind in enumerate(kinds)]
    return [starts[order[k]] for k in np.argsort(repeats, kind="stable")[: CRYSTALS * len(numbers)]]


def _has_simple_crystal(z: int) -> bool:
    return (reference_states[z] or {}).get("symmetry") in ("fcc", "bcc", "hcp", "diamond")


def _strained(frame: Frame, rng: Generator, most: float = STRAINS[1]) -> Frame:
    """By a change of volume, a shear, or both."""
    size = STRAINS[0] * (most / STRAINS[0]) ** rng.random()
    strain = rng.normal() * np.eye(3) * rng.random() + rng.normal(size=(3, 3)) * rng.random()
    matrix = np.eye(3) + size * np.clip(strain + strain.T, -4, 4) / 2
    return replace(frame, positions=frame.positions @ matrix, cell=frame.cell @ matrix)


def _mixed(frame: Frame, numbers: Sequence[int], rng: Generator) -> Frame:
    """With one element on a random share of the sites."""
    is_changed = rng.random(len(frame)) < rng.random()
    return _with_numbers(frame, np.where(is_changed, rng.choice(numbers), frame.numbers))


def _alloyed(crystal: Frame, numbers: Sequence[int], rng: Generator) -> Frame:
    """A small cell, mixed and strained. Energies are one to a frame, so they need many frames."""
    cell = Frame.of(crystal.to_atoms().repeat(rng.integers(1, 4, 3) if len(crystal) < 4 else 1))
    return _strained(_mixed(cell, numbers, rng), rng)


def _with_defect(crystal: Frame, spacing: float, rng: Generator) -> Frame:
    """A cell large enough for dynamics: whole, cleaved, or with a vacancy."""
    atoms, kind = crystal.to_atoms(), rng.choice(["none", "none", "surface", "vacancy"])
    if kind == "surface" and len(atoms) < structures.HOT_ATOMS:
        plane = rng.integers(-1, 3, 3)
        plane = plane // np.gcd.reduce(plane) if plane.any() else [1, 0, 0]
        height = 1 / np.linalg.norm(plane @ atoms.cell.reciprocal())
        layers = int(np.ceil(2 * WIDTH * spacing / height))
        atoms = surface(atoms, plane, layers, VACUUM, periodic=True)
        spacing /= 2
    atoms.set_cell(atoms.cell.minkowski_reduce()[0])
    atoms *= np.ceil(WIDTH * spacing / atoms.cell.lengths()).astype(int)
    if kind == "vacancy" and len(atoms) > 1:
        del atoms[int(rng.integers(len(atoms)))]
    return Frame.of(atoms)
