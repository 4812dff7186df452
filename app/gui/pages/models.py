"""The Models page: the built-in, trained and imported models."""

from pathlib import Path
from typing import NamedTuple

from app.catalog.change_set import ChangeSet
from app.gui.actions.export_confirmation import start_export
from app.gui.actions.models import roll_back_model, switch_to_model
from app.gui.app_context import AppContext
from app.gui.pages.base_page import BasePage, TextTable, create_card, create_page_header
from app.gui.state.formatting import HEAD_LABELS
from app.gui.widgets.controls import create_button, create_hbox, create_vbox
from app.gui.widgets.dialogs import ask_confirmation, choose_open_file, choose_save_file
from app.usecases.library import Library
from app.usecases.models.management import (
    ModelInfo,
    can_roll_back,
    delete_model,
    import_model,
    list_models,
)
from engine.models.archive import MODEL_SUFFIX
lazy from app.usecases.models.exporter import export_model

#: The descriptions of the built-in models, by name suffix. The first match is used.
BUILT_IN_DESCRIPTIONS = {
    "-fast": "Faster, and misses more small things.",
    "-accurate": "Finds more, and is slower without a graphics card.",
    "": "A balance of speed and accuracy.",
}
MAX_LISTED_TAGS = 30


class ModelListing(NamedTuple):
    models: list[ModelInfo]
    can_roll_back: bool


class ModelsPage(BasePage):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._controller = context, context.controller
        self._models: list[ModelInfo] = []
        headers = ("Model", "", "About", "Head", "Input", "Made")
        self.table = TextTable("Models", headers, stretch_columns=[2])
        self.use_button = create_button("Use this model", self._use_model, "primary")
        self.export_button = create_button("Export…", self._export_model)
        self.delete_button = create_button("Delete…", self._delete_model)
        self.roll_back_button = create_button("Roll back", lambda: roll_back_model(context))
        self.import_button = create_button("Import…", self._import_model)
        header = create_page_header(
            "Models",
            "Each round of training makes a new model. Your own tags stay, whichever is in use.",
            self.import_button,
            self.roll_back_button,
        )
        card = create_card(self.table, margins=8)
        footer = create_hbox(self.delete_button, self.export_button, None, self.use_button)
        self.set_content(create_vbox(header, card, footer, spacing=16, stretch=card))
        self.setFocusProxy(self.table)
        self.table.currentItemChanged.connect(self._update_buttons)
        self._update_buttons()
        self._controller.watch_query(
            _read_models, self._show_models, lambda changes: changes.settings or changes.vocabulary
        )

    @property
    def selected_model(self) -> ModelInfo | None:
        return None if self.table.current_row is None else self._models[self.table.current_row]

    def _show_models(self, listing: ModelListing) -> None:
        """Fill the table. Select a new model, else the previous selection, else the active one."""
        previous_names = {model.name for model in self._models}
        names = [model.name for model in listing.models]
        preferred_names = [name for name in names if previous_names and name not in previous_names]
        if self.selected_model:
            preferred_names.append(self.selected_model.name)
        preferred_names += [model.name for model in listing.models if model.active]
        self.table.clear()
        self._models = listing.models
        current_row = next((names.index(name) for name in preferred_names if name in names), 0)
        self.table.set_rows(map(_format_row, listing.models), current_row)
        self.roll_back_button.setEnabled(listing.can_roll_back)

    def _update_buttons(self) -> None:
        model = self.selected_model
        is_valid = model is not None and not model.error_message
        is_custom = model is not None and not model.built_in
        is_inactive = model is not None and not model.active
        self.use_button.setEnabled(is_valid and is_inactive)
        self.export_button.setEnabled(is_custom and is_valid)
        self.delete_button.setEnabled(is_custom and is_inactive)

    def _use_model(self) -> None:
        if model := self.selected_model:
            switch_to_model(self._context, model.name)

    def _export_model(self) -> None:
        def export_to(path: Path) -> None:
            def export(library: Library, force: bool) -> str:
                return f"Exported {name} to {export_model(library, name, path, force)}."

            start_export(self._context, export)

        if self.selected_model:
            name = self.selected_model.name
            choose_save_file(self, "Export model", name + MODEL_SUFFIX, export_to)

    def _import_model(self) -> None:
        def on_imported(name: str) -> None:
            message = f"Imported {name}. Press “Use this model” to tag with it."
            changes = ChangeSet(settings=True, vocabulary=True, messages=(message,))
            self._controller.publish_changes(changes)

        def start_import(path: Path) -> None:
            self._controller.status_posted.emit(f"Checking {path.name}…")
            self._controller.submit_read(
                lambda library: import_model(library, path), on_imported, "slow"
            )

        choose_open_file(self, "Import model", f"Tagwright models (*{MODEL_SUFFIX})", start_import)

    def _delete_model(self) -> None:
        def write(library: Library) -> ChangeSet:
            delete_model(library, name)
            return ChangeSet(settings=True)

        if self.selected_model:
            name = self.selected_model.name
            ask_confirmation(
                self,
                f"Delete {name}?",
                "This cannot be undone. The corrections that it learned from are kept.",
                "Delete",
                lambda: self._controller.submit_write(write),
            )


def _read_models(library: Library) -> ModelListing:
    return ModelListing(list_models(library), can_roll_back(library))


def _format_row(model: ModelInfo) -> tuple[str, ...]:
    return (
        model.name,
        "✓ In use" if model.active else "Damaged" if model.error_message else "",
        _format_description(model),
        HEAD_LABELS.get(model.head, ""),
        f"{model.image_size} px" if model.image_size else "",
        "Built in" if model.built_in else (model.created or "")[:10],
    )


def _format_description(model: ModelInfo) -> str:
    if model.error_message:
        return model.error_message
    if model.built_in:
        return next(
            text for suffix, text in BUILT_IN_DESCRIPTIONS.items() if model.name.endswith(suffix)
        )
    sentences = []
    if model.based_on:
        sentences.append(f"{'A copy of' if model.is_copy else 'Trained from'} {model.based_on}.")
    if paths := model.trained_tags:
        names = ", ".join(path.rpartition("|")[2] for path in paths[:MAX_LISTED_TAGS])
        sentences.append(f"Taught: {names}{' and more' if len(paths) > MAX_LISTED_TAGS else ''}.")
    return " ".join(sentences)
