"""Opening data files, compressed or not."""

import shutil
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from mbpot.errors import InputError

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}


def plain_name(path: Path) -> Path:
    """The file's name without .gz, .bz2, .xz or .zst."""
    return Path(path.stem if path.suffix.lower() in _OPENERS else path.name)


def sibling(path: Path, name: str) -> Path | None:
    """The file of this name beside `path`, compressed or not."""
    files = (path.with_name(name + suffix) for suffix in ("", *_OPENERS))
    return next(filter(Path.is_file, files), None)


def open_text(path: Path) -> TextIO:
    # DFT codes copy stray bytes into their output; numbers are ASCII anyway.
    opener = _OPENERS.get(path.suffix.lower(), open)
    return opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace")


def head_of(path: Path) -> str:
    """Enough of a file's start to tell its format, even after the chatter of a job script."""
    try:
        with open_text(path) as stream:
            return stream.read(40_000)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


@contextmanager
def unpacked(path: Path, always_copy: bool = False) -> Iterator[Path]:
    """An uncompressed file with the content of `path`, for readers that seek."""
    if plain_name(path).name == path.name and not always_copy:
        yield path.absolute()  # ASE takes a relative name like "mysql.db" for a server
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, plain_name(path))
        with (
            _OPENERS.get(path.suffix.lower(), open)(path, "rb") as source,
            copy.open("wb") as target,
        ):
            shutil.copyfileobj(source, target)
        yield copy


def blocks(path: Path, opening: str) -> Iterator[list[str]]:
    """The non-blank lines, singly spaced, from each line that starts with `opening` to the next."""
    block: list[str] = []
    with open_text(path) as stream:
        for line in filter(None, (" ".join(text.split()) for text in stream)):
            if line.startswith(opening):
                if block:
                    yield block
                block = [line]
            elif block:
                block.append(line)
    if block:
        yield block
