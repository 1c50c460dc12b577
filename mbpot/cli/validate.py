"""`mbpot validate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mbpot.cli.display import print_table, progress_bar
from mbpot.cli.model import ModelFile
from mbpot.cli.train import settings_of
from mbpot.data.options import ReadOptions


def validate(
    model: ModelFile,
    crystal: Annotated[
        str | None,
        typer.Option(help="bcc, fcc, hcp, diamond, zincblende, rocksalt or cesiumchloride."),
    ] = None,
    structure: Annotated[
        Path | None, typer.Option(help="A file whose first frame is the crystal or molecule.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(help="A TOML file of values to expect.")] = None,
    second: Annotated[
        str | None, typer.Option(help="Another model, or an ASE calculator as module:Class.")
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(
            help="Some of eos, elastic, phonons, vacancy, interstitials, surfaces, faults, scans, "
            "md and holes, with commas."
        ),
    ] = None,
    temperature: Annotated[float | None, typer.Option(help="Of the hot run, in K.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="An .html page with the curves, and JSON.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="The settings file, for a model with a baseline.")
    ] = None,
) -> None:
    """Compute a model's physical properties, and look for holes in it."""
    from mbpot.analysis import validation

    with progress_bar() as progress:
        done = validation.validate(
            model,
            structure,
            crystal,
            reference,
            second and _calculator(second),
            only.replace(",", " ").split() if only else validation.PARTS,
            temperature,
            settings_of(config, ReadOptions()).baseline,
            output,
            progress,
        )
    print_table(*done.table())
    typer.echo()
    if done.reference.source:
        typer.echo(f"reference: {done.reference.source}")
    if done.skipped:
        typer.echo(f"not defined for this structure: {', '.join(done.skipped)}")
    typer.echo("\n".join(f"warning: {line}" for line in done.warnings) or "no warnings")
    if output:
        typer.echo(f"wrote {output} and {output.with_suffix('.json')}")


def _calculator(name: str) -> Any:
    from mbpot.analysis.validation import calculator_of
    from mbpot.calculator import MBSGCalculator
    from mbpot.scoring.baseline import NamedCalculator

    is_class = ":" in name and not Path(name).exists()
    return calculator_of(NamedCalculator(name)) if is_class else MBSGCalculator(name)


COMMANDS = (validate,)
