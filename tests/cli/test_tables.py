import io

from rich.console import Console
from rich.text import Text

from cbr.cli import tables


def laid_out(width, *rows):
    head, *body = [[cell.split("\n") for cell in row] for row in rows]
    return list(tables.lines(Console(width=width, file=io.StringIO()), head, body))


def test_wide_letters_line_up_and_cells_that_fit_skip_the_slow_wrapping(monkeypatch):
    monkeypatch.delattr(Text, "wrap")
    assert laid_out(80, ["id", "x"], ["日本", "1"], ["a", ""]) == [
        "id     x",
        "────────",
        "日本   1",
        "a",
    ]


def test_the_widest_column_folds_and_rows_with_lists_stand_apart():
    assert laid_out(10, ["id", "the note"], ["1\n2", "abcdefg"], ["3", "a b"]) == [
        "     the",
        "id   note",
        "──────────",
        "1    abcde",
        "2    fg",
        "",
        "3    a b",
    ]
