"""Tables and progress on the terminal. Users' text is printed as it is, never as markup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from mbpot.analysis.table import cell_text

if TYPE_CHECKING:
    from rich.console import Console

    from mbpot.fit.progress import Progress
    from mbpot.model.model import Model


def _console() -> Console:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 160  # a log file has room, and should not fold its tables
    return console


def print_table(
    title: str, header: list[str], rows: Iterable[Sequence[Any]], most: int | None = None
) -> None:
    from rich import box
    from rich.table import Table

    rows, console = list(rows), _console()
    console.print(f"\n{title}", style="bold")
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, name in enumerate(header):
        is_text = all(isinstance(row[index], str) for row in rows)
        table.add_column(name, justify="left" if is_text else "right", overflow="fold")
    for row in rows[:most]:
        table.add_row(*map(cell_text, row))
    console.print(table)
    if most is not None and len(rows) > most:
        console.print(f" and {len(rows) - most} more; --all prints them")


def print_errors(title: str, errors: Mapping[str, Mapping[str, Any]]) -> None:
    from mbpot.analysis.errors import error_table
    from mbpot.scoring.residuals import ALL, UNITS

    print_table(*error_table(title, errors))
    largest = [
        f"{k} {own['max']:.3g}" for k, own in errors[ALL].items() if k in UNITS and "max" in own
    ]
    if largest:
        typer.echo(f" largest: {', '.join(largest)}")


def print_model(model: Model) -> None:
    from mbpot.analysis.summary import summary

    for name, errors in model.record.get("errors", {}).items():
        print_errors(name, errors)
    typer.echo()
    for name, text in summary(model).items():
        typer.echo(f"{name:<11} {text}")


@contextmanager
def progress_bar(is_shown: bool = True) -> Iterator[Progress]:
    """A bar on a terminal, and a line for each stage in a log file."""
    from rich import progress as bars

    from mbpot.fit.progress import Progress

    console = _console()
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn()
    is_live = is_shown and console.is_terminal
    with bars.Progress(*columns, console=console, transient=True, disable=not is_live) as bar:
        task = bar.add_task("", total=1)

        class Shown(Progress):
            def say(self, line: str) -> None:
                console.print(line, soft_wrap=True)

            def warn(self, line: str) -> None:
                self.say(f"warning: {line}")

            def stage(self, name: str) -> None:
                bar.update(task, description=name, completed=0)
                if not is_live:
                    self.say(f"[{bar.tasks[0].elapsed:4.0f} s] {name}")

            def advance(self, share: float) -> None:
                bar.update(task, completed=min(share, 0.999))

        yield Shown() if is_shown else Progress()
