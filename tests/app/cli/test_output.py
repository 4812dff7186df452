import sys

from app.cli.output import print_paths, print_table

NAME = "a\x1b]0;title\x07\x9b2J\r.jpg"
ESCAPED_NAME = r"a\x1b]0;title\x07\x9b2J\r.jpg"


def test_errors_and_usage_errors_escape_control_characters(tagwright, tmp_path):
    assert ESCAPED_NAME in tagwright("import", tmp_path / NAME, code=1).err
    assert ESCAPED_NAME in tagwright("export", tmp_path / NAME, code=2).err


def test_table_cell_stays_on_one_line(capsys):
    print_table(["Path"], [[f"{NAME}\n"]])
    assert capsys.readouterr().out == f"Path\n{ESCAPED_NAME}\\n\n"


def test_paths_are_exact_in_pipe_and_escaped_in_terminal(capsys, monkeypatch):
    print_paths([NAME])
    assert capsys.readouterr().out == f"{NAME}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_paths([NAME, "b\n.jpg"])
    assert capsys.readouterr().out == f"{ESCAPED_NAME}\nb\\n.jpg\n"
