"""The text container of a model file: named tables of numbers and named JSON values."""

import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mbpot.errors import InputError

VERSION = 5
HEADERS = [f"mbsg {version}" for version in range(1, VERSION + 1)]  # each adds to the one before
MAX_BYTES = 256 << 20


def format_file(comment: str, values: Mapping[str, Any], tables: Mapping[str, np.ndarray]) -> str:
    lines = [f"mbsg {VERSION}"]
    lines += [f"value {name} {_one_line(value)}" for name, value in values.items()]
    for name, table in tables.items():
        lines.append(f"table {name} {table.shape[0]} {table.shape[1]}")
        lines += [" ".join(map(repr, row)) for row in table.tolist()]
    return "\n".join([f"# {comment}", *lines, f"end {_checksum(lines)}", ""])


def _one_line(value: Any) -> str:
    """JSON in ASCII. Runs of spaces are escaped, since readers take a run for one space."""
    return json.dumps(value, allow_nan=False).replace("  ", " \\u0020")


def _checksum(lines: list[str]) -> str:
    return f"{zlib.crc32(''.join(line + chr(10) for line in lines).encode()):08x}"


def parse_file(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """(values, tables) of a file that is whole and unchanged."""
    values, tables = {}, {}
    lines = iter(_checked_lines(path))
    for number, line in lines:
        try:
            kind, name, rest = line.split(" ", 2)
            if kind == "value":
                values[name] = json.loads(rest)
            elif kind == "table":
                tables[name] = _table(lines, *map(int, rest.split()))
            else:
                raise ValueError(f"unknown keyword {kind[:40]!r}")
        except (ValueError, TypeError, StopIteration, RecursionError) as error:
            raise InputError(f"{path}, line {number}: malformed entry ({error})") from None
    return values, tables


def _table(lines: Iterator[tuple[int, str]], rows: int, columns: int) -> np.ndarray:
    table = np.array([next(lines)[1].split() for _ in range(rows)], float)
    if (rows and table.shape != (rows, columns)) or not np.isfinite(table).all():
        raise ValueError(f"expected {rows} rows of {columns} finite numbers")
    return table.reshape(rows, columns)


def _checked_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines between the header and the checksum, with their spacing made plain."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than the {MAX_BYTES >> 20} MB a model file may have")
    plain = (" ".join(line.split()) for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(plain, 1) if line and line[0] != "#"]
    if not lines or not lines[0][1].startswith("mbsg "):
        raise InputError(f"{path} is not a model file: it does not start with 'mbsg'")
    if lines[0][1] not in HEADERS:
        raise InputError(
            f"{path} has format version {lines[0][1][5:25]}, and this mbpot reads up to {VERSION}: "
            "upgrade mbpot to read a newer file"
        )
    last, end = lines.pop()
    if not end.startswith("end "):
        raise InputError(f"{path} is truncated: it stops at line {last}, before its 'end' line")
    if end != f"end {_checksum([line for _, line in lines])}":
        raise InputError(f"{path} is corrupt or was edited: the checksum in line {last} differs")
    return lines[1:]
