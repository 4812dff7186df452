"""`tagwright desktop-entry`."""

import re
import sys
from typing import Annotated

import typer
from platformdirs import user_data_path

from app.cli.output import print_line
from engine.errors import TagwrightError
from resources import RESOURCES

app = typer.Typer()


@app.command("desktop-entry")
def run_desktop_entry(
    remove: Annotated[bool, typer.Option("--remove", help="Remove the entry instead.")] = False,
) -> None:
    """Add Tagwright and its icon to the Linux application menu."""
    if sys.platform != "linux":
        raise TagwrightError("Desktop entries need Linux. Create a shortcut to tagwright-window.")
    entry_path = user_data_path() / "applications" / "tagwright.desktop"
    icon_path = user_data_path() / "icons" / "hicolor" / "scalable" / "apps" / "tagwright.svg"
    if remove:
        for path in (entry_path, icon_path):
            path.unlink(missing_ok=True)
        print_line(f"Removed {entry_path}")
        return
    for path in (entry_path, icon_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    icon_path.write_bytes((RESOURCES / "icons" / icon_path.name).read_bytes())
    # An isolated install is often not on the desktop's PATH. -P keeps the working directory, which
    # may contain another package named `app`, out of sys.path.
    exec_line = f"Exec={quote_exec_argument(sys.executable)} -P -m app.cli.main"
    template = (RESOURCES / entry_path.name).read_text(encoding="utf-8")
    entry_path.write_text(template.replace("Exec=tagwright", exec_line), encoding="utf-8")
    print_line(f"Wrote {entry_path}")


def quote_exec_argument(argument: str) -> str:
    """Quote `argument` and then escape it as a string, per the Desktop Entry Specification."""
    escaped = re.sub(r'["`$\\]', r"\\\g<0>", argument)
    return '"' + escaped.replace("\\", "\\\\").replace("%", "%%") + '"'
