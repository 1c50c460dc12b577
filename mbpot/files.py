"""Finding the files that mbpot ships, and writing files so that a kill loses nothing."""

import errno
import os
import secrets
import shutil
import stat
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from mbpot.errors import InputError


def shipped_folder(name: str) -> Path:
    """A top folder of the repository: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` by `text` in one step: readers see the old file or the whole new one.

    As with a shell's `>`, a link is followed, a file keeps its permissions, and a pipe or a
    device is written to.
    """
    try:
        try:
            old = path.stat()
        except FileNotFoundError:
            old = None
        if old and (descriptor := _standard_stream(old)):
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(text.encode())
        elif old and not stat.S_ISREG(old.st_mode):
            path.write_bytes(text.encode())
        else:
            _replace(path.resolve(), old, text.encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _standard_stream(status: os.stat_result) -> int | None:
    """/dev/stdout may lead to a regular file, which the shell holds open and may append to."""
    for descriptor in (1, 2):
        with suppress(OSError):  # it is closed
            if os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _replace(path: Path, old: os.stat_result | None, content: bytes) -> None:
    if old and not os.access(path, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = path.with_name(f".mbpot-{secrets.token_hex(8)}.tmp")
    stream = draft.open("xb")
    try:
        with stream:
            if old:
                _copy_permissions(path, old, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(path: Path, old: os.stat_result, draft: Path) -> None:
    """As far as this user may, and the file system has them."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.chown(draft, owner, group)
    with suppress(OSError):
        shutil.copystat(path, draft)  # access lists too
    with suppress(OSError):
        os.utime(draft)  # but not the old times
