import threading
import time

from app.gui.concurrency.job_runner import JobKind
from app.gui.widgets.job_status_bar import JobProgressWidget
from engine.errors import TagwrightError
from engine.events import FileErrorNotice, Notice, Phase, Progress
from tests.fixtures.tiny_model import save_color_image


class EndlessJob:
    """A use case that reports progress until its generator is closed."""

    def __init__(self):
        self.step_count, self.closing_thread = 0, None

    def __call__(self, library):
        try:
            while True:
                time.sleep(0.005)
                self.step_count += 1
                yield Progress(Phase.TAGGING, "Counting", self.step_count, 100_000)
        finally:
            self.closing_thread = threading.current_thread()


def test_job_shows_progress_pauses_and_cancels_during_edits(driver):
    endless_job = EndlessJob()
    job = driver.controller.start_job(JobKind.EXPORTING, endless_job)
    (widget,) = driver.window.findChildren(JobProgressWidget)
    assert widget.job is job
    driver.wait_until(lambda: widget.isVisible() and "left" in widget.text_label.text())
    assert "of 100,000 photos" in widget.text_label.text()

    driver.click_widget(widget.pause_button)
    driver.select_photos("dog0")
    step_count_at_pause = endless_job.step_count
    driver.add_tag("Rex")
    assert driver.get_tag_names("person") == ["Rex"]
    assert endless_job.step_count == step_count_at_pause
    assert widget.text_label.text().endswith("paused")

    widget.pause_button.click()
    driver.wait_until(lambda: endless_job.step_count > step_count_at_pause)
    driver.click_widget(widget.cancel_button)
    assert endless_job.closing_thread not in (None, threading.main_thread())


def test_new_files_appear_during_tagging_and_one_cancel_stops_it(
    driver, photo_directory, monkeypatch
):
    scheduler = driver.context.sync_scheduler
    scheduler.close()  # A watcher event could start another endless job after the cancel.
    monkeypatch.setattr(
        "app.gui.concurrency.sync_scheduler.tag_photos",
        lambda library, *_, **__: EndlessJob()(library),
    )
    scheduler.request_retag()
    save_color_image(photo_directory / "arrived.jpg", "blue", 99)
    scheduler.request_rescan()
    driver.wait_until(
        lambda: (
            "arrived" in driver.listed_stems
            and driver.controller.job_runner.running_jobs == [scheduler.current_job]
        )
    )
    scheduler.current_job.cancel()
    driver.wait_until_idle()
    assert scheduler.current_job is None


def test_quit_asks_confirmation_and_cancels_paused_job(driver):
    endless_job = EndlessJob()
    job = driver.controller.start_job(JobKind.EXPORTING, endless_job)
    driver.wait_until(lambda: endless_job.step_count)
    job.set_paused(True)
    driver.trigger_action("quit")
    assert driver.window.isVisible() and driver.dialog.windowTitle() == "Exporting has not finished"
    driver.submit_dialog()
    assert not driver.window.isVisible()
    driver.close_window()
    assert endless_job.closing_thread


def test_quit_skips_confirmation_for_cancelled_job(driver):
    driver.controller.start_job(JobKind.EXPORTING, EndlessJob()).cancel()
    assert driver.window.close()


def test_error_banner_stays_until_dismissed(driver):
    def raise_error(library):
        yield Progress(Phase.EXPORTING, "Exporting")
        raise TagwrightError("The <disk> is full.")

    driver.controller.start_job(JobKind.EXPORTING, raise_error)
    driver.wait_until_idle()
    driver.controller.notification_posted.emit("An info message")
    assert driver.banner_text == "Exporting failed. The <disk> is full."
    driver.press_keys("Esc")
    assert driver.banner_text == ""


def test_file_errors_go_to_status_bar_and_notices_to_banner(driver, photo_directory):
    path = str(photo_directory / "broken.jpg")

    def yield_notices(library):
        yield Notice("Running on the processor.")
        yield FileErrorNotice(path, "it is not a photo")

    driver.controller.start_job(JobKind.TAGGING, yield_notices)
    driver.wait_until_idle()
    assert driver.banner_text == "Running on the processor."
    assert driver.status_text == f"{path}: it is not a photo"


def test_failure_is_dismissed_when_the_job_runs_again(driver):
    def raise_error(library):
        yield Progress(Phase.TAGGING, "Tagging")
        raise TagwrightError("The disk is full.")

    driver.controller.start_job(JobKind.TAGGING, raise_error)
    driver.wait_until_idle()
    assert driver.banner_text == "Tagging failed. The disk is full."
    banner = driver.window.banner
    assert not banner.geometry().intersects(driver.pages.geometry())
    driver.qtbot.wait(1)
    driver.press_keys("F5")
    assert driver.banner_text == ""


def test_quit_confirmation_closes_when_the_job_ends(driver):
    job = driver.controller.start_job(JobKind.TRAINING, EndlessJob())
    driver.window.close()
    assert driver.dialog.windowTitle() == "Training has not finished"
    job.cancel()
    driver.wait_until_idle()
    assert driver.dialog is None and driver.window.isVisible()
