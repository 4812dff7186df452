"""Restores and reads the data in `stored/`, which commit 98a85cf wrote. Imports no product code.

Never regenerate or edit those files: add a directory for each later release. The library in
`stored/98a85cf` was built with the command line, from generated images under the root `/photos`:

    catalog.sql       the catalog's SQL dump, with applied and undone steps in its undo journal
    files.tar.xz      `home/` (models, backbones, feature cache, thumbnails) and `photos/`
    vocabulary.txt    the custom vocabulary, so that editing the built-in one changes no result
    images/           one generated image for each branch of the content hash
    export.*          the library's exports
    *.json            expected values

Backbones have random weights, reduced to their signs so that they compress. The backbone weights
that `full` and `paper` trained were reduced in the same way, before the scores were computed.
"""

import csv
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

RELEASE_DIRECTORY = Path(__file__).with_name("stored") / "98a85cf"
STORED_ROOT = "/photos"


def read_expected(name):
    return json.loads((RELEASE_DIRECTORY / f"{name}.json").read_bytes())


def extract_files(output_directory):
    with tarfile.open(RELEASE_DIRECTORY / "files.tar.xz") as archive:
        archive.extractall(output_directory, filter="data")


def restore_catalog(home, root=STORED_ROOT):
    """Create the release's catalog and vocabulary in `home`, with `root` as the library root."""
    script = (RELEASE_DIRECTORY / "catalog.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(home / "catalog.sqlite")) as connection:
        connection.executescript(script.replace(f"'{STORED_ROOT}", f"'{root}"))
    (home / "vocabulary.txt").write_bytes((RELEASE_DIRECTORY / "vocabulary.txt").read_bytes())


def read_columns(database_path):
    """Return each table's column names, in order."""
    with closing(sqlite3.connect(database_path)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {
            table: [row[1] for row in connection.execute(f'PRAGMA table_info("{table}")')]
            for (table,) in sorted(tables)
        }


def read_rows(database_path, columns_by_table):
    """Return the set of rows, each as the text `table (values)`, limited to the given columns."""
    with closing(sqlite3.connect(database_path)) as connection:
        return {
            f"{table} {row!r}"
            for table, columns in columns_by_table.items()
            for row in connection.execute(
                f"SELECT {', '.join(f'[{column}]' for column in columns)} FROM [{table}]"
            )
        }


def replay_journal(run_command, home, commands, columns_by_table):
    """Run each of `commands` ("undo" or "redo"), and return the rows it removed and added."""
    steps, before = [], read_rows(home / "catalog.sqlite", columns_by_table)
    for command in commands:
        run_command(command)
        after = read_rows(home / "catalog.sqlite", columns_by_table)
        removed, added = sorted(before - after), sorted(after - before)
        steps.append({"command": command, "removed": removed, "added": added})
        before = after
    return steps


def get_relative_paths(lines, root):
    return [Path(line).relative_to(root).as_posix() for line in lines]


def read_scores(scores_path):
    """Read the output of `evaluate --scores` as {"file name tag": score}."""
    with scores_path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return {f"{Path(row['path']).name} {row['tag']}": float(row["score"]) for row in rows}


def list_command_line(command, prefix="tagwright"):
    """Yield a line for each command, option spelling, positional argument and choice value."""
    yield prefix
    positional_index = 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            positional_index += 1
            names = [f"<argument {positional_index}{'...' * (parameter.nargs == -1)}>"]
        else:
            suffix = "" if parameter.is_flag else " <value>" + "..." * parameter.multiple
            names = [name + suffix for name in (*parameter.opts, *parameter.secondary_opts)]
        for name in names:
            yield f"{prefix} {name}"
            for choice in parameter.type_descriptor.choices or ():
                yield f"{prefix} {name} = {choice}"
    for name in list(getattr(command, "commands", ())):
        # `resolve_command` imports a lazily loaded subcommand.
        _, subcommand, _ = command.resolve_command(command.context_class(command), [name])
        yield from list_command_line(subcommand, f"{prefix} {name}")
