"""`mbpot-train`."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mbpot.cli.app import Version, new_app, run, stop_unstable
from mbpot.cli.data import Data, with_read_options
from mbpot.cli.display import print_model, print_table, progress_bar
from mbpot.data.options import ReadOptions

if TYPE_CHECKING:
    from mbpot.fit.settings import Settings

Config = Annotated[Path | None, typer.Option(help="A TOML file of settings.")]


def settings_of(config: Path | None, options: ReadOptions) -> Settings:
    """The file's settings, overruled by the flags for reading data that were given."""
    from mbpot.fit.settings import Settings, read_settings

    settings = read_settings(config) if config else Settings()
    given = {k: v for k, v in asdict(options).items() if v != getattr(ReadOptions(), k)}
    return replace(settings, data=replace(settings.data, **given))


@with_read_options
def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .mbsg file to write.")],
    options: ReadOptions,
    test: Annotated[list[str] | None, typer.Option(help="Data to report errors on.")] = None,
    config: Config = None,
    max_cost: Annotated[
        float | None, typer.Option(help="The most a model may cost, in µs per atom-step.")
    ] = None,
    front: Annotated[
        Path | None, typer.Option(help="A folder for all models along the speed-accuracy front.")
    ] = None,
    basis_from: Annotated[
        Path | None, typer.Option(help="Refit the basis of this model, with no search.")
    ] = None,
    extend: Annotated[
        Path | None,
        typer.Option("--from", help="Add the data to this model, without its old data."),
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(help="A potential to follow where the data is silent, such as sevennet-0."),
    ] = None,
    report: Annotated[bool, typer.Option(help="Write an HTML report beside the model.")] = True,
    version: Version = False,
) -> None:
    """Fit a potential to DFT energies, forces and stresses."""
    from mbpot import ranks, training
    from mbpot.fit.stability.verdict import complaint

    settings = settings_of(config, options)
    if max_cost is not None:
        settings = replace(settings, max_cost=max_cost)
    with progress_bar(ranks.is_first()) as progress:
        trained = training.train(
            data,
            output,
            test or (),
            settings,
            front,
            basis_from,
            progress,
            report,
            extend=extend,
            teacher=teacher,
        )
    if not ranks.is_first():
        return
    if rows := training.front_rows(trained.front):
        title = f"The front, in {front} (energies in meV/atom, forces in meV/Å)"
        print_table(title, list(rows[0]), [list(row.values()) for row in rows])
    print_model(trained.model)
    typer.echo(f"\nwrote {output}" + (f" and {trained.report}" if trained.report else ""))
    if message := complaint(trained.model.record):
        stop_unstable(f"{message}, such as those in {output.with_suffix(training.HOLES)}")
    if failed := [name for name, model in trained.front.items() if complaint(model.record)]:
        stop_unstable(f"of the front, {', '.join(failed)} fail the stability test: use the others")


def _spread_test(arguments: list[str]) -> list[str]:
    """Read `--test a b` as `--test a --test b`. Otherwise b would silently be trained on."""
    spread: list[str] = []
    option = ""
    for word in arguments:
        if word.startswith("-"):
            option = word.partition("=")[0]
        elif option == "--test" and spread[-1] != "--test":
            spread.append("--test")
        spread.append(word)
    return spread


def main() -> None:
    app = new_app()
    app.command(no_args_is_help=True)(train)
    run(app, _spread_test(sys.argv[1:]))
