import subprocess
import sys

from app.gui.pages.page_stack import PAGE_LOADERS, PageId


def test_every_page_except_photos_has_loader():
    assert set(PAGE_LOADERS) == set(PageId) - {PageId.PHOTOS}


def test_importing_main_window_imports_no_lazy_page():
    code = "import sys, app.gui.main_window; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    page_modules = {load_page().__module__ for load_page in PAGE_LOADERS.values()}
    assert "app.gui.pages.page_stack" in output.split()
    assert page_modules.isdisjoint(output.split())
