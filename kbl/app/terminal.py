"""Output of replies on standard output, and of problems on standard error."""

import json
import shutil
import sys
from collections.abc import Iterable

import click

from kbl.app.verb import Reply
from kbl.support.diagnostics import report_progress
from kbl.support.errors import Problem
lazy from kbl.app.lexer import highlight_source

_SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "note": "bright_black"}
_MAX_PRINTED_PROBLEMS = 100
_MAX_HIGHLIGHTED_CHARACTERS = 200_000
_PAGER_MARGIN_LINES = 2  # the last line of the text, which has no line end, and the next prompt


def print_reply(reply: Reply, as_json: bool = False, paged: bool = False) -> None:
    if reply.iter_pieces:
        for piece in reply.iter_pieces(as_json):
            report_progress("")
            click.echo(piece, nl=False, color=True)
        return
    if as_json and reply.get_data:
        text = json.dumps(reply.get_data(), ensure_ascii=False, allow_nan=False)
    else:
        text = reply.get_text().removesuffix("\n")
    if reply.is_source_code:
        text.encode()  # raises for an undecoded byte, which would make the printed file unreadable
    if sys.stdout.isatty() and reply.is_source_code and not as_json and len(text) < _MAX_HIGHLIGHTED_CHARACTERS:
        text = highlight_source(text)
    report_progress("")  # a progress bar would overwrite the text
    if paged and sys.stdout.isatty() and text.count("\n") + _PAGER_MARGIN_LINES >= shutil.get_terminal_size().lines:
        click.echo_via_pager(text)
    elif text:
        click.echo(text, color=True)  # preserves any escape codes in the user's data


def print_problems(problems: Iterable[Problem]) -> None:
    all_problems = list(problems)
    for problem in all_problems[:_MAX_PRINTED_PROBLEMS]:
        label = f"{problem.severity}:"
        click.echo(
            str(problem).replace(label, click.style(label, _SEVERITY_COLOURS[problem.severity], bold=True), 1), err=True
        )
    if len(all_problems) > _MAX_PRINTED_PROBLEMS:
        click.echo(f"and {len(all_problems) - _MAX_PRINTED_PROBLEMS:,} more", err=True)
