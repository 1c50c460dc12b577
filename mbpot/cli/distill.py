"""`mbpot distill`."""

from pathlib import Path
from typing import Annotated

import typer

from mbpot.cli.app import stop_unstable
from mbpot.cli.display import print_model, print_table, progress_bar


def distill(
    structures: Annotated[list[Path], typer.Argument(help="Files of one structure each.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .mbsg file to write.")],
    teacher: Annotated[
        str | None,
        typer.Option(
            help="sevennet-0 (the default), sevennet-l3i5, emt, or module:name of a class or "
            "function that makes an ASE calculator."
        ),
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(help="The highest you need, in K. By default, past melting.")
    ] = None,
    pressure: Annotated[float | None, typer.Option(help="The highest you need, in GPa.")] = None,
    max_cost: Annotated[
        float | None, typer.Option(help="The most the model may cost, in µs per atom-step.")
    ] = None,
    atoms: Annotated[
        int | None, typer.Option(help="How many atoms of dynamics the teacher labels.")
    ] = None,
) -> None:
    """Make a fast potential from a structure, with a universal potential as the teacher."""
    from mbpot.active import distilling
    from mbpot.active.student_report import student_tables
    from mbpot.fit.stability.verdict import complaint

    options = dict(
        teacher=teacher, temperature=temperature, pressure=pressure, max_cost=max_cost, atoms=atoms
    )
    given = {name: value for name, value in options.items() if value is not None}
    with progress_bar() as progress:
        done = distilling.distill(structures, output, progress=progress, **given)  # type: ignore[arg-type]
    *tables, caveat = student_tables(done.model)
    print_model(done.model)
    for table in tables:
        print_table(*table)
    typer.echo(f"\n{caveat}")
    typer.echo(f"wrote {output} and {done.report}; the teacher's frames are in {done.labels}")
    if message := complaint(done.model.record):
        stop_unstable(message)


COMMANDS = (distill,)
