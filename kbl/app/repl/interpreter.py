"""Execution of REPL input, typed or piped. An entry is a command, a query, or statements of the language."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import click

from kbl.app.argument_encoding import report_undecoded_names, require_utf8_options
from kbl.app.diagnostics import render_diagnostics
from kbl.app.exit_status import BAD_INPUT, INTERRUPTED, SUCCESS
from kbl.app.repl.commands import COMMANDS, QuitRequest
from kbl.app.runner import make_command, run_with_error_handling
from kbl.app.terminal import print_reply
from kbl.app.verb import SHORT_HELP_MAX_LENGTH, Reply, find_verb, list_verb_names
from kbl.app.verbs.list import format_learner_help
from kbl.language.keywords import KEYWORDS
from kbl.language.parser import ParseError, is_unfinished, iter_statement_trees
from kbl.learners.registry import get_installed_learners
from kbl.support.errors import KblError, make_unknown_name_error, suggest_name
from kbl.workbench import Workbench

_COMMAND = re.compile(r"\s*(?:kbl +(?=[a-z]))?([a-z]+)(?:\s+(?!:-|\()(.*))?", re.DOTALL)
_QUERY = re.compile(r"\s*(\?-|why\s(?!\s*(?::-|\()))(.*)", re.DOTALL)
_BARE_GOAL = re.compile(r"\s*(?:\?-\s*)?([a-z]+)\s*\.?\s*")
# Any other word with a full stop is a fact, even if it is the name of a verb.
_COMMAND_BY_GOAL = frozendict(halt="quit", quit="quit", exit="quit", help="help", undo="undo", listing="show theory")
_LEADING_NOT = re.compile(r"\A\s*not\b")  # `why not G` asks about G, whose failure is then analysed
_BEFORE_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|(?<=\S)#|[^#])*""")
_INTRODUCTION = """\
Type any statement of the language, a query, or a command.

  parent(ann, bob).        add a fact, a clause, a declaration or a block
  ?- parent(X, bob).       ask a question
  why parent(ann, bob).    see its proof, or what failed
  why not parent(bob, cy). the same, for a goal that is expected to fail
  help NAME                the options of a command or a learner

Tab completes. Enter runs what is complete, and an empty line ends what is not.
"""
_PHRASE_COMMANDS = ("retract", "add", "edit", "move")
_MAX_HELP_WIDTH = 120  # columns; a narrower terminal wraps earlier
_MIN_BATCH_SIZE = 50  # fewer statements are added one at a time, so that each is a separate undo step


class Entry(NamedTuple):
    """One command, query or statement, and the number of its first line."""

    line_number: int
    text: str


def list_command_names() -> list[str]:
    return [*(name for name in list_verb_names() if name not in ("repl", "lsp")), *COMMANDS, "help", "exit"]


def get_command(name: str, workbench: Workbench) -> click.Command:
    verb = find_verb(name)
    if verb is None:
        return COMMANDS[name.replace("exit", "quit")]
    return require_utf8_options(make_command(verb, workbench))


def _translate_prolog_command(text: str) -> str:
    """Return the command that `text` means at a Prolog prompt, as `halt.` means `quit`, or else `text`."""
    match = _BARE_GOAL.fullmatch(text)
    return _COMMAND_BY_GOAL.get(match[1], text) if match else text


def is_command(text: str) -> bool:
    command_match = _COMMAND.fullmatch(_translate_prolog_command(text))
    return bool(command_match and command_match[1] in list_command_names())


def needs_continuation(text: str) -> bool:
    """Return whether `text` is an incomplete query or statement."""
    if query := _QUERY.fullmatch(text):
        clause = f"query :- {query[2]}"
        return is_unfinished(clause) and any(
            isinstance(parsed, ParseError) for parsed in iter_statement_trees(f"{clause}\n.", "")
        )
    return not is_command(text) and not re.fullmatch(r"\s*\w+\s*", text) and is_unfinished(text)


def execute_entry(workbench: Workbench, text: str, line_number: int = 1) -> int:
    """Execute one entry and return its exit status. An error is reported and leaves `workbench` unchanged."""
    return run_with_error_handling(lambda: _dispatch_entry(workbench, text, line_number))


@report_undecoded_names()
def _dispatch_entry(workbench: Workbench, text: str, line_number: int) -> int:
    text = _translate_prolog_command(text)
    command_match = _COMMAND.fullmatch(text.rstrip())
    if query := _QUERY.fullmatch(text):
        if query[1] == "?-":
            return _run_command(workbench, "query", ["--goal", query[2].strip()])
        return _run_command(workbench, "query", ["--goal", _LEADING_NOT.sub("", query[2]).strip(), "--why"])
    if command_match and command_match[1] in list_command_names():
        name, argument_text = command_match.groups(default="")
        if name in _PHRASE_COMMANDS and argument_text:  # the argument is in kbl's language, so it is not split
            return _run_command(workbench, name, [argument_text])
        return _run_command(workbench, name, _split_arguments(argument_text))
    if command_match and command_match[1] not in KEYWORDS and not text.rstrip().endswith("."):
        hint = suggest_name(command_match[1], [*list_command_names(), *KEYWORDS]) or "help lists the commands"
        raise KblError(f"no command or statement starts with {command_match[1]!r}", hint=hint)
    if text.strip():
        with render_diagnostics():
            workbench.tell("\n" * (line_number - 1) + text)
    return SUCCESS


