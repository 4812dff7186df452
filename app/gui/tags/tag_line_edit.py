"""Line edits that complete one tag name, or the names in a comma-separated list."""

from dataclasses import replace
from typing import override

from app.gui.state.formatting import format_ancestors
from app.gui.tags.tag_names import find_last_name, quote_tag_name
from app.gui.widgets.completing_line_edit import CompletingLineEdit, CompletionRow
from app.usecases.browsing.queries import get_tag_completions


class TagLineEdit(CompletingLineEdit):
    @override
    def read_completions(self, text: str, cursor: int) -> list[CompletionRow]:
        return [
            CompletionRow(
                label=tag.path.rpartition("|")[2] + (f" ({tag.synonym})" if tag.synonym else ""),
                detail=format_ancestors(tag.path),
                text=tag.text,
                cursor=len(tag.text),
            )
            for tag in get_tag_completions(self.library, text.strip())
        ]


class TagListLineEdit(TagLineEdit):
    """Completes the name before the cursor. `split_tag_names` parses the submitted text."""

    @override
    def read_completions(self, text: str, cursor: int) -> list[CompletionRow]:
        start, prefix = find_last_name(text[:cursor])
        tail = "".join(text[cursor:].partition(",")[1:])
        rows = []
        for row in super().read_completions(prefix, len(prefix)) if prefix else ():
            head = text[:start] + (" " if start else "") + quote_tag_name(row.text)
            rows.append(replace(row, text=head + tail, cursor=len(head)))
        return rows
