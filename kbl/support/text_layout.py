"""Plain-text layout that accounts for wide and combining characters."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

lazy import wcwidth


def get_display_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies."""
    if text.isascii():
        return len(text)

    width = wcwidth.wcswidth(text)
    return width if width >= 0 else len(text)


def truncate_text(text: str, max_width: int) -> str:
    """Return `text`, cut to `max_width` terminal cells with a final ellipsis if it is wider.

    >>> truncate_text("肺结核和肺炎", 8)
    '肺结核…'
    """
    if get_display_width(text) <= max_width:
        return text
    return wcwidth.clip(text, 0, max_width - 1, fillchar="") + "…"


def detect_line_ending(text: str) -> str:
    """Return the most frequent of LF, CRLF and CR in `text`, by default LF."""
    crlf_count = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf_count, "\r\n": crlf_count, "\r": text.count("\r") - crlf_count}
    return max(counts, key=counts.__getitem__)


def align_columns(rows: Iterable[Sequence[str]], align: str = "<", gap: str = "  ") -> list[str]:
    """Return one line per row. `align` has a `<` or `>` per column, and its last character repeats.

    >>> align_columns([["wind", "0.05"], ["outlook", "12.25"]], "<>")
    ['wind      0.05', 'outlook  12.25']
    """
    table = list(rows)
    widths = [max(map(get_display_width, column)) for column in zip_longest(*table, fillvalue="")]

    def pad_cell(column: int, cell: str) -> str:
        padding = " " * (widths[column] - get_display_width(cell))
        return cell + padding if align[min(column, len(align) - 1)] == "<" else padding + cell

    return [gap.join(pad_cell(column, cell) for column, cell in enumerate(row)).rstrip() for row in table]


def format_count(count: float, noun: str, plural: str = "") -> str:
    """Return `count` with the singular or plural of `noun`: `1 rule`, `1,200 rules`."""
    return f"{count:,.12g} {noun if count == 1 else plural or noun + 's'}"
