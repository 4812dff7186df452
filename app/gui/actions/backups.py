"""Actions that back up and restore the catalog."""

from pathlib import Path

from app.catalog.database.backups import Backup
from app.gui.app_context import AppContext
from app.gui.widgets.controls import ComboBox
from app.gui.widgets.dialogs import FormDialog
from app.usecases.formatting import format_byte_size
from app.usecases.maintenance.backups import create_backup, list_backups


def back_up_catalog(context: AppContext) -> None:
    def report_success(backup_path: Path) -> None:
        controller.status_posted.emit("")
        controller.notification_posted.emit(f"Backed up the catalog to {backup_path}.")

    controller = context.controller
    controller.status_posted.emit("Backing up…")
    controller.submit_read(create_backup, report_success, queue="slow")


def restore_backup(context: AppContext) -> None:
    def show_dialog(backups: list[Backup]) -> None:
        if not backups:
            context.controller.notification_posted.emit("There is no backup yet.")
            return
        text = (
            "All tags revert to their state in the backup, and the window reopens. "
            "The current catalog is kept as another backup."
        )
        dialog = FormDialog(context.window, "Restore a backup", text, "Restore")
        backup_combo = ComboBox("Backup", {})
        backup_combo.addItems([_format_backup(backup) for backup in backups])
        dialog.add_field("Backup", backup_combo)
        dialog.accepted.connect(
            lambda: context.restore_backup(backups[backup_combo.currentIndex()].path)
        )
        dialog.open()

    context.controller.submit_read(lambda library: list_backups(library.directories), show_dialog)


def _format_backup(backup: Backup) -> str:
    created_at = f"{backup.created_at.astimezone():%Y-%m-%d %H:%M:%S}"
    return "  ·  ".join(
        (created_at, backup.reason.replace("-", " "), format_byte_size(backup.size))
    )
