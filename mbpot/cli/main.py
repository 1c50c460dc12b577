"""`mbpot`."""

from mbpot.cli import active, data, distill, md, model, plugin, validate
from mbpot.cli.app import Version, new_app, run


def _options(version: Version = False) -> None:
    pass


def main() -> None:
    app = new_app("Tools around mbpot's potentials. To fit one, use mbpot-train.")
    app.callback()(_options)
    for group in (model, data, validate, md, distill, active):
        for command in group.COMMANDS:
            app.command(no_args_is_help=True)(command)
    app.add_typer(plugin.app, name="plugin")
    run(app)
