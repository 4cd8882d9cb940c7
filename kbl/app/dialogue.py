"""The dialogue of `consult`, on a terminal or on piped input."""

import sys
from collections.abc import Iterable
from typing import Protocol

import click
lazy from prompt_toolkit import PromptSession
lazy from prompt_toolkit.completion import WordCompleter

from kbl.analysis.consultation.state import Consultation
from kbl.analysis.line_wrapping import wrap_text
from kbl.app.output_width import get_output_width
from kbl.model.attributes import Attribute
from kbl.model.literals import format_word, unquote
from kbl.model.predictions import format_alternatives
from kbl.support.diagnostics import report_progress, suppress_diagnostics
from kbl.support.errors import KblError

_COMMANDS = ("why", "undo", "help", "quit")
_HELP = """\
Type a value, or ? if it is unknown. Tab completes. a=x,b=y gives any attributes, asked for or not.
why explains the question, undo takes back the last answer, and quit stops."""
_MAX_LISTED_VALUES = 12
_MAX_LISTED_CANDIDATES = 8


class Console(Protocol):
    def read_line(self, prompt: str, completions: Iterable[str]) -> str:
        """Return the next line of input. Raises `EOFError` at its end."""

    def print_text(self, text: str) -> None: ...


class TerminalConsole:
    """Reads with line editing and completion. The dialogue stays on the terminal if standard output is redirected."""

    def __init__(self) -> None:
        self._session: PromptSession[str] = PromptSession(complete_while_typing=False)
        self.print_text(_HELP)

    def read_line(self, prompt: str, completions: Iterable[str]) -> str:
        return self._session.prompt(prompt, completer=WordCompleter(list(completions), ignore_case=True, sentence=True))

    def print_text(self, text: str) -> None:
        click.echo(wrap_text(text, get_output_width()), err=not sys.stdout.isatty())


class PipeConsole:
    """Reads one answer from each line of standard input, and prints a transcript."""

    def read_line(self, prompt: str, completions: Iterable[str]) -> str:
        click.echo(prompt, nl=False)
        line = sys.stdin.readline()
        click.echo(line.strip())
        if not line:
            raise EOFError
        return line

    def print_text(self, text: str) -> None:
        click.echo(text)


def run_dialogue(consultation: Consultation) -> Consultation:
    """Ask questions until there is a conclusion or the input ends, and return the last state."""
    if consultation.question is None:
        return consultation
    console: Console = TerminalConsole() if sys.stdin.isatty() else PipeConsole()
    shown_labels = None
    while consultation.question is not None:
        report_progress("")
        if consultation.remaining.labels != shown_labels:
            shown_labels = consultation.remaining.labels
            console.print_text(f"Candidates: {format_alternatives(shown_labels, _MAX_LISTED_CANDIDATES)}")
        attribute = consultation.reader.attributes[consultation.question]
        try:
            text = console.read_line(_format_prompt(attribute), _list_completions(attribute)).strip()
        except EOFError:
            break
        if _parse_command(attribute, text) == "quit":
            break
        try:
            consultation = _handle_line(consultation, attribute, text, console)
        except KblError as error:
            for problem in error.problems:
                console.print_text(f"  {problem.format_message()}")
    console.print_text("")
    return consultation


def _parse_command(attribute: Attribute, text: str) -> str | None:
    """Return the command that `text` names, if any. One that is also a value of `attribute` needs a leading slash."""
    command = text.removeprefix("/")
    return command if command in _COMMANDS and text not in attribute.codes else None


def _handle_line(consultation: Consultation, attribute: Attribute, text: str, console: Console) -> Consultation:
    """Return the state after `text`, the reply to the question on `attribute`."""
    match _parse_command(attribute, text):
        case "why":
            console.print_text(consultation.why())
        case "undo":
            previous = consultation.undo()
            console.print_text(f"Took back {consultation.steps[-1]}.")
            return previous
        case "help":
            console.print_text(_HELP)
        case _ if not text:
            console.print_text("  type a value, or ? if it is unknown")
        case _ if _is_assignment(consultation, attribute, text):
            return consultation.add_answers(text)
        case _:
            return _answer_question(consultation, attribute, text)
    return consultation


def _is_assignment(consultation: Consultation, attribute: Attribute, text: str) -> bool:
    """Return whether `text` is a case such as `a=x,b=y`, and not a value of `attribute` that contains `=`."""
    name, separator, _ = text.partition("=")
    if not separator or text in attribute.codes:
        return False
    may_be_new_value = text.startswith('"') or (attribute.open and not attribute.numeric)
    return unquote(name.strip()) in consultation.reader.attributes or not may_be_new_value


def _answer_question(consultation: Consultation, attribute: Attribute, text: str) -> Consultation:
    """Return the state after the answer `text`. An unseen value that may be a mistake must be in double quotes."""
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"' and text not in attribute.codes
    value = unquote(text) if is_quoted else text
    with suppress_diagnostics():
        column, warnings = consultation.reader.convert_cell(attribute.name, value)
        if warnings and not is_quoted and column.attribute.values != attribute.values:
            raise KblError(warnings[0].message, hint=f'type "{text}" in quotes if it is a new value')
        return consultation.answer(value)


def _format_prompt(attribute: Attribute) -> str:
    if attribute.numeric:
        choices = attribute.format_domain().removesuffix(" ...")
    else:
        words = list(map(format_word, attribute.values[:_MAX_LISTED_VALUES]))
        if len(attribute.values) > _MAX_LISTED_VALUES:
            words.append("...")
        elif attribute.open and not attribute.is_observed:  # a saved model lists only the values that it tests
            words.append("or any other value" if words else "any value")
        choices = ", ".join(words)
    return f"{format_word(attribute.name)} ({choices})? "


def _list_completions(attribute: Attribute) -> list[str]:
    commands = [f"/{command}" if command in attribute.codes else command for command in _COMMANDS]
    return list(dict.fromkeys([*attribute.values, "?", *commands]))
