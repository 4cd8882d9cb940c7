"""The commands that only the REPL has."""

import re
from pathlib import Path
from typing import Any

import click

from kbl.app.diagnostics import render_diagnostics
from kbl.app.options import FILE_PATH, force_option, with_option
from kbl.app.repl.rule_commands import (
    add_command,
    edit_command,
    move_command,
    parse_rule_phrase,
    retract_rule,
    show_example,
    show_rule,
)
from kbl.app.runner import load_sources, make_source_options
from kbl.app.terminal import print_problems, print_reply
from kbl.app.verb import Reply
from kbl.knowledge.base import KnowledgeBase
from kbl.language.comment_index import CommentIndex
from kbl.language.keywords import KEYWORDS
from kbl.language.parser import is_unfinished, parse_statements
from kbl.language.printer import format_stored_result
from kbl.language.statements import Statement
from kbl.model.literals import format_comments, format_word, unquote
from kbl.model.protocols import get_tree
from kbl.model.terms import Signature, format_signature
from kbl.readers.blocks import write_block
from kbl.session.comments import index_comments
from kbl.session.state import get_new_problems
from kbl.support.errors import KblError, Problem, make_unknown_name_error
from kbl.support.text_layout import format_count
from kbl.workbench import Workbench

SHOW_TOPICS = ("attributes", "examples", "theory", "results", "all")
_MAX_SUGGESTED_CLAUSES = 1000  # bounds the time of the search for a similar name


class QuitRequest(Exception):
    """Raised by the `quit` command to end the REPL."""


@click.command("load", params=[click.Argument(["sources"], nargs=-1, required=True), *make_source_options()])
@click.pass_obj
def load_command(workbench: Workbench, /, sources: tuple[str, ...], **load_options: Any) -> None:
    """Add files or bundled knowledge bases. Loading a file again replaces what it held."""
    with render_diagnostics():
        load_sources(workbench, sources, load_options)
    click.echo(workbench.knowledge.summarize(), err=True)


@click.command("save")
@click.argument("file", type=FILE_PATH, required=False)
@with_option
@click.option("--in-place", is_flag=True, help="Write edited rule sets into their own files, and change nothing else.")
@force_option
@click.pass_obj
def save_command(workbench: Workbench, file: Path | None, chosen: tuple[str, ...], in_place: bool, force: bool) -> None:
    """Write the whole knowledge base to a .kbl file, or with --with only some results and what they need."""
    if in_place == (file is not None):
        raise click.UsageError("Give either a file or --in-place.")
    with render_diagnostics():
        if file is None:
            workbench.save_in_place(*chosen)
            return
        workbench.save(file, chosen or None, force)
    click.echo(f"saved {', '.join(chosen) or workbench.knowledge.summarize()} in {file}", err=True)


@click.command("show")
@click.argument("words", nargs=-1, metavar="[NAME | rule RULE [of RESULT] | example NAME]")
@click.pass_obj
def show_command(workbench: Workbench, words: tuple[str, ...]) -> None:
    """Show a result, attribute, predicate, rule or example; or attributes, examples, theory, results or all.

    Examples: show expert, show rule 3 of expert, show example e12
    """
    kb = workbench.knowledge
    if not words:
        print_reply(Reply(workbench.check().format_text), paged=True)
    elif rule_phrase := parse_rule_phrase(" ".join(map(format_word, words))):
        show_rule(workbench, rule_phrase)
    elif len(words) == 2 and words[0] == "example":
        show_example(workbench, words[1])
    elif len(words) > 1:
        raise KblError(f"show takes one name, got {len(words)}", hint="or write: show rule 3, show example e12")
    elif _is_only_example_name(kb, words[0]):
        show_example(workbench, words[0])
    else:
        (name,) = words
        comments = index_comments(workbench.session.state, include_replaced=False)
        lines = _format_definitions(kb, name, comments) or (
            [workbench.text()] if name == "all" else _format_topic(kb, name)
        )
        print_reply(Reply(lambda: "\n".join(lines), is_source_code=True), paged=True)


