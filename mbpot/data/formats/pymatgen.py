"""Structures that pymatgen wrote as JSON, with their labels beside them.

The JSON is read as plain data: pymatgen's own decoder imports whatever module a file names.
"""

import json
import re
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from mbpot.data.codes.vasp import has_converged
from mbpot.data.formats.text import open_text
from mbpot.data.options import ReadOptions
from mbpot.data.record import Flaw, Record, floats, numbers_of_symbols
from mbpot.data.units import KBAR, Units
from mbpot.errors import InputError

_NEXT_VALUE = re.compile(r"\S")


def read(path: Path, options: ReadOptions) -> Iterator[Record]:
    """One JSON value, or one to a line."""
    with open_text(path) as stream:
        text, end = stream.read(), 0
    while start := _NEXT_VALUE.search(text, end):
        try:
            value, end = json.JSONDecoder().raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"the JSON is damaged or cut off in line {error.lineno}") from None
        yield from _search(value, {}, options)


def _search(value: Any, incar: dict[str, Any], options: ReadOptions) -> Iterator[Record]:
    """The entries at any depth. `incar` holds the settings of the VASP run around them."""
    if isinstance(value, list):
        for item in value:
            yield from _search(item, incar, options)
    elif isinstance(value, dict):
        if isinstance(given := value.get("input"), dict):
            incar = (given.get("parameters") or {}) | (given.get("incar") or {})
        structure = value.get("structure") or value.get("molecule")
        # The summary of a run repeats its last step.
        if steps := value.get("calcs_reversed") or value.get("ionic_steps"):
            yield from _search(steps, incar, options)
        elif "sites" in value:
            yield _record(value, {}, options)
        elif isinstance(structure, dict) and "sites" in structure and "output" not in value:
            record = _record(structure, value, options)
            yield _vasp_step(record, value, incar) if "e_fr_energy" in value else record
        else:
            yield from _search(value.get("output") or list(value.values()), incar, options)


def _record(structure: dict[str, Any], entry: dict[str, Any], options: ReadOptions) -> Record:
    sites, lattice = structure["sites"], structure.get("lattice") or {}
    if any(len(site["species"]) != 1 or site["species"][0].get("occu", 1) != 1 for site in sites):
        raise InputError("a site is only partly occupied")
    numbers = numbers_of_symbols([site["species"][0]["element"] for site in sites])
    cell = _plain(lattice.get("matrix"))
    if "xyz" in sites[0]:
        positions = np.array([site["xyz"] for site in sites])
    else:
        positions = np.array([site["abc"] for site in sites]) @ floats(cell, "the cell", (3, 3))
    record = Record(numbers, positions, cell, lattice.get("pbc"))
    for key in sites[0].get("properties") or {}:
        record.arrays[key] = [site["properties"].get(key) for site in sites]
    for part in (structure.get("properties"), entry.get("data"), entry, entry.get("outputs")):
        values = {key: _plain(value) for key, value in (part or {}).items()}
        record.info |= {
            k: v for k, v in values.items() if v is not None and not isinstance(v, dict)
        }
    record.info.pop("energy_adjustments", None)  # empirical, and without forces
    if "group" in record.info:
        record.info["config_type"] = record.info["group"]
    for key in [key for key in record.info if "stress" in key.lower()]:
        if np.size(record.info[key]) == 6:  # even mlearn's own sets differ in it
            record.note = "stress left out, as the order of its six numbers is not stated"
        elif np.size(record.info[key]) == 9 and not options.stress_unit:
            record.note = "stress left out for lack of --stress-unit and --stress-sign"
        else:
            continue
        del record.info[key]
    return record


def _vasp_step(record: Record, step: dict[str, Any], incar: dict[str, Any]) -> Record:
    """An ionic step, whose numbers are as in vasprun.xml."""
    volume = abs(np.linalg.det(floats(record.cell, "the cell", (3, 3))))
    record.info = {"free_energy": step["e_fr_energy"] - incar.get("PSTRESS", 0) * KBAR * volume}
    record.info |= {key: _plain(step[key]) for key in ("forces", "stress") if step.get(key)}
    record.units, record.note = Units(stress=-KBAR), ""
    if energies := [scf["e_fr_energy"] for scf in step.get("electronic_steps") or []]:
        *_, before, last = [inf, *energies]
        if not has_converged(
            len(energies), incar.get("NELM", inf), last - before, incar.get("EDIFF", 0)
        ):
            record.flaw = Flaw.UNCONVERGED
    return record


def _plain(value: Any) -> Any:
    """A NumPy array is saved as an object around its list."""
    return value["data"] if isinstance(value, dict) and value.get("@module") == "numpy" else value
