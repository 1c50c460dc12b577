"""Extended and plain XYZ.

ASE's reader is not used: it seeks, which takes minutes in a gzipped file, stops without a word at
a blank line, refuses a six-number `stress`, and takes `lattice=` for an ordinary key.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mbpot.arrays import Ints
from mbpot.data.formats.text import open_text
from mbpot.data.options import ReadOptions
from mbpot.data.record import Record, atom_count, floats, numbers_of_symbols, numbers_of_types
from mbpot.errors import InputError

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_PAIR = re.compile(
    rf"({_QUOTED}|[^\s=]+)"
    rf"(?:\s*=(?:\s+(?![^\s=\"]+=))?({_QUOTED}|'[^']*'|\{{[^{{}}]*\}}|\[[^=]*\]|\S*))?"
)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
_ATOM_LINE = re.compile(rf"\s*\w+(\s+{_NUMBER}){{3,}}\s*")
_TRUTH = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}

_FALSE = ["F", "False", "false", "0"]


def read(path: Path, options: ReadOptions) -> Iterator[Record]:
    with open_text(path) as stream:
        filled = filter(str.strip, stream)
        for line in filled:
            count = atom_count(line.lstrip("\ufeff"))  # joined files keep their byte-order marks
            comment, rows = next(stream, ""), []
            if not comment.strip():  # an empty comment, or a blank line before the comment
                comment = next(filled, "")
                if _ATOM_LINE.fullmatch(comment):
                    comment, rows = "", [comment.split()]
            rows += [row.split() for row in islice(filled, count - len(rows))]
            if len(rows) < count:
                raise InputError(f"the file ends after {len(rows)} of {count} atoms")
            yield _record(comment.strip(), rows, options)


def _record(comment: str, rows: list[list[str]], options: ReadOptions) -> Record:
    info = _pairs(comment)
    spelling = {key.lower(): key for key in info}
    layout, cell, pbc = (
        info.pop(spelling.get(k, ""), None) for k in ("properties", "lattice", "pbc")
    )
    # MD17's layout: the comment is the energy, and forces follow the positions.
    bare_energy = bool(re.fullmatch(_NUMBER, comment)) and not comment.isdecimal()
    if bare_energy:
        info = {"energy": comment}
    if layout is None:
        layout = "species:S:1:pos:R:3"
        if extra := max(len(rows[0]) - 4, 0):
            layout += f":{'forces' if bare_energy and extra == 3 else 'columns'}:R:{extra}"
    arrays = _columns(layout, rows)
    names = {name.lower(): name for name in arrays}
    positions = arrays.pop(names.get("pos") or names.get("positions", ""), None)
    species, z = (arrays.pop(names.get(name, ""), None) for name in ("species", "z"))
    if positions is None or (species is None and z is None):
        raise InputError(f"Properties={layout} lacks species or pos")
    numbers = _numbers(species, z, options)
    unstated = ("energy_unit",) if bare_energy else ()
    record = Record(numbers, positions, cell, _pbc(pbc), info, arrays, unstated=unstated)
    if "move_mask" in arrays:  # how ASE saves constraints: one flag an atom, or three
        record.fixed = np.broadcast_to(np.isin(arrays["move_mask"], _FALSE), (len(rows), 3))
    return record


def _pairs(comment: str) -> dict[str, str]:
    """The key=value pairs of a comment line, as text."""
    info: dict[str, str] = {}
    for key, value in _PAIR.findall(comment):
        if value and info.setdefault(_unquoted(key), text := _unquoted(value)) != text:
            raise InputError(f"the key {key} is given twice")
    return info


def _unquoted(text: str) -> str:
    if text[0] not in "\"'{":
        return text
    if len(text) < 2 or text[-1] != text[0].replace("{", "}"):
        raise InputError(f"the quote in {text[:40]} is not closed")
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])


def _columns(layout: str, rows: list[list[str]]) -> dict[str, Any]:
    """Name -> words (atoms, width)."""
    if not re.fullmatch(r"([^:]+:[RISLrisl]:\d{1,6}(:|$))+", layout):
        raise InputError(f"Properties={layout[:80]} is not a list of NAME:TYPE:COLUMNS")
    fields = layout.rstrip(":").split(":")
    widths = [int(width) for width in fields[2::3]]
    total = sum(widths)
    for index, row in enumerate(rows, 1):
        if len(row) != total:
            line = " ".join(row)[:60]
            raise InputError(
                f"atom {index} of {len(rows)} has {len(row)} columns, not {total}: {line!r}"
            )
    table, arrays, start = np.array(rows, dtype=object), {}, 0
    for name, width in zip(fields[::3], widths, strict=True):
        arrays[name] = table[:, start : start + width]
        start += width
    return arrays


def _numbers(species: Any, z: Any, options: ReadOptions) -> Ints:
    if species is not None and not all(map(str.isdecimal, species[:, 0])):
        return numbers_of_symbols(species[:, 0])
    if z is not None:
        return floats(z, "Z", (len(z), 1)).ravel().astype(int)
    return numbers_of_types(species[:, 0], options.elements, first=1)


def _pbc(text: str | None) -> list[bool] | None:
    if text is None:
        return None
    words = re.findall(r"\w+", text.lower())
    if len(words) not in (1, 3) or not set(words) <= _TRUTH.keys():
        raise InputError(f'pbc is {text[:40]!r}, not three flags such as "T T F"')
    return [_TRUTH[word] for word in words]
