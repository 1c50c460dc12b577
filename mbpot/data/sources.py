"""From what a user names (files, folders, globs) to the files that hold each frame once."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mbpot.data.codes import cp2k, vasp
from mbpot.data.formats.text import head_of, plain_name
from mbpot.data.options import ReadOptions
from mbpot.data.recognise import DFT_OUTPUT, STRUCTURE_FORMATS, check_format_name, format_of
from mbpot.errors import InputError

# What a run leaves in its folder beside its output.
_LEFTOVER = re.compile(
    r"(INCAR|KPOINTS|POTCAR|POSCAR|CONTCAR|XDATCAR|OSZICAR|CHG|WAVE|DOSCAR|EIGENVAL|IBZKPT|PCDAT"
    r"|PROCAR|REPORT|LOCPOT|ELFCAR|AECCAR|HILLSPOT|ICONST|STOPCAR|ML_|vaspout|vasp\.|ase-sort"
    r"|INPUT|KPT|STRU|MD_dump|Restart_md|kpoints|CRASH|slurm|std(out|err)|log$|warning\.log).*"
    r"|.*\.(in|inp|pwi|com|gjf|abi|files|param|cell|sh|slurm|pbs|err|[oe]\d+|next_step|aims|bib"
    r"|check|check_bak|castep_bin|cst_esp|bands|den_fmt|usp|uspcc|recpot|upf|psp8|orb|chk|fchk|gbw"
    r"|densities|engrad|opt|hess|ener|stress|restart|wfn|bak-\d+|wfc\d*|mix\d*|bfgs"
    r"|cube|info|dat|xml)"
    r"|.*([._]property\.txt|_(DDB|DEN|EIG|WFK|DOS|OUT|GSR|HIST|EBANDS)(\.\w+)?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    path: Path
    format: str
    named: bool  # by the user, not found in a folder

    @property
    def group(self) -> str:
        """The group of frames that have no config_type."""
        path = Path(os.path.abspath(self.path))  # noqa: PTH100 (a link keeps its own name)
        return " ".join((path.name if path.is_dir() else plain_name(path).stem).split())


def find_sources(
    argument: str | Path, options: ReadOptions, labelled: bool = False
) -> tuple[list[Source], list[Path]]:
    """The data files behind one argument, in a fixed order, and the unusual files passed over.

    With `labelled`, a folder's files of structures, such as POSCAR, are passed over too.
    """
    sources, skipped = {}, []
    for path, name, named in _files(argument, options):
        if name is None or (labelled and not named and name in STRUCTURE_FORMATS):
            skipped.append(path)
        elif name.startswith("cp2k") and (trajectory := cp2k.trajectory_of(path)):
            sources[trajectory] = Source(trajectory, "cp2k-xyz", named)
        else:
            sources[path] = Source(path, name, named)
    runs = [source for source in sources.values() if source.format in DFT_OUTPUT]
    for path in _second_copies(runs):
        del sources[path]
    run_folders = {source.path.parent for source in runs}
    # ABACUS writes its output one folder below its input.
    run_folders |= {folder.parent for folder in run_folders if folder.name.startswith("OUT.")}
    unusual = [path for path in skipped if not _is_leftover(path, run_folders)]
    return list(sources.values()), unusual


def input_files(argument: str | Path, options: ReadOptions) -> list[Path]:
    """Every data file behind one argument, even those that `find_sources` passes over."""
    return [path for path, name, _ in _files(argument, options) if name]


def _files(argument: str | Path, options: ReadOptions) -> Iterator[tuple[Path, str | None, bool]]:
    """Each file, its format, and whether the user named it."""
    check_format_name(options.file_format)
    pattern = os.path.expanduser(argument)  # noqa: PTH111 (Path's raises for an unknown user)
    matches = [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH207
    if not matches:
        raise InputError(f"{argument}: no such file or folder")
    try:
        for match in sorted(map(Path, matches)):
            for path in _walk(match, set()):
                yield path, format_of(path, options, path == match), path == match
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    if not path.is_dir() or (path / "type.raw").exists():
        yield path
    elif path.resolve() not in seen:  # links may form a loop
        seen.add(path.resolve())
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _walk(child, seen)


def _is_leftover(path: Path, run_folders: set[Path]) -> bool:
    is_usual = _LEFTOVER.fullmatch(plain_name(path).name) or path.parent.suffix == ".save"
    return bool(is_usual) and not run_folders.isdisjoint(path.parents)


def _second_copies(outputs: list[Source]) -> Iterator[Path]:
    """Of a run that wrote its steps to two files of a folder, the file to pass over."""
    runs: dict[tuple[Path, str], dict[str, Path]] = {}
    for source in outputs:
        if source.format.startswith("vasp") and not source.named:
            # OUTCAR.2 goes with vasprun.xml.2 or vasprun_2.xml.
            run = re.sub(r"(?i)outcar|vasprun|xml|[-_.]", "", plain_name(source.path).name)
            runs.setdefault((source.path.parent, run), {})[source.format] = source.path
    for files in runs.values():
        if len(files) == 2:  # vasprun.xml has more digits, but that of a killed run lags behind
            yield files["vasp-out" if vasp.is_closed(files["vasp-xml"]) else "vasp-xml"]
    abinit = [source for source in outputs if source.format == "abinit-out" and not source.named]
    logs = {source.path for source in abinit if "Build Information" in head_of(source.path)}
    folders = {source.path.parent for source in abinit if source.path not in logs}
    yield from (log for log in logs if log.parent in folders)
