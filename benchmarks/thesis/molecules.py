"""Section 8.2, on MD17: energies alone, bonds up to 2 Å, and errors on 1000 other frames."""

from functools import cache

import numpy as np
from ase.units import kcal, mol
from common import DATA, as_in_the_thesis, print_row

from mbpot import Frame, Model, Settings, fit_model, read_frames
from mbpot.basis.basis import Basis
from mbpot.basis.trees import atom_count
from mbpot.fit.progress import SILENT
from mbpot.fit.search.search import find_front
from mbpot.fit.solve.dual import quicker_ridge
from mbpot.fit.task import Task
from mbpot.scoring.predict import predict

NAMES = (
    "aspirin",
    "benzene",
    "ethanol",
    "malonaldehyde",
    "naphthalene",
    "salicylic",
    "toluene",
    "uracil",
)
IN_TABLE_8_2 = ("aspirin", "benzene", "ethanol", "salicylic", "toluene", "uracil")
SHAPES = {2: (2,), 3: (2, 3), 4: (2, 3, 41, 42)}  # by the most atoms in a body
# The thesis's p, and the total degrees that stand for it in pairs, triples and four atoms.
DEGREES = {5: (5, 3, 1), 10: (10, 6, 2), 15: (15, 8, 4)}


@cache
def frames(name: str, part: str) -> list[Frame]:
    return read_frames([DATA / "md17" / f"{name}-{part}.extxyz.gz"])


def posed(name: str, count: int = 1000, **changes: object) -> Task:
    return as_in_the_thesis(
        frames(name, "train")[:count], force_weight=0, cutoffs=(2.0,), **changes
    )


def errors(name: str, model: Model) -> np.ndarray:
    """For each test frame, in kcal/mol."""
    test = frames(name, "test")
    return (
        np.array([p.energy - f.energy for p, f in zip(predict(model, test), test, strict=True)])
        * mol
        / kcal
    )


def fitted(task: Task, basis: Basis, penalty: float = 1e-6) -> Model:
    """Only the coefficients, with α from cross-validation."""
    solution = quicker_ridge(task.problem, basis).fit(penalty, tune=True)
    return task.problem.model(basis, solution.whole)


def full_grid(name: str, p: int, atoms: int, count: int = 1000) -> np.ndarray:
    degree = {shape: DEGREES[p][atom_count(shape) - 2] for shape in SHAPES[atoms]}
    task = posed(name, count, degree=degree)
    return errors(name, fitted(task, task.catalogue.given))


def training_size() -> None:
    """Table 8.1: MAE."""
    print_row("molecule", *(counts := range(200, 1001, 200)))
    for name in NAMES:
        print_row(name, *(abs(full_grid(name, 15, 4, count)).mean() for count in counts))


def body_orders() -> None:
    """Figure 8.19: mean squared error / MAE."""
    print_row("p", "atoms", *NAMES)
    for atoms in SHAPES:
        for p in DEGREES:
            found = (full_grid(name, p, atoms) for name in NAMES)
            print_row(p, atoms, *(f"{np.mean(e**2):.2f} / {abs(e).mean():.2f}" for e in found))


def grids() -> None:
    """Table 8.2: the mean squared error of the full grid of each degree, and of algorithm 2."""
    for name in IN_TABLE_8_2:
        fulls = [posed(name, degree=dict.fromkeys(SHAPES[4], p)) for p in range(1, 4)]
        sizes = [len(full.catalogue.given) for full in fulls]
        sparse = [posed(name, shapes=SHAPES[4], search="blocks", max_cost=size) for size in sizes]
        print_row(name, "functions", *sizes)
        print_row(
            "", "full", *(np.mean(errors(name, fitted(f, f.catalogue.given)) ** 2) for f in fulls)
        )
        lasts = {
            k: find_front(t.problem, t.catalogue, SILENT).default for k, t in enumerate(sparse)
        }
        models = (fitted(sparse[k], last.basis, last.penalty) for k, last in lasts.items())
        print_row("", "sparse", *(np.mean(errors(name, model) ** 2) for model in models))


def defaults() -> None:
    """MAE with forces and the default search, which `max_cost` cuts short to save time."""
    for name in NAMES:
        model = fit_model(frames(name, "train"), Settings(max_cost=0.5))
        print_row(name, len(model.basis), abs(errors(name, model)).mean())
