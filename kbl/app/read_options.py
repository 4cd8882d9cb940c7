"""The options that say how tables are read, and their defaults for the `--on` table."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

lazy from kbl.readers.files import get_table_format, is_table_path
lazy from kbl.readers.partitions import expand_patterns
lazy from kbl.readers.table_input import TableInput
lazy from kbl.readers.text import is_utf8_text
lazy from kbl.workbench import Workbench

_ON_OPTION_NAMES = ("on_sheet", "on_encoding", "on_header")
_BINARY_FORMATS = ("excel", "parquet")


def parse_header(context: click.Context, parameter: click.Parameter, text: str | None) -> int | str | None:
    """Return the value of `--header` or `--on-header`: a row number, or "none"."""
    if text is None:
        return None
    if text.lower() == "none":
        return "none"
    if not text.isdecimal():
        raise click.BadParameter(f"expected a row number from 1, or none, got {text!r}")
    return int(text) or "none"


def on_table_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Add `--on-sheet`, `--on-encoding` and `--on-header` to a verb."""
    options = [
        click.option(
            "--on-sheet", metavar="NAME", help="The sheet of that table, where --sheet names that of a source."
        ),
        click.option("--on-encoding", metavar="NAME", help="The encoding of that table; by default --encoding."),
        click.option(
            "--on-header",
            metavar="N|none",
            callback=parse_header,
            help="The header of that table; by default --header.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def resolve_source_encoding(sources: Sequence[str], encoding: str | None, verb_options: dict[str, Any]) -> str | None:
    """Return the encoding of the sources. If they are UTF-8, `--encoding` can only mean that of the `--on` table."""
    is_shared = encoding and verb_options.get("on") and not verb_options.get("on_encoding")
    return None if is_shared and _are_text_tables_utf8(sources) else encoding


def _are_text_tables_utf8(sources: Iterable[str | Path]) -> bool:
    """Return whether the text tables among `sources` are UTF-8. A pipe is not read, and does not count as UTF-8."""
    paths = [Path(path) for path in expand_patterns(sources) if is_table_path(path)]
    text_paths = [path for path in paths if get_table_format(path) not in _BINARY_FORMATS]
    return all(path.is_file() and is_utf8_text(TableInput(path).content) for path in text_paths)


def resolve_on_options(workbench: Workbench, on: Path | None, on_options: dict[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments that say how the table `on` is read.

    If no source is a workbook, `--sheet` can only mean the sheet of `on`. If `on` is UTF-8 and a source is not,
    `--encoding` can only mean that of the source.
    """
    if on is None:
        if name := next((name for name in _ON_OPTION_NAMES if on_options[name]), None):
            raise click.UsageError(f"--{name.replace('_', '-')} needs --on")
        return {}
    source_options = click.get_current_context().params
    has_workbook_source = "excel" in map(get_table_format, workbench.session.loaded_files)
    shared_encoding = source_options.get("encoding")
    if shared_encoding and not _are_text_tables_utf8(source_options.get("sources", ())) and _are_text_tables_utf8([on]):
        shared_encoding = None
    return {
        "on_sheet": on_options["on_sheet"] or (None if has_workbook_source else source_options.get("sheet")),
        "encoding": on_options["on_encoding"] or shared_encoding,
        "header": on_options["on_header"] or source_options.get("header"),
    }
