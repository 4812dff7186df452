"""Flags that describe the window's state. They enable actions and set their check marks."""

from collections.abc import Mapping
from enum import Flag, auto


class Condition(Flag):
    NONE = 0
    #: The library has at least one root directory.
    HAS_LIBRARY = auto()
    CAN_UNDO = auto()
    CAN_REDO = auto()
    # The requested page.
    PHOTOS_PAGE = auto()
    PEOPLE_PAGE = auto()
    REVIEW_PAGE = auto()
    RETRAIN_PAGE = auto()
    MODELS_PAGE = auto()
    PROBLEMS_PAGE = auto()
    SETTINGS_PAGE = auto()
    # The remaining flags are set only while the Photos page itself is shown.
    BROWSING = auto()
    HAS_RESULTS = auto()
    HAS_SELECTION = auto()
    HAS_QUERY = auto()
    CAN_GO_BACK = auto()
    CAN_GO_FORWARD = auto()
    #: The results are groups of duplicates or bursts.
    HAS_GROUPS = auto()
    VIEWER_OPEN = auto()
    ALL_REVIEWED = auto()
    # The rows of the tag panel.
    HAS_TAG_ROWS = auto()
    HAS_SUGGESTIONS = auto()
    TAG_HIGHLIGHTED = auto()
    # The selection in the sidebar. A root is a directory that the user added.
    SAVED_SEARCH_SELECTED = auto()
    DIRECTORY_SELECTED = auto()
    ROOT_SELECTED = auto()
    TAG_SELECTED = auto()
    # Display options.
    HEATMAP_VISIBLE = auto()
    UNUSED_TAGS_VISIBLE = auto()
    SIDEBAR_VISIBLE = auto()
    TAG_PANEL_VISIBLE = auto()
    INFO_PANEL_VISIBLE = auto()
    FILMSTRIP_VISIBLE = auto()
    FILE_NAMES_VISIBLE = auto()
    TAG_LINES_VISIBLE = auto()

    @classmethod
    def from_mapping(cls, values: Mapping[Condition, object]) -> Condition:
        """Return the union of the keys of `values` whose value is truthy."""
        return cls(sum(condition.value for condition, value in values.items() if value))

    @classmethod
    def from_page(cls, page_id: str) -> Condition:
        return cls[f"{page_id.upper()}_PAGE"]
