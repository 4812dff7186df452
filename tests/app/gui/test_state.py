import subprocess
import sys
from array import array
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtGui import QKeySequence

from app.gui.actions.menus import ACTION_SPECS, MENUS
from app.gui.state.grid_geometry import GridGeometry
from app.gui.state.selection import Selection
from app.usecases.progress_estimator import EtaEstimator
from engine.events import Phase, Progress

ID_LISTS = st.lists(st.integers(1, 30), unique=True).map(lambda ids: array("q", ids))


def test_state_package_does_not_import_qt():
    code = (
        "import importlib, pkgutil, sys, app.gui.state as state\n"
        "for module in pkgutil.iter_modules(state.__path__, 'app.gui.state.'):\n"
        "    importlib.import_module(module.name)\n"
        "sys.exit('PySide6' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@given(ID_LISTS, ID_LISTS, st.sets(st.integers(1, 30), min_size=2))
def test_selection_follows_photo_ids_across_update(old_ids, new_ids, requested_ids):
    selection = Selection()
    selection.reset(old_ids)
    for row, photo_id in enumerate(old_ids):
        if photo_id in requested_ids:
            selection.toggle_row(row)
    expected_ids = [photo_id for photo_id in old_ids if photo_id in requested_ids]
    assert list(selection.get_selected_ids()) == expected_ids
    selection.update_photo_ids(new_ids)
    if len(expected_ids) != 1:
        assert list(selection.get_selected_ids()) == [
            photo_id for photo_id in new_ids if photo_id in expected_ids
        ]


@given(st.integers(1, 10**6), st.integers(150, 4000), st.integers(110, 420), st.data())
def test_hit_test_matches_cell_position(count, width, target_cell_width, data):
    grid = GridGeometry(count, width, target_cell_width, 40)
    index = data.draw(st.integers(0, count - 1))
    x, y, _, _ = grid.get_cell_box(index)
    assert grid.get_index_at(x, y) == index == grid.get_index_at(x + grid.cell_width - 1, y + 1)
    assert index in grid.get_visible_range(y, y + 1)
    assert x + grid.cell_width <= width and y + grid.cell_height <= grid.height


def test_eta_uses_recent_rate():
    estimator = EtaEstimator()
    assert estimator.update(Progress(Phase.TAGGING, "Tagging", 0, 2000), 0) is None
    estimator.update(Progress(Phase.TAGGING, "Tagging", 1000, 2000), 1)  # Cached photos are fast.
    estimates = [
        estimator.update(Progress(Phase.TAGGING, "Tagging", 1000 + 10 * step, 2000), 1 + step)
        for step in range(1, 41)
    ]
    assert estimates[-1].remaining_seconds == 60


def test_action_ids_shortcuts_and_mnemonics_are_unique(qapp):
    shortcuts = [
        sequence.toString()
        for action in ACTION_SPECS
        for sequence in (
            map(QKeySequence, action.shortcuts.split())
            if isinstance(action.shortcuts, str)
            else QKeySequence.keyBindings(action.shortcuts)
        )
    ]
    mnemonics = [
        (title, action.label.partition("&")[2][0].lower())
        for title, menu in MENUS.items()
        for action in menu
        if action and "&" in action.label
    ]
    assert "" not in shortcuts
    for names in (shortcuts, mnemonics, [action.id for action in ACTION_SPECS]):
        assert [name for name, count in Counter(names).items() if count > 1] == []


def test_six_review_photos_fill_two_rows():
    assert GridGeometry(6, 930, 200, 38).fit_to_height(540).column_count == 3


@given(st.integers(300, 4000), st.integers(300, 2200), st.integers(2, 4), st.integers(0, 200))
def test_fitted_grid_contains_all_cells(width, height, row_count, count):
    capacity = GridGeometry(0, width, 200, 38).compute_capacity(row_count, height)
    for cell_count in (min(count, capacity), capacity):
        grid = GridGeometry(cell_count, width, 200, 38).fit_to_height(height)
        assert grid.cell_count == cell_count and grid.width <= width and grid.height <= height
