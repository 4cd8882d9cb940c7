"""The REPL's commands on one rule or one example. Their argument is a phrase, such as `rule 3 of expert to 1`."""

import re
import sys
from typing import NamedTuple

import click
lazy import prompt_toolkit

from kbl.app.diagnostics import render_diagnostics
from kbl.app.terminal import print_reply
from kbl.app.verb import Reply
from kbl.knowledge.base import KnowledgeBase
from kbl.model.literals import QUOTED_TEXT, format_word, unquote
from kbl.model.tables import Table
from kbl.model.text_format import format_outcome
from kbl.session.rule_references import RuleLocation, is_editable, list_rule_sets, locate_rule
from kbl.support.errors import KblError
from kbl.support.text_layout import align_columns
from kbl.workbench import Workbench
lazy from kbl.analysis.cases.observed_cases import predict_examples
lazy from kbl.knowledge.predicates import can_predict

MAX_EXAMPLE_CANDIDATES = 1000
_WORD = rf'{QUOTED_TEXT}|[^\s"\[]+'
_RULE_PHRASE = re.compile(rf"rule\s+(?P<rule>{_WORD})(?:\s+of\s+(?!:)(?P<result>{_WORD}))?\s*(?P<rest>.*)", re.DOTALL)
_ADDITION_PHRASE = re.compile(rf"rule\s+(?:(?:to|of)\s+(?!:)(?P<result>{_WORD})\s*)?(?P<rest>.+)", re.DOTALL)
_DESTINATION_PHRASE = re.compile(rf"to\s+(?P<rule>{_WORD})\s*(?:#.*)?")


class RulePhrase(NamedTuple):
    rule: str
    result: str | None
    rest: str


def parse_rule_phrase(text: str) -> RulePhrase | None:
    """Return the parts of `rule RULE [of RESULT] ...`, or None if `text` is no such phrase."""
    match = _RULE_PHRASE.fullmatch(text.strip())
    if match is None:
        return None
    rest = "" if match["rest"].startswith("#") else match["rest"]
    return RulePhrase(unquote(match["rule"]), match["result"] and unquote(match["result"]), rest)


def _add_keyword(phrase: str) -> str:
    """Return the phrase of a command that acts only on rules, and whose first word `rule` is therefore optional."""
    return phrase.strip() if re.match(r"\s*rule(\s|$)", phrase) else f"rule {phrase.strip()}"


def list_phrase_words(kb: KnowledgeBase, words: list[str]) -> list[str] | None:
    """Return the completions for the last of `words`, which start with a command. None if that has no phrase here."""
    command, *arguments, _ = words
    if command not in ("add", "edit", "move", "retract", "show"):
        return None
    if not arguments:
        return ["rule"] if command in ("add", "edit", "move") else None
    if arguments == ["example"]:
        return list(map(format_word, kb.source.head.row_names[:MAX_EXAMPLE_CANDIDATES]))
    if arguments[0] != "rule":
        return None
    rule_sets = list_rule_sets(kb, None) if any(map(is_editable, kb.results.values())) else []
    if arguments[-1] == "of" or (command, arguments[-1]) == ("add", "to"):
        return [format_word(rule_set.name) for rule_set in rule_sets]
    if command != "add" and arguments[-1] in ("rule", "to"):
        names = (rule.name for rule_set in rule_sets for rule in rule_set.rules_with_default)
        return [*dict.fromkeys(format_word(name) for name in names if name), "else"]
    return {"add": ["to"], "move": ["of", "to"]}.get(command, ["of"])


def _make_usage_error(example: str) -> KblError:
    return KblError("this command is incomplete or has extra words", hint=f"write it like: {example}")


@click.command("edit")
@click.argument("phrase", metavar="rule RULE [of RESULT] [NEW RULE]", default="")
@click.pass_obj
def edit_command(workbench: Workbench, phrase: str) -> None:
    """Replace one rule, given by its number, its name or else.

    It keeps its name and its note unless the new rule has its own. Without a new rule, the old one opens for editing.

    Example: edit rule 3 of expert [age > 60] -> free
    """
    parts = parse_rule_phrase(_add_keyword(phrase))
    if parts is None or not (parts.rest or sys.stdin.isatty()):
        raise _make_usage_error("edit rule 3 [age > 60] -> free")
    location = locate_rule(workbench.knowledge, parts.rule, parts.result)
    text = parts.rest
    if not text:
        rule = location.rule_set.recount(Table()).rules_with_default[location.rule_index]  # without counts
        try:
            text = prompt_toolkit.prompt("edit> ", default=rule.format_statement(location.is_default))
        except EOFError:
            raise click.Abort from None
    with render_diagnostics():
        workbench.edit_rule(parts.rule, text, parts.result, keep_annotations=bool(parts.rest))
    _print_rule(workbench, location.rule_set.name, location.rule_index)


