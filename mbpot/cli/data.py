"""`mbpot inspect`, `mbpot convert`, and the flags of every command that reads data."""

import functools
from collections.abc import Callable
from dataclasses import Field, astuple, fields, replace
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mbpot.cli.display import print_table
from mbpot.data.options import ReadOptions

if TYPE_CHECKING:
    from mbpot.data.audit import Audit

Data = Annotated[list[str], typer.Argument(help="Files, folders or globs.")]
Unlabelled = Annotated[
    bool, typer.Option("--structures-only", help="Read the structures, and no labels.")
]

SHOWN = 20  # rows of a table, without --all


def with_read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a typer command's parameter `options` by one flag for each field of ReadOptions."""
    flags = [_flag(field) for field in fields(ReadOptions)]

    @functools.wraps(command)
    def wrapper(*args: Any, **values: Any) -> Any:
        given = {flag.name: values.pop(flag.name, flag.default) for flag in flags}
        given["elements"] = tuple((given["elements"] or "").replace(",", " ").split())
        return command(*args, options=ReadOptions(**given), **values)

    declared = signature(command, eval_str=True)
    parameters = [p for p in declared.parameters.values() if p.name != "options"] + flags
    wrapper.__signature__ = declared.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def _flag(field: Field[Any]) -> Parameter:
    kind, default = (str | None, None) if field.name == "elements" else (field.type, field.default)
    option = typer.Option(help=field.metadata["help"], rich_help_panel="Reading data")
    annotation = Annotated[kind, option]  # type: ignore[valid-type]
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@with_read_options
def inspect(
    data: Data,
    options: ReadOptions,
    structures_only: Unlabelled = False,
    show_all: Annotated[bool, typer.Option("--all", help="Print long tables in full.")] = False,
) -> None:
    """Audit a data set: labels per group, distances, duplicates, outliers and coverage."""
    from mbpot.analysis.coverage import coverage
    from mbpot.data import audit
    from mbpot.data.read import read_frames

    # Implausible data is what an audit is for, so it draws a warning here.
    frames = read_frames(data, replace(options, checks=False), typer.echo, not structures_only)
    _print_audit(audit.inspect(frames), None if show_all else SHOWN)
    print_table(*coverage(frames))


@with_read_options
def convert(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    options: ReadOptions,
    structures_only: Unlabelled = False,
) -> None:
    """Write data as one extended XYZ file, in eV and Å with ASE's keys and stress sign."""
    from mbpot.data.convert import convert as convert_files

    # The data may be going to standard output.
    say = functools.partial(typer.echo, err=output.is_relative_to("/dev"))
    frames = convert_files(data, output, options, say, not structures_only)
    say(f"wrote {len(frames)} frame{'s' * (len(frames) != 1)} to {output}")


def _print_audit(audit: Audit, most: int | None) -> None:
    table = functools.partial(print_table, most=most)
    groups = [(name, *astuple(counts)) for name, counts in audit.groups.items()]
    total = [("all", *astuple(audit.total))] if len(groups) > 1 else []
    table("Groups", ["group", "frames", "atoms", "energies", "forces", "stresses"], total + groups)
    elements = [(name, n, audit.isolated.get(name, "-")) for name, n in audit.elements.items()]
    table("Elements", ["element", "atoms", "isolated atom, eV"], elements)
    pairs = [
        ("-".join(pair), *(astuple(nearest) if nearest else ("-", "-", "-", "never neighbours")))
        for pair, nearest in audit.distances.items()
    ]
    table("Nearest neighbours, Å", ["pair", "shortest", "1%", "median", "shortest in"], pairs)
    copies = [(copy.source, first.source) for first, copy in audit.duplicates]
    table(f"Duplicates: {len(copies)}", ["frame", "repeats"], copies)
    table(f"Outliers: {len(audit.outliers)}", ["frame", "why"], map(astuple, audit.outliers))


COMMANDS = (inspect, convert)
