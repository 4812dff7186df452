"""`tagwright doctor`."""

import typer

from app.cli.output import print_line
from app.usecases.maintenance.diagnostics import run_diagnostics

app = typer.Typer()


@app.command("doctor")
def run_doctor() -> None:
    """Check the device, the driver, the models, disk use and the catalog's integrity.

    Runs the image tower, the text tower and one training step.
    Exits with 1 if something stops Tagwright from working.
    """
    diagnostics = run_diagnostics()
    topic_width = max(len(diagnostic.topic) for diagnostic in diagnostics) + 2
    for diagnostic in diagnostics:
        status = "" if diagnostic.ok else "FAILED: "
        print_line(f"{diagnostic.topic:<{topic_width}}{status}{diagnostic.text}")
        if diagnostic.remedy:
            print_line(" " * topic_width + diagnostic.remedy)
    if not all(diagnostic.ok for diagnostic in diagnostics):
        raise typer.Exit(1)
