"""`mbpot select` and `mbpot learn`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from mbpot import ranks
from mbpot.cli.app import stop_unstable
from mbpot.cli.data import SHOWN, with_read_options
from mbpot.cli.display import print_table
from mbpot.cli.train import Config, settings_of
from mbpot.data.options import ReadOptions

OUT_OF_LABELS, WAITING = 3, 4  # exit statuses, for job scripts


def _option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text)


@with_read_options
def select(
    pool: Annotated[list[str], typer.Argument(help="Structures: files, folders or globs.")],
    output: Annotated[Path, _option("The extended XYZ file to write.", "--output", "-o")],
    options: ReadOptions,
    count: Annotated[int | None, _option("How many frames to pick.", "--count", "-n")] = None,
    atoms: Annotated[int | None, _option("How many atoms to pick, in all.")] = None,
    labelled: Annotated[
        list[str] | None, _option("Data you already have. Repeat it for each file or folder.")
    ] = None,
    model: Annotated[Path | None, _option("Use this model's basis and weights.")] = None,
    criterion: Annotated[
        str, _option("information: det(AᵀA); maxvol; or covariance: det(GGᵀ).")
    ] = "information",
    gamma: Annotated[float, _option("maxvol stops when no row gains more than 1 + gamma.")] = 0.1,
    forces: Annotated[bool, _option("Count force rows.", "--forces/--energies-only")] = True,
    per_atom: Annotated[bool, _option("What a label costs.", "--per-atom/--per-frame")] = True,
    tempered: Annotated[bool, _option("Trust extreme frames less.", "--tempered/--plain")] = True,
    config: Config = None,
) -> None:
    """Pick the frames of a pool that are most worth labelling."""
    from mbpot.active import selection
    from mbpot.active.choice import Selection
    from mbpot.data.convert import check_output

    ranks.require_one_process("mbpot select")
    check_output(output, {config} if config else set())
    wish = Selection(count, atoms, criterion, gamma, forces, per_atom, tempered)  # type: ignore[arg-type]
    settings = settings_of(config, options)
    picks = selection.select(pool, output, wish, labelled or (), model, settings, typer.echo)
    rows = [(pick.frame.source, len(pick.frame), pick.gain) for pick in picks]
    print_table("The first picks", ["frame", "atoms", "gain"], rows[:SHOWN])
    typer.echo(f"\nwrote {len(picks)} frame(s) of {sum(row[1] for row in rows)} atoms to {output}")


def learn(
    structures: Annotated[list[Path], typer.Argument(help="The structures to start from.")],
    output: Annotated[Path, _option("The run's folder: new, or to resume.", "--output", "-o")],
    config: Annotated[Path, _option("A TOML file with the schedule and the oracle.")],
    results: Annotated[
        list[str] | None, _option("Finished calculations: a file, folder or glob. Repeatable.")
    ] = None,
    skip_missing: Annotated[
        bool, _option("Record the requests that have no result as failed.", "--skip-missing")
    ] = False,
) -> None:
    """Learn a potential from nothing: run MD, label what extrapolates, refit, and repeat."""
    from mbpot.active import loop
    from mbpot.active.settings import read_learning
    from mbpot.fit.stability.verdict import complaint
    from mbpot.model.file import load_model

    learning = read_learning(config)
    outcome = loop.learn(
        structures, output, learning, None, results or (), skip_missing, typer.echo
    )
    typer.echo(f"{outcome.labels} labels, {outcome.failures} failed")
    if outcome.status == "waiting":
        count, folder = len(outcome.requests), outcome.requests[0].parent
        typer.echo(
            f"run the {count} job(s) with sbatch {shlex.quote(str(output / 'jobs' / 'submit.sh'))}"
            ", then run this again"
            if learning.jobs
            else f"label the {count} structure(s) in {folder}, then run this again with --results"
        )
        raise typer.Exit(WAITING)
    if outcome.status == "out of labels":
        typer.echo("the schedule has not passed: raise max_labels, and run this again")
        raise typer.Exit(OUT_OF_LABELS)
    typer.echo(f"the schedule passed: wrote {outcome.model}")
    if message := complaint(load_model(outcome.model).record):
        stop_unstable(f"{message}, or a hotter and a denser stage to the schedule")


COMMANDS = (select, learn)