def _is_only_example_name(kb: KnowledgeBase, name: str) -> bool:
    return name not in SHOW_TOPICS and not _format_definitions(kb, name) and name in kb.source.head.row_names


def _format_definitions(kb: KnowledgeBase, name: str, comments: CommentIndex | None = None) -> list[str]:
    """Return the text of each attribute, clause and result called `name`."""
    lines = [str(kb.attributes[name])] if name in kb.attributes else []
    lines += [
        str(clause) for clause in kb.theory if name in (clause.head.name, format_signature(clause.head.signature))
    ]
    if result := kb.results.get(name.removeprefix("@")):
        tree = [str(get_tree(result))] if get_tree(result) else []
        lines += [*format_comments(tree), format_stored_result(kb, result, comments)]
    return lines


def _format_topic(kb: KnowledgeBase, topic: str) -> list[str]:
    match topic:
        case "attributes":
            return list(map(str, kb.attributes.values()))
        case "examples":
            return ["examples {", write_block(kb.table, kb.roles), "}"]
        case "theory":
            return list(map(str, kb.theory))
        case "results":
            return [*_format_definitions(kb, f"@{name}") for name in kb.results]
    raise make_unknown_name_error(
        "name", topic, [*kb.results, *kb.attributes, *(name for name, _ in kb.definitions), *SHOW_TOPICS]
    )


@click.command("retract")
@click.argument("what")
@click.pass_obj
def retract_command(workbench: Workbench, what: str) -> None:
    """Remove a statement, a predicate (parent/2), a result, a declared attribute or a rule (rule 3 of expert)."""
    if rule_phrase := parse_rule_phrase(what):
        retract_rule(workbench, rule_phrase)
        return
    old_knowledge = workbench.knowledge
    removed_count = workbench.session.retract(_parse_retract_argument(old_knowledge, what.strip()))
    if not removed_count:
        known_names = [
            *old_knowledge.results,
            *map(format_signature, old_knowledge.definitions),
            *map(str, old_knowledge.theory[:_MAX_SUGGESTED_CLAUSES]),
        ]
        raise make_unknown_name_error("statement, predicate or name", what, known_names)
    print_problems(get_new_problems(old_knowledge, workbench.knowledge))
    click.echo(f"retracted {format_count(removed_count, 'statement')}", err=True)


def _parse_retract_argument(kb: KnowledgeBase, text: str) -> str | Signature | Statement:
    """Return the predicate signature, the name or the statement that `text` denotes."""
    is_declaration = text.partition(" ")[0] in KEYWORDS and " " in text
    if not is_declaration and (signature := re.fullmatch(r"([^()]+?)\s*/\s*(\d{1,5})\.?", text)):
        return unquote(signature[1]), int(signature[2])
    name = unquote(text.removeprefix("@"))
    if name in kb.results or name in kb.attributes or not (is_declaration or {"(", "."} & set(text)):
        return name
    if is_unfinished(text):  # the full stop of a clause is optional
        text += "."
    statement, *extra_statements = parse_statements(text, "<input>") or [Problem("there is nothing to retract")]
    if isinstance(statement, Problem):
        raise KblError.from_problems([statement])
    if extra_statements:
        raise KblError(f"retract takes one statement, got {1 + len(extra_statements)}")
    return statement


@click.command("undo")
@click.pass_obj
def undo_command(workbench: Workbench) -> None:
    """Take back the last change."""
    workbench.undo()
    click.echo(f"back to {workbench.knowledge.summarize()}", err=True)


@click.command("clear")
@click.pass_obj
def clear_command(workbench: Workbench) -> None:
    """Start again with an empty knowledge base; undo brings this one back."""
    workbench.session.clear()


@click.command("quit")
def quit_command() -> None:
    """Leave, as Ctrl-D and exit do. Unsaved work is asked about first."""
    raise QuitRequest


COMMANDS: dict[str, click.Command] = {
    str(command.name): command
    for command in (
        load_command,
        save_command,
        show_command,
        add_command,
        edit_command,
        move_command,
        retract_command,
        undo_command,
        clear_command,
        quit_command,
    )
}
