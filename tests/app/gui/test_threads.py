"""Objects must be freed on the main thread: freeing a widget elsewhere can crash the process."""

import threading
import weakref

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from app.gui.concurrency.job_runner import JobKind
from app.gui.concurrency.task_pool import TaskPool
from engine.errors import TagwrightError
from engine.events import Phase, Progress


@pytest.fixture
def finalizer_threads():
    return set()


@pytest.fixture
def track_finalizer(finalizer_threads):
    def track_object(instance):
        weakref.finalize(instance, lambda: finalizer_threads.add(threading.current_thread()))
        return instance

    return track_object


@pytest.fixture
def resume_writer(driver, monkeypatch):
    """An event on which the write thread blocks just after it posts its result."""
    resume, post = threading.Event(), TaskPool.post

    def post_and_block(task_pool, callback):
        post(task_pool, callback)
        if threading.current_thread().name.startswith("window-write"):
            resume.wait()

    monkeypatch.setattr(TaskPool, "post", post_and_block)
    yield resume
    resume.set()


def test_submitted_dialog_is_freed_on_main_thread(
    driver, resume_writer, track_finalizer, finalizer_threads
):
    driver.click_tag("Car")
    driver.press_keys("F2")
    track_finalizer(driver.dialog).never_suggest_checkbox.click()
    driver.submit_dialog()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    resume_writer.set()
    driver.wait_until(lambda: finalizer_threads)
    assert finalizer_threads == {threading.main_thread()}


@pytest.mark.parametrize("fails", [False, True])
def test_task_closure_is_freed_on_main_thread(
    driver, resume_writer, track_finalizer, finalizer_threads, fails
):
    def submit_task():
        captured = track_finalizer(lambda: None)

        def run_task():
            if fails:
                raise TagwrightError(f"{captured} failed")
            return captured

        driver.controller.task_pool.submit(
            run_task, lambda _: captured, lambda _: captured, "write"
        )

    submit_task()
    driver.wait_until_idle()
    resume_writer.set()
    driver.wait_until(lambda: finalizer_threads)
    assert finalizer_threads == {threading.main_thread()}


def test_job_closure_is_freed_on_main_thread(driver, track_finalizer, finalizer_threads):
    resume_job = threading.Event()

    def yield_progress():
        resume_job.wait()
        yield Progress(Phase.EXPORTING, "Waiting")

    driver.controller.start_job(
        JobKind.EXPORTING, track_finalizer(lambda library: yield_progress())
    )
    resume_job.set()
    driver.wait_until_idle()
    driver.wait_until(lambda: finalizer_threads)
    assert finalizer_threads == {threading.main_thread()}


def test_cycles_created_by_job_are_collected_on_main_thread(driver):
    finalizer_threads = set()

    class Cycle:
        def __init__(self):
            self.self_reference = self

        def __del__(self):
            finalizer_threads.add(threading.current_thread())

    def create_cycles(library):
        for _ in range(20_000):
            Cycle()
        yield Progress(Phase.EXPORTING, "Creating cycles")

    driver.controller.start_job(JobKind.EXPORTING, create_cycles)
    driver.wait_until_idle()
    driver.wait_until(lambda: finalizer_threads)
    assert finalizer_threads == {threading.main_thread()}
