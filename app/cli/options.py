"""Options shared by the commands that run a model."""

from typing import Annotated

import typer

from engine.records import DeviceName

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="M", help="A model from 'models list'.", show_default="the library's"
    ),
]
DeviceOption = Annotated[
    DeviceName | None,
    typer.Option(
        "--device",
        help="The device that runs the model.",
        show_default="as in the settings",
        case_sensitive=False,
    ),
]
ForceOption = Annotated[
    bool,
    typer.Option("--force", help="Replace an existing file, even with an empty export."),
]
