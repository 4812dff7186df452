from app.catalog import schema
from app.catalog.photo_tables import (
    ANALYSIS_TABLES,
    DECISION_TABLES,
    JOURNALED_PHOTO_TABLES,
    PHOTO_TABLES,
)


def test_every_table_that_references_photos_is_listed():
    expected = {
        table
        for table in schema.metadata.tables.values()
        if table is not schema.photos
        and any(foreign_key.references(schema.photos) for foreign_key in table.foreign_keys)
    }
    assert {*PHOTO_TABLES, *ANALYSIS_TABLES} == expected


def test_journaled_tables_start_with_photo_id():
    for table in JOURNALED_PHOTO_TABLES:
        assert table.columns[0].name == table.primary_key.columns[0].name == "photo_id"


def test_undo_index_covers_decision_tables():
    names = ", ".join(f"'{table.name}'" for table in DECISION_TABLES)
    assert f"table_name IN ({names})" == schema.UNDO_ROW_IS_DECISION
