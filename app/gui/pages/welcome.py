"""The page for an empty library: prompts for a directory and states the download size."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QLayout

from app.gui.app_context import AppContext
from app.gui.pages.base_page import BasePage
from app.gui.theme.icons import get_application_icon
from app.gui.widgets.controls import (
    create_button,
    create_frame,
    create_hbox,
    create_label,
    create_vbox,
)
from app.gui.widgets.empty_state import GlyphWidget
from app.usecases.formatting import format_byte_size
lazy from app.usecases.models.backbones import get_download_size

CONTENT_WIDTH = 600
SUBTITLE = "It tags your photos, and learns your own tags."
PRIVACY_TEXT = "Your photos never leave this computer, and stay as they are unless you ask."
TRAINING_TEXT = "Correct a few tags and press Retrain, and the whole library improves."


class WelcomePage(BasePage):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        logo = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        logo.setPixmap(get_application_icon().pixmap(88))
        self.choose_button = create_button(
            "Choose a folder…", context.actions["add_folder"].trigger, "primary"
        )
        drop_zone = create_vbox(
            create_hbox(GlyphWidget("folder-open", 40, "muted")),
            create_label("Drop a folder of photos here", "heading", centered=True),
            create_hbox(None, self.choose_button, None),
            margins=26,
        )
        self.download_label = create_label(" \n ", "muted", wrap=True)
        content = create_frame(
            "canvas",
            create_vbox(
                logo,
                create_label("Welcome to Tagwright", "title", centered=True),
                create_label(SUBTITLE, "muted", centered=True),
                14,
                create_frame("drop_zone", drop_zone),
                14,
                _create_info_row("download-simple", self.download_label),
                _create_info_row("lock-simple", create_label(PRIVACY_TEXT, "muted", wrap=True)),
                _create_info_row("graduation-cap", create_label(TRAINING_TEXT, "muted", wrap=True)),
            ),
        )
        content.setFixedWidth(CONTENT_WIDTH)
        self.set_content(create_vbox(None, create_hbox(None, content, None), None))
        self.setFocusProxy(self.choose_button)
        # The lambda defers the lazy import to the pool thread, so that the page appears sooner.
        context.controller.submit_read(
            lambda library: get_download_size(library), self._show_download_size
        )

    def _show_download_size(self, byte_count: int) -> None:
        self.download_label.setText(
            "To begin, Tagwright downloads its image model from Hugging Face "
            f"({format_byte_size(byte_count)}). "
            "That happens once, and you can browse meanwhile. Then it needs no network."
            if byte_count
            else "The image model is on this computer already, so there is nothing to download."
        )


def _create_info_row(icon_name: str, label: QLabel) -> QLayout:
    glyph = GlyphWidget(icon_name, 20, "accent")
    return create_hbox(glyph, label, spacing=12, margins=(8, 2, 8, 2), stretch=label)
