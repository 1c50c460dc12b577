"""Data sets stored as arrays over frames: NumPy archives and DeePMD folders."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mbpot.data.formats.text import open_text, unpacked
from mbpot.data.keys import given_keys
from mbpot.data.options import ReadOptions
from mbpot.data.record import Record, numbers_of_types
from mbpot.errors import InputError

_NPZ_NAMES = {
    "numbers": ("z", "nuclear_charges", "atomic_numbers", "numbers"),
    "positions": ("r", "coords", "positions"),
    "cell": ("lattice", "cell", "cells"),
    "pbc": ("pbc",),
    "energy": ("e", "energies", "energy"),
    "forces": ("f", "forces", "force"),
    "stress": ("stress", "stresses"),
    "virial": ("virial", "virials"),
}
_SHARED_RANK = {"numbers": 1, "cell": 2, "pbc": 1}  # stored once for all frames at this rank


def read_npz(path: Path, options: ReadOptions) -> Iterator[Record]:
    """Archives with the names of sGDML, rMD17 or NequIP."""
    with unpacked(path) as plain, np.load(plain, allow_pickle=False) as archive:
        names = _npz_names(list(archive), options)
        units = {
            name: archive[name].astype(str).item() for name in archive if name.endswith("_unit")
        }
        if not {"numbers", "positions"} <= names.keys():
            raise InputError(f"expected arrays z and R, but found {', '.join(archive)}")
        arrays = {role: archive[name] for role, name in names.items()}
    if names.get("cell") == "lattice" and not np.allclose(arrays["cell"], arrays["cell"].mT):
        raise InputError(
            "versions of sGDML differ on whether the vectors of 'lattice' are rows or columns: "
            "save it as 'cell', one vector a row"
        )
    count = len(arrays["positions"])
    for role, array in arrays.items():
        if array.ndim == _SHARED_RANK.get(role):
            arrays[role] = np.broadcast_to(array, (count, *array.shape))
    for values in _rows(arrays, count):
        structure = [values.pop(role, None) for role in ("numbers", "positions", "cell", "pbc")]
        numbers, positions, cell, pbc = structure
        yield Record(numbers, positions, cell, pbc, values | units, unstated=("energy_unit",))


def _npz_names(stored: list[str], options: ReadOptions) -> dict[str, str]:
    """A record's key -> the archive's. With `old_energies` go `old_forces`, and never `forces`."""
    spelling = {name.lower(): name for name in stored}
    given = {role: given_keys(getattr(options, f"{role}_key", None)) for role in _NPZ_NAMES}
    family = "{}"
    for role in ("forces", "energy"):
        usual = "|".join(_NPZ_NAMES[role])
        for key in given[role]:
            pattern, replaced = re.subn(
                rf"(?<![a-z])({usual})(?![a-z])", "{}", key.lower(), count=1
            )
            # Where the usual name is not there, the named array is the only one of its kind.
            if not spelling.keys().isdisjoint(_NPZ_NAMES[role]):
                family = pattern if replaced else key.lower() + "_{}"
    names = {}
    for role, usual_names in _NPZ_NAMES.items():
        pattern = family if hasattr(options, f"{role}_key") else "{}"
        wanted = [key.lower() for key in given[role]] or [
            pattern.replace("{}", n) for n in usual_names
        ]
        if name := next((spelling[key] for key in wanted if key in spelling), None):
            names[name if given[role] else role] = name
    return names


def read_deepmd(path: Path, options: ReadOptions) -> Iterator[Record]:
    """One DeePMD system, raw or npy."""
    try:
        import dpdata
    except ImportError:
        raise InputError("DeePMD folders need dpdata: pip install 'mbpot[formats]'") from None
    sets = sorted(path.glob("set.*"))
    has_energy = (sets[0] / "energy.npy" if sets else path / "energy.raw").exists()
    system = dpdata.LabeledSystem if has_energy else dpdata.System
    data = system(str(path), fmt="deepmd/npy" if sets else "deepmd/raw").data
    elements = options.elements
    if (path / "type_map.raw").exists():
        with open_text(path / "type_map.raw") as stream:
            names = tuple(stream.read().split())
        if "Type_0" not in names:  # what dpdata writes for unknown elements
            elements = names
    count = len(data["coords"])
    roles = {"coords": "coords", "cell": "cells", "energy": "energies"}
    roles |= {"forces": "forces", "virial": "virials"}
    arrays: dict[str, Any] = {role: data[name] for role, name in roles.items() if name in data}
    # In the mixed layout type.raw is a dummy, and each frame has its own types.
    mixed = [np.load(file) for file in sorted(path.glob("set.*/real_atom_types.npy"))]
    arrays["types"] = np.concatenate(mixed) if mixed else [data["atom_types"]] * count
    for values in _rows(arrays, count):
        numbers = numbers_of_types(values.pop("types"), elements, first=0)
        yield Record(
            numbers, values.pop("coords"), values.pop("cell"), not data.get("nopbc"), values
        )


def _rows(arrays: dict[str, Any], count: int) -> Iterator[dict[str, Any]]:
    for name, array in arrays.items():
        if len(array) != count:
            raise InputError(f"there are {count} frames of positions, but {len(array)} of {name}")
    for index in range(count):
        yield {name: array[index] for name, array in arrays.items()}
