"""The .mbsg file: a model's description, followed by its plan.

LAMMPS reads only the plan. Python reads only the description and plans it again, so its
engine never follows an index that came from a file. The checksum ties the two together.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path
from typing import Any, get_args

import numpy as np
from ase.data import atomic_masses, atomic_numbers

from mbpot.arrays import table
from mbpot.basis import trees
from mbpot.basis.angles import (
    EMBEDDED,
    LEARNED,
    SHAPES,
    STARS,
    Bond,
    Function,
    bond_count,
    functions_of,
    unit_function,
)
from mbpot.basis.basis import AnyFunction, Basis
from mbpot.basis.distances import MAX_DEGREE, DistanceFunction, spelled
from mbpot.basis.embedding import MAX_UNITS, Embedding
from mbpot.basis.polynomials import Family, Name
from mbpot.basis.radial import Core, Shell
from mbpot.basis.splines import MAX_INTERVALS
from mbpot.errors import InputError
from mbpot.files import write_atomically
from mbpot.model.bodies import node_amplitudes, plan_bodies
from mbpot.model.model import Model
from mbpot.model.plan import Planner, plan
from mbpot.model.shipped import model_path
from mbpot.model.tables import format_file, parse_file
from mbpot.model.uncertainty import Sketch, Uncertainty
from mbpot.model.wall import Wall

MAX_CUTOFF = 20.0  # Å
MAX_PROBES = 128
OPTIONAL_TERMS = "distances", "wall", "learned", "embedding"
ANGLE_COLUMNS, DISTANCE_COLUMNS = 3 + 4 * len(Bond._fields), 2 + 5 + 10
Shaped = Callable[[str, int | None, int], np.ndarray]  # a table, with its rows and columns checked


def save_model(model: Model, path: str | Path) -> None:
    basis = model.basis
    contents = basis.distances, model.wall, basis.learned_bonds, basis.embedding_in_use
    terms = ["angles", *compress(OPTIONAL_TERMS, contents)]
    values = {
        "elements": " ".join(basis.symbols),
        "terms": " ".join(terms),
        "baseline": model.baseline,
        **({"distances.polynomials": basis.family.name} if basis.distances else {}),
        **{f"record.{key}": value for key, value in model.record.items()},
    }
    comment = "A many-body potential for mbpot's MBSGCalculator and pair_style mbsg. UNITS: metal"
    write_atomically(Path(path), format_file(comment, values, _description(model) | _plan(model)))


def _description(model: Model) -> dict[str, np.ndarray]:
    basis = model.basis
    of_angles, of_distances = np.split(model.coefficients[:, None], [len(basis.angles)])
    tables = {
        "one_body": model.one_body[None],
        "masses": atomic_masses[None, list(basis.numbers)],
        "core.outer": basis.core.outer,
        "core.width": basis.core.width,
        "weights": basis.weights,
        "angles.functions": _angle_rows(basis.angles),
        "angles.coefficients": of_angles,
    }
    for k, shell in enumerate(basis.shells):
        tables |= {f"shell{k}.cutoff": shell.cutoff, f"shell{k}.recurrence": shell.recurrence}
    if bonds := basis.learned_bonds:
        tables["learned.channels"] = table([bond[:3] for bond in bonds], 3)
        values = np.array([basis.shells[bond.shell].learned[bond.l, bond.n] for bond in bonds])
        tables["learned.values"] = values.reshape(-1, values.shape[-1])
    if embedding := basis.embedding_in_use:
        tables["embedding.inputs"] = _angle_rows(embedding.inputs)
        tables |= {"embedding.weights": embedding.weights, "embedding.biases": embedding.biases}
    if basis.distances:
        rows = [(f.shape, f.shell, *f.elements, *f.degrees) for f in basis.distances]
        tables["distances.functions"] = _padded(rows, DISTANCE_COLUMNS)
        tables["distances.coefficients"] = of_distances
        tables["distances.taper"] = np.array([[basis.family.taper]])
    if wall := model.wall:
        tables |= {"wall.onsets": wall.onsets[None], "wall.strength": np.array([[wall.strength]])}
    if found := model.uncertainty:
        for name, sketch in (("grade", found.grade), ("posterior", found.posterior)):
            tables |= {f"{name}.steps": sketch.steps, f"{name}.counts": sketch.counts}
        tables |= {"grade.norms": found.norms[None], "posterior.noise": found.noise}
    return tables


def _angle_rows(functions: Iterable[Function]) -> np.ndarray:
    rows = [
        (f.shape, f.centre, f.L, *(chain(*f.bonds) if f.bonds else [f.unit])) for f in functions
    ]
    return _padded(rows, ANGLE_COLUMNS)


def _padded(rows: list[tuple[int, ...]], columns: int) -> np.ndarray:
    return table([row + (0,) * (columns - len(row)) for row in rows], columns)


def _plan(model: Model) -> dict[str, np.ndarray]:
    tables = {name: rows for part in plan(model) for name, rows in part._asdict().items()}
    if not model.basis.learned_bonds:
        del tables["learned"], tables["splines"]
    if not model.basis.embedding_in_use:
        for name in ("embedded", "inputs", "unit_weights", "biases", "rests"):
            del tables[name]
    if model.basis.distances:
        bodies = plan_bodies(model.basis)
        own = bodies._asdict() | {"amplitudes": node_amplitudes(bodies, model.coefficients)}
        tables |= {f"body.{name}": rows for name, rows in own.items()}
    if model.uncertainty:
        tables["functions"] = Planner(model.basis).functions()
    return {f"plan.{name}": rows for name, rows in tables.items()}


def model_of(model: Model | str | Path) -> Model:
    """A model as it is, or that of a file or a shipped name."""
    return model if isinstance(model, Model) else load_model(model)


def load_model(path: str | Path) -> Model:
    values, tables = parse_file(model_path(path))
    try:
        return _model(values, tables)
    except KeyError as error:
        raise InputError(f"{path} is corrupt: it lacks or does not know {error}") from None
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path} is corrupt: {error}") from None


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


def _model(values: dict[str, Any], tables: dict[str, np.ndarray]) -> Model:
    numbers = tuple(atomic_numbers[symbol] for symbol in values["elements"].split())
    count = len(numbers)
    _require(0 < count == len(set(numbers)) and min(numbers) > 0, "list of elements")
    terms = set(values["terms"].split())
    _require({"angles"} <= terms <= {"angles", *OPTIONAL_TERMS}, "list of terms")

    def shaped(name: str, rows: int | None, columns: int) -> np.ndarray:
        found = tables[name]
        _require(found.shape[1] == columns and rows in (None, len(found)), f"shape of {name}")
        return found

    core = Core(shaped("core.outer", count, count), shaped("core.width", count, count))
    _require((core.width > 0).all() and (core.width < core.outer).all(), "core")
    shells: list[Shell] = []
    while not shells or f"shell{len(shells)}.cutoff" in tables:
        name = f"shell{len(shells)}"
        shell = Shell(shaped(f"{name}.cutoff", count, count), shaped(f"{name}.recurrence", None, 3))
        _require((core.outer < shell.cutoff).all() and shell.cutoff.max() <= MAX_CUTOFF, "cutoff")
        _require(len(shell.recurrence), f"{name}.recurrence")
        shells.append(shell)
    if "learned" in terms:
        shells = _with_learned(shells, shaped, count, tables["learned.values"].shape[1])
    weights = shaped("weights", None, count)
    _require(len(weights) and (weights[0] == 1).all(), "first row of weights")
    basis = Basis(numbers, core, tuple(shells), weights)
    if "embedding" in terms:
        basis = replace(basis, embedding=_embedding(shaped, basis))
    functions: list[AnyFunction] = [
        _angle_function(row, basis)
        for row in _indices(shaped, "angles.functions", ANGLE_COLUMNS, LEARNED)
    ]
    coefficients = shaped("angles.coefficients", len(functions), 1)[:, 0]
    if "distances" in terms:
        family = Family(values["distances.polynomials"], shaped("distances.taper", 1, 1).item())
        _require(family.name in get_args(Name) and 0 < family.taper <= 1, "polynomials or taper")
        basis = replace(basis, family=family)
        rows = _indices(shaped, "distances.functions", DISTANCE_COLUMNS)
        functions += [_distance_function(row, basis) for row in rows]
        coefficients = np.append(coefficients, shaped("distances.coefficients", len(rows), 1))
    return Model(
        basis.with_functions(functions),
        coefficients,
        shaped("one_body", 1, count)[0],
        str(values["baseline"]),
        {key[7:]: value for key, value in values.items() if key.startswith("record.")},
        _uncertainty(tables, shaped, count, len(functions)) if "grade.counts" in tables else None,
        _wall(shaped, len(shells)) if "wall" in terms else None,
    )


def _with_learned(shells: list[Shell], shaped: Shaped, elements: int, knots: int) -> list[Shell]:
    channels = _indices(shaped, "learned.channels", 3)
    _require(0 < knots <= MAX_INTERVALS, "number of knots")
    _require(all(shell < len(shells) for _, _, shell in channels), "learned.channels")
    values = shaped("learned.values", len(channels) * elements**2, knots)
    rows = list(zip(channels, values.reshape(-1, elements, elements, knots), strict=True))
    return [
        replace(shell, learned={(l, n): knotted for (l, n, owner), knotted in rows if owner == k})
        for k, shell in enumerate(shells)
    ]


def _embedding(shaped: Shaped, basis: Basis) -> Embedding:
    rows = _indices(shaped, "embedding.inputs", ANGLE_COLUMNS, LEARNED)
    inputs = tuple(_angle_function(row, basis) for row in rows)
    _require(inputs and all(f.shape in STARS and not f.centre for f in inputs), "embedding.inputs")
    weights = shaped("embedding.weights", None, len(inputs))
    _require(0 < len(weights) <= MAX_UNITS, "number of units")
    return Embedding(inputs, weights, shaped("embedding.biases", len(weights), len(basis.numbers)))


def _indices(shaped: Shaped, name: str, columns: int, least: int = 0) -> list[list[int]]:
    rows = shaped(name, None, columns)
    _require(((rows >= least) & (rows < 1000) & (rows % 1 == 0)).all(), f"index in {name}")
    return rows.astype(int).tolist()


def _wall(shaped: Shaped, shells: int) -> Wall:
    wall = Wall(shaped("wall.onsets", 1, shells)[0], shaped("wall.strength", 1, 1).item())
    _require((wall.onsets > 0).all() and wall.strength >= 0, "wall")
    return wall


def _uncertainty(
    tables: dict[str, np.ndarray], shaped: Shaped, elements: int, functions: int
) -> Uncertainty:
    def sketch(name: str) -> Sketch:
        probes = tables[f"{name}.counts"].shape[1]
        counts = shaped(f"{name}.counts", elements + functions, probes)
        is_whole = (counts % 1 == 0) & (abs(counts) < 2**53)
        _require(0 < probes <= MAX_PROBES and is_whole.all(), f"{name}.counts")
        return Sketch(shaped(f"{name}.steps", len(counts), 1), counts.astype(np.int64))

    norms, noise = shaped("grade.norms", 1, elements)[0], shaped("posterior.noise", 1 + elements, 2)
    _require((norms > 0).all(), "grade.norms")
    _require((noise >= 0).all(), "posterior.noise")
    return Uncertainty(sketch("grade"), norms, sketch("posterior"), noise)


def _angle_function(row: list[int], basis: Basis) -> Function:
    shape, centre, L, unit = row[:4]
    _require(0 <= centre < len(basis.weights), f"function {row}")
    if shape == EMBEDDED and basis.embedding:
        _require(0 <= unit < len(basis.embedding.weights), f"function {row}")
        return unit_function(unit, centre)
    _require(shape in SHAPES, f"shape {shape}")
    bonds = tuple(Bond(*row[3 + 4 * k : 7 + 4 * k]) for k in range(bond_count(shape)))
    function = Function(shape, bonds, L, centre)
    _require(
        all(min(b[:3]) >= 0 and b.shell < len(basis.shells) for b in bonds)
        and all(map(basis.has_channel, bonds))
        and function in functions_of(shape, bonds, centre),
        f"function {row}",
    )
    return function


def _distance_function(row: list[int], basis: Basis) -> DistanceFunction:
    shape, shell, *rest = row
    _require(shape in SHAPES, f"shape {shape}")
    atoms, pairs = trees.atom_count(shape), len(trees.pairs(shape))
    function = DistanceFunction(shape, tuple(rest[:atoms]), tuple(rest[atoms:][:pairs]), shell)
    _require(
        shell < len(basis.shells)
        and max(function.elements) < len(basis.numbers)
        and max(function.degrees) <= MAX_DEGREE
        and function == spelled(function),
        f"function {row}",
    )
    return function
