"""The `tagwright` command. A subcommand's module is imported only when that subcommand runs."""

import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Any, Literal, NamedTuple, override
lazy from importlib.metadata import version as get_package_version

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from app.cli.logging_setup import log_to_file
from app.cli.output import escape_control_characters, print_line, print_warning
from engine.errors import TagwrightError
lazy from app.cli.xmp_sync import run_xmp_sync


class CommandSpec(NamedTuple):
    """A command's section and summary in `--help`, and its module in `app.cli.commands`."""

    section: Literal["Photos", "Tags", "Training", "Maintenance"]
    module: str
    summary: str


#: In the order of `--help`.
COMMANDS = {
    "open": CommandSpec(
        "Photos", "photos.open", "Open the window; with a folder, add it and start tagging."
    ),
    "scan": CommandSpec("Photos", "photos.scan", "Update the catalog from the disk."),
    "tag": CommandSpec("Photos", "photos.tag", "Scan, then tag new and out-of-date photos."),
    "find": CommandSpec(
        "Photos", "photos.find", "Print the paths of the photos that match a search."
    ),
    "searches": CommandSpec("Photos", "photos.searches", "List, save and delete saved searches."),
    "folders": CommandSpec(
        "Photos", "photos.folders", "List, relink and remove the library's folders."
    ),
    "problems": CommandSpec("Photos", "photos.problems", "List the files that failed, and why."),
    "edit": CommandSpec("Tags", "tags.edit", "Add, reject or clear tags on photos."),
    "people": CommandSpec("Tags", "tags.people", "Name faces, and list the people in your photos."),
    "undo": CommandSpec("Tags", "tags.undo", "Undo the last change to tags."),
    "redo": CommandSpec("Tags", "tags.redo", "Redo the change that was last undone."),
    "tags": CommandSpec("Tags", "tags.tags", "List and change the vocabulary."),
    "import": CommandSpec("Tags", "tags.import_", "Read tags from a file."),
    "export": CommandSpec("Tags", "tags.export", "Write tags to a file."),
    "write-xmp": CommandSpec("Tags", "tags.write_xmp", "Write confirmed tags to XMP sidecars."),
    "review": CommandSpec(
        "Training", "training.review", "Find the photos that are most useful to label."
    ),
    "train": CommandSpec(
        "Training", "training.train", "Train a model from your corrections or from a label file."
    ),
    "evaluate": CommandSpec("Training", "training.evaluate", "Score a model against a label file."),
    "models": CommandSpec(
        "Training", "training.models", "List, select, export, import and delete models."
    ),
    "settings": CommandSpec("Maintenance", "maintenance.settings", "Show or change the settings."),
    "backup": CommandSpec(
        "Maintenance", "maintenance.backup", "Back up the catalog now, or list its backups."
    ),
    "restore": CommandSpec(
        "Maintenance", "maintenance.restore", "Restore the catalog from a backup."
    ),
    "desktop-entry": CommandSpec(
        "Maintenance", "maintenance.desktop_entry", "Add Tagwright to the Linux application menu."
    ),
    "doctor": CommandSpec(
        "Maintenance",
        "maintenance.doctor",
        "Check the device, the models, disk use and the catalog.",
    ),
}

log = logging.getLogger(__name__)
_TAG_CHANGING_COMMANDS = {
    "edit",
    "import",
    "people",
    "redo",
    "review",
    "scan",
    "tag",
    "tags",
    "undo",
}


class LazyCommandGroup(TyperGroup):
    """Lists the commands from `COMMANDS`, and imports one only when it is resolved."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, spec in COMMANDS.items():
            self.add_command(TyperCommand(name, help=spec.summary))

    @override
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for section, names in groupby(COMMANDS, key=lambda name: COMMANDS[name].section):
            with formatter.section(section):
                formatter.write_dl([(name.ljust(width), COMMANDS[name].summary) for name in names])

    @override
    def invoke(self, ctx: Any) -> Any:
        try:
            result = super().invoke(ctx)
        except typer.TyperException as error:
            # Typer prints a usage error itself, and the message may quote a file name.
            if message := getattr(error, "message", None):
                vars(error)["message"] = escape_control_characters(message, keep="\n")
            raise
        if ctx.invoked_subcommand in _TAG_CHANGING_COMMANDS:
            run_xmp_sync()
        return result

    @override
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            self.add_command(_load_command(COMMANDS[name]), name)
        return super().resolve_command(ctx, args)


def _load_command(spec: CommandSpec) -> Any:
    command_app = importlib.import_module(f"app.cli.commands.{spec.module}").app
    command_app.rich_markup_mode = None
    command = typer.main.get_command(command_app)
    # Only the top-level command has the shell completion options.
    command.params = [
        parameter for parameter in command.params if not str(parameter.name).endswith("_completion")
    ]
    _set_argument_metavars(command)
    return command


def _set_argument_metavars(command: Any) -> None:
    """Show arguments as the manual does: PHOTOS, where Typer prints `photos... <list[Path]>`."""
    for parameter in command.params:
        if isinstance(parameter, TyperArgument):
            parameter.metavar = parameter.metavar or str(parameter.name).upper()
            vars(parameter)["display_type_rich"] = lambda ctx: None
    for subcommand in getattr(command, "commands", {}).values():
        _set_argument_metavars(subcommand)


def _print_version(requested: bool) -> None:
    if requested:
        print_line(f"tagwright {get_package_version('tagwright')}")
        raise typer.Exit


# Without Rich, help and errors wrap to the terminal's width, and paths are not parsed as markup.
app = typer.Typer(
    cls=LazyCommandGroup,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback()
def handle_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tag photos on this computer, and learn your own tags. With no command, open the window."""


def run_command(args: Sequence[str] | None = None) -> int:
    """Run `args`, and return 0 on success, 1 on failure, 2 on a usage error or 130 on Ctrl-C.

    If `args` is None, Typer reads `sys.argv`, and on Windows expands its wildcards.
    """
    if not (sys.argv[1:] if args is None else args):
        args = ["open"]
    with log_to_file() as log_path:
        try:
            typer.main.get_command(app).main(args, prog_name="tagwright")
        except SystemExit as stop:
            return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        except (TagwrightError, OSError) as error:
            log.info("Failed", exc_info=True)
            print_warning(f"Error: {error}")
        except Exception as error:
            log.exception("Failed unexpectedly")
            print_warning(
                f"Unexpected error: {error!r}\nThis is a bug. The details are in {log_path}"
            )
    return 1


def main() -> None:
    # At the default threshold, garbage collection during imports takes a sixth of start-up.
    gc.set_threshold(30_000)
    error_handlers = {"stdout": sys.getfilesystemencodeerrors(), "stderr": "backslashreplace"}
    for name, error_handler in error_handlers.items():
        stream = getattr(sys, name)
        if stream is None:
            # The Windows launcher has no console.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # Print each path as its original bytes, even if they are not valid text.
            stream.reconfigure(encoding=sys.getfilesystemencoding(), errors=error_handler)
    exit_code = run_command()
    # Skip the full garbage collection at interpreter shutdown.
    gc.freeze()
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
