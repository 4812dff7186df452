"""`tagwright people`."""

from pathlib import Path
from typing import Annotated

import typer

from app.catalog.faces.records import Face
from app.cli.output import print_changes, print_line, print_table, print_warning
from app.cli.progress import run_with_progress
from app.usecases.browsing.queries import get_tag_tree
from app.usecases.formatting import format_count
from app.usecases.library import Library, open_library
from app.usecases.people import listing, naming
from app.usecases.people.face_data import delete_face_data, refresh_people
from engine.errors import TagwrightError
from engine.faces.boxes import Box
from engine.faces.records import Source

app = typer.Typer(
    help="People, recognized by their faces. Turn it on with 'tagwright settings --faces'.",
    no_args_is_help=True,
)

PhotoArgument = Annotated[Path, typer.Argument(metavar="PHOTO")]
FaceOption = Annotated[
    int,
    typer.Option("--face", min=1, metavar="N", help="The Nth largest face, as 'faces' lists them."),
]

_SOURCE_LABELS = {
    None: "unnamed",
    Source.MODEL: "suggested",
    Source.KEYWORD: "keyword",
    Source.FILE: "file",
    Source.USER: "named",
    Source.IGNORED: "ignored",
}


@app.command("list")
def list_people() -> None:
    """List the people, with their numbers of named, suggested and uncertain faces."""
    with open_library() as library:
        refresh_people(library)
        people = listing.list_people(library)
    rows = [
        (person.path, person.named_count, person.suggested_count, person.uncertain_count)
        for person in people
    ]
    print_table(("Person", "Named", "Suggested", "Uncertain"), rows)
    if not people:
        print_warning("Nobody has a name yet. Start with: tagwright people name PHOTO NAME")


@app.command("faces")
def list_faces(path: PhotoArgument) -> None:
    """List a photo's faces, largest first, with their centers from the top left."""
    with open_library() as library:
        faces = run_with_progress(listing.get_faces_at(library, path))
        tree = get_tag_tree(library)
    rows = []
    for number, face in enumerate(faces, 1):
        box = Box.unpack(face.box)
        rows.append(
            (
                number,
                f"{box.left + box.width / 2:.0%}",
                f"{box.top + box.height / 2:.0%}",
                _SOURCE_LABELS[face.source],
                f"{face.confidence:.2f}" if face.source == Source.MODEL else "",
                tree.get_path(face.tag_id) if face.tag_id in tree else "",
            )
        )
    print_table(("Face", "Across", "Down", "State", "Confidence", "Person"), rows)


@app.command("name")
def name_face(
    path: PhotoArgument,
    person: Annotated[str, typer.Argument(metavar="TAG", help="A new name goes under People.")],
    face_number: FaceOption = 1,
) -> None:
    """Name a face, and find that person in the other photos."""
    with open_library() as library:
        face = _get_face(library, path, face_number)
        print_changes(naming.name_faces(library, [face.ref], person))


@app.command("reject")
def reject_face(
    path: PhotoArgument,
    person: Annotated[
        str | None,
        typer.Argument(metavar="[TAG]", help="By default, the face's name or suggestion."),
    ] = None,
    face_number: Annotated[
        int | None,
        typer.Option(
            "--face", min=1, metavar="N", help="By default, the face that has TAG, or the largest."
        ),
    ] = None,
) -> None:
    """Record that a face is not a person."""
    with open_library() as library:
        face = _get_face(library, path, face_number or 1)
        tag_id = naming.get_person_id(library, person) if person else face.tag_id
        if not tag_id:
            raise TagwrightError("That face has no name or suggestion. Give the TAG to reject.")
        if not face_number:
            faces = listing.get_photo_faces(library, face.photo_id)
            face = next((other for other in faces if other.tag_id == tag_id), face)
        print_changes(naming.reject_faces(library, [face.ref], tag_id))


@app.command("ignore")
def ignore_face(path: PhotoArgument, face_number: FaceOption = 1) -> None:
    """Keep a stranger's face out of suggestions and groups."""
    with open_library() as library:
        print_changes(naming.ignore_faces(library, [_get_face(library, path, face_number).ref]))


@app.command("clear")
def clear_face(path: PhotoArgument, face_number: FaceOption = 1) -> None:
    """Delete your name, rejections or ignore mark for a face."""
    with open_library() as library:
        print_changes(naming.clear_faces(library, [_get_face(library, path, face_number).ref]))


@app.command("delete-data")
def delete_data(
    is_confirmed: Annotated[bool, typer.Option("--yes", help="Confirm it.")] = False,
) -> None:
    """Turn face recognition off, and erase all face data. Photos keep their tags."""
    if not is_confirmed:
        raise TagwrightError(
            "This erases which face has which name, in the backups too, and cannot be undone. "
            "Add --yes to go ahead."
        )
    with open_library() as library:
        changes = delete_face_data(library)
    print_line("Face recognition is off, and its data is erased. Photos keep their tags.")
    for message in changes.messages:
        print_warning(message)


def _get_face(library: Library, path: Path, face_number: int) -> Face:
    faces = run_with_progress(listing.get_faces_at(library, path))
    if face_number > len(faces):
        raise TagwrightError(
            f"{path} has {format_count(len(faces), 'face')}, so there is no face {face_number}."
        )
    return faces[face_number - 1]
