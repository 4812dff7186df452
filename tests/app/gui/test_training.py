"""The Retrain, Models and Settings pages, with the real worker and the tiny model."""

import psutil
from PySide6.QtWidgets import QLabel

from app.gui.concurrency.job_runner import RunningJob
from app.usecases.maintenance.settings import get_settings
from app.usecases.models.store import get_active_model_name
from tests.app.gui.window_driver import get_column_texts
from trainer.records import TrainingReport

TRAINING_STEMS = [f"dune{n:02}" for n in range(6)]


def test_retrain_changes_tags_and_model_can_be_rolled_back_and_reimported(driver, tmp_path):
    driver.select_photos(*TRAINING_STEMS)
    driver.add_tag("Site B")
    driver.select_photos("dog0", "cat0", "car0")
    driver.press_keys("R")
    assert driver.search_photos('suggested:"Site B"') == []

    page = driver.open_page("retrain")
    assert page.decision_count_label.text().startswith("12 corrections")
    assert not page.details_view.mode_combo.isVisible()
    driver.click_widget(page.details_button)
    driver.select_option(page.details_view.mixup_combo, "None")
    driver.click_widget(page.start_button)
    assert get_active_model_name(driver.library) != "tiny", page.status_label.text()
    assert (
        page.details_view.loss_plot.values_by_epoch
        and page.decision_count_label.text().startswith("No corrections")
    )
    assert page.status_label.text().startswith("Learned") and "mAP" not in page.status_label.text()
    labels = page.result_view.sentence_list.findChildren(QLabel)
    title, sentence = (label.text() for label in labels[:2])
    assert title == "Site B  ·  Learned" and sentence.endswith(".")
    table = page.details_view.table
    outcomes = dict(zip(get_column_texts(table, 0), get_column_texts(table, 4), strict=True))
    assert outcomes["Site B"].startswith("Learned")
    assert "+ Site B" in page.result_view.photo_grid.get_cell(0).title
    suggested_stems = driver.listed_stems
    assert suggested_stems and all(
        name.startswith("dune") and name not in TRAINING_STEMS for name in suggested_stems
    )

    trained_model_name = get_active_model_name(driver.library)
    driver.click_widget(page.roll_back_button)
    assert get_active_model_name(driver.library) == "tiny" and driver.listed_stems == []

    models = driver.open_page("models")
    names = get_column_texts(models.table, 0)
    models.table.setCurrentItem(models.table.topLevelItem(names.index(trained_model_name)))
    assert "Site B" in models.table.currentItem().text(2)
    driver.click_widget(models.export_button)
    driver.choose_path(tmp_path / "shared")
    driver.click_widget(models.delete_button)
    driver.submit_dialog()
    assert models.table.topLevelItemCount() == len(names) - 1
    driver.click_widget(models.import_button)
    driver.choose_path(tmp_path / "shared.tagwright-model")
    assert models.selected_model.name == "shared"
    driver.click_widget(models.use_button)
    assert driver.listed_stems == suggested_stems


def test_empty_or_cancelled_training_keeps_active_model(driver):
    driver.press_keys("Ctrl+R")
    page = driver.pages.currentWidget()
    assert page.status_label.text() and page.start_button.isEnabled()
    driver.open_page("photos")
    driver.select_photos(*TRAINING_STEMS)
    driver.add_tag("Site B")
    driver.open_page("retrain")
    page.start_button.click()
    page.cancel_button.click()
    driver.wait_until_idle()
    assert (
        page.status_label.text() == "Training was cancelled."
        and get_active_model_name(driver.library) == "tiny"
    )


def test_window_recovers_from_worker_crash(driver):
    driver.press_keys("Ctrl+N")
    driver.fill_fields(name="Hund", description="dog")
    driver.submit_dialog()
    assert driver.find_tag("Hund") and not driver.window.banner.is_showing_error
    assert driver.status_text.startswith("Tagged 20 photos")

    driver.select_photos("dog0")
    driver.press_keys("W")
    viewer = driver.viewer.active_pane
    assert not viewer.image_view.overlay.isNull() and "sees" in viewer.status_label.text()
    driver.press_keys("Esc")

    settings = driver.open_page("settings")
    assert settings.device_label.text().startswith("Running on")
    worker = psutil.Process(driver.library.worker.pid)
    worker.suspend()
    settings.model_combo.textActivated.emit("tiny-tpoq")
    job_runner = driver.controller.job_runner
    driver.wait_until(lambda: (progress := job_runner.running_jobs[0].progress) and progress.total)
    worker.kill()
    driver.wait_until_idle()
    assert "stopped unexpectedly" in driver.banner_text

    driver.open_page("photos")
    driver.select_photos("cat0")
    driver.add_tag("Minka")
    assert driver.get_tag_names("person") == ["Minka"]
    driver.press_keys("F5")
    assert driver.status_text == "Tagged 20 photos."
    assert get_active_model_name(driver.library) == "tiny-tpoq"
    driver.search_photos('text:"anything at all"')
    assert driver.state.results_current


def test_settings_take_effect(driver):
    page = driver.open_page("settings")
    page.cache_spin_box.setValue(2.5)
    page.strictness_slider.setValue(70)
    page.only_own_tags_checkbox.click()
    driver.select_option(page.device_combo, "Processor")
    settings = get_settings(driver.library)
    assert (settings.cache_gb, settings.strictness, settings.device) == (2.5, 0.7, "cpu")
    driver.open_page("photos")
    assert driver.search_photos("suggested:dog") == []  # Plain "dog" also matches file names.


def test_roll_back_button_hides_after_rollback_on_models_page(driver):
    driver.select_photos(*TRAINING_STEMS)
    driver.add_tag("Site B")
    driver.press_keys("Ctrl+R")
    page = driver.pages.currentWidget()
    assert page.roll_back_button.isVisible(), page.status_label.text()
    driver.click_widget(driver.open_page("models").roll_back_button)
    driver.open_page("retrain")
    assert get_active_model_name(driver.library) == "tiny" and not page.roll_back_button.isVisible()


def test_stopped_retagging_notice_is_replaced_after_rescan(driver, monkeypatch):
    driver.select_photos(*TRAINING_STEMS)
    driver.add_tag("Site B")
    page = driver.open_page("retrain")
    forward_event = RunningJob._on_event

    def cancel_after_report(job, event):
        job.cancelled |= isinstance(event, TrainingReport)
        forward_event(job, event)

    monkeypatch.setattr(RunningJob, "_on_event", cancel_after_report)
    page.start_training()
    driver.wait_until_idle()
    assert page.result_view.grid_label.text().startswith("Tagging was stopped")
    driver.press_keys("F5")
    assert page.result_view.grid_label.text() == "The library is tagged with the new model"