def _split_arguments(text: str) -> list[str]:
    """Split `text` as a shell does, except that a backslash is literal, as in paths and in `\\=`."""
    lexer = shlex.shlex(_BEFORE_COMMENT.findall(text)[0], posix=True)
    lexer.whitespace_split = True
    lexer.escape = ""
    lexer.commenters = ""
    try:
        return [os.path.expanduser(word) for word in lexer]  # noqa: PTH111  (most words are not paths)
    except ValueError:
        raise KblError(f"unclosed quotation mark in {text!r}") from None


def _run_command(workbench: Workbench, name: str, arguments: list[str]) -> int:
    if name == "help":
        print_reply(Reply(lambda: _format_help(workbench, *arguments[:1])), paged=True)
        return SUCCESS
    command = get_command(name, workbench)
    _reject_bare_result_name(command, arguments, workbench)
    with suppress(click.exceptions.Exit), command.make_context(name, arguments, obj=workbench) as context:
        return int(command.invoke(context) or SUCCESS)
    return SUCCESS


def _reject_bare_result_name(command: click.Command, arguments: list[str], workbench: Workbench) -> None:
    """Raise `KblError` for an entry such as `learn id3`, which lacks `--with`."""
    if not arguments or any(isinstance(parameter, click.Argument) for parameter in command.params):
        return
    name = arguments[0].partition(":")[0]
    has_with_option = any("--with" in parameter.opts for parameter in command.params)
    if has_with_option and (name in workbench.knowledge.results or name in get_installed_learners()):
        hint = f"type {command.name} --with {shlex.join(arguments)}"
        raise KblError("a learner or a result is named with --with", hint=hint)


def _format_help(workbench: Workbench, name: str = "help") -> str:
    if name == "help":
        commands = {name: get_command(name, workbench) for name in list_command_names() if name not in ("help", "exit")}
        formatter = click.HelpFormatter(max_width=_MAX_HELP_WIDTH)
        with formatter.indentation():
            formatter.write_dl(
                [(name, item.get_short_help_str(SHORT_HELP_MAX_LENGTH)) for name, item in commands.items()]
            )
        return f"{_INTRODUCTION}\n{formatter.getvalue()}"
    if name in list_command_names():
        command = get_command(name, workbench)
        return command.get_help(click.Context(command, info_name=name))
    if name in get_installed_learners():
        return format_learner_help(name)
    raise make_unknown_name_error("command or learner", name, [*list_command_names(), *get_installed_learners()])


def run_script(workbench: Workbench, lines: Iterable[str]) -> int:
    """Execute every entry, continuing after errors. Return `BAD_INPUT` if any failed or a reference is undefined."""
    has_failed = False
    with suppress(QuitRequest):
        for are_statements, group in groupby(iter_entries(lines), _is_statement):
            entries: Iterable[Entry] = group  # stays lazy, so that a piped command runs as soon as it is read
            if are_statements:
                entries = _add_batch(workbench, list(entries))
            for entry in entries:
                status = execute_entry(workbench, entry.text, entry.line_number)
                if status == INTERRUPTED:
                    return status
                has_failed |= status == BAD_INPUT
    return BAD_INPUT if has_failed or any(problem.pending for problem in workbench.knowledge.problems) else SUCCESS


def _is_statement(entry: Entry) -> bool:
    return not (is_command(entry.text) or _QUERY.fullmatch(entry.text))


def _add_batch(workbench: Workbench, statements: list[Entry]) -> list[Entry]:
    """Add all but the last of many `statements` in one change, which is checked once. Return those not added."""
    *batch, last = statements
    if len(batch) < _MIN_BATCH_SIZE:
        return statements
    try:
        workbench.session.add_statements("\n" * (batch[0].line_number - 1) + "".join(entry.text for entry in batch))
    except KblError:
        return statements
    return [last]


def iter_entries(lines: Iterable[str]) -> Iterator[Entry]:
    """Group `lines` into entries. The last entry may be incomplete."""
    pending_lines: list[str] = []
    first_line_number = 1
    for line in lines:
        pending_lines.append(line)
        opens_block = pending_lines[0].rstrip().endswith("{") and not pending_lines[0].lstrip().startswith("#")
        is_inside_block = opens_block and not line.lstrip().startswith("}")
        if not (is_inside_block or needs_continuation("".join(pending_lines))):
            yield Entry(first_line_number, "".join(pending_lines))
            first_line_number += len(pending_lines)
            pending_lines = []
    if pending_lines:
        yield Entry(first_line_number, "".join(pending_lines))