@click.command("add")
@click.argument("phrase", metavar="rule [to RESULT] NEW RULE", default="")
@click.pass_obj
def add_command(workbench: Workbench, phrase: str) -> None:
    """Add a rule after the other rules of a rule set, and before else.

    Example: add rule to expert senior: [age > 60] -> free
    """
    match = _ADDITION_PHRASE.fullmatch(_add_keyword(phrase))
    if match is None:
        raise _make_usage_error("add rule [age > 60] -> free")
    with render_diagnostics():
        rule_set = workbench.add_rule(match["rest"], match["result"] and unquote(match["result"]))
    is_default = re.match(rf"(?:(?:{_WORD})\s*:\s*)?else\b", match["rest"])
    _print_rule(workbench, rule_set.name, len(rule_set.rules) if is_default else len(rule_set.rules) - 1)


@click.command("move")
@click.argument("phrase", metavar="rule RULE [of RESULT] to RULE", default="")
@click.pass_obj
def move_command(workbench: Workbench, phrase: str) -> None:
    """Move one rule to the position of another, each given by its number or its name.

    Example: move rule senior to 1
    """
    parts = parse_rule_phrase(_add_keyword(phrase))
    destination = parts and _DESTINATION_PHRASE.fullmatch(parts.rest)
    if not (parts and destination):
        raise _make_usage_error("move rule 3 to 1")
    with render_diagnostics():
        rule_set = workbench.move_rule(parts.rule, unquote(destination["rule"]), parts.result)
    click.echo(f"moved rule {format_word(parts.rule)} of {rule_set.name}", err=True)


def retract_rule(workbench: Workbench, parts: RulePhrase) -> None:
    if parts.rest:
        raise _make_usage_error("retract rule 3 of expert")
    location = locate_rule(workbench.knowledge, parts.rule, parts.result)
    with render_diagnostics():
        workbench.retract_rule(parts.rule, parts.result)
    click.echo(f"retracted from {location.rule_set.name}: {location.format_rule()}", err=True)


def show_rule(workbench: Workbench, parts: RulePhrase) -> None:
    if parts.rest:
        raise _make_usage_error("show rule 3 of expert")
    location = locate_rule(workbench.knowledge, parts.rule, parts.result)
    _print_rule(workbench, location.rule_set.name, location.rule_index)


def _print_rule(workbench: Workbench, result_name: str, rule_index: int) -> None:
    rule_set = list_rule_sets(workbench.knowledge, result_name)[0]
    location = RuleLocation(rule_set, rule_index)
    title = "else" if location.is_default else f"rule {rule_index + 1}"
    print_reply(Reply(lambda: f"# {title} of {result_name}\n{location.format_rule()}", is_source_code=True))


def show_example(workbench: Workbench, name: str) -> None:
    """Print each value of an example, and the class that each stored result gives it."""
    kb = workbench.knowledge
    example = int(name) if name.isdecimal() and name not in kb.table.row_names else name
    values = workbench.get_example(example)
    row = kb.table.find_row(example)
    value_rows = [
        [format_word(column), "?" if value is None else format_word(str(value))] for column, value in values.items()
    ]
    prediction_rows = []
    for result in kb.results.values():
        if can_predict(kb, result):
            predictions = predict_examples(kb, result)
            outcome = predictions.rule_indices[row]
            answer = format_outcome(predictions.labels[outcome], predictions.rule_numbers[outcome])
            prediction_rows.append([format_word(result.name), answer])
    lines = [f"example {format_word(kb.table.get_row_name(row))}", *(f"  {line}" for line in align_columns(value_rows))]
    if prediction_rows:
        lines += ["predictions", *(f"  {line}" for line in align_columns(prediction_rows))]
    print_reply(Reply(lambda: "\n".join(lines)), paged=True)
