"""The REPL on a terminal: editing, history, highlighting and completion."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style

from kbl.app.completion import CompletionCandidate, complete_text, list_case_completions
from kbl.app.lexer import KblLexer
from kbl.app.repl.commands import SHOW_TOPICS, QuitRequest
from kbl.app.repl.interpreter import (
    execute_entry,
    get_command,
    is_command,
    iter_entries,
    list_command_names,
    needs_continuation,
)
from kbl.app.repl.rule_commands import MAX_EXAMPLE_CANDIDATES, list_phrase_words
from kbl.app.shell_completion import complete_learner_spec, complete_source
from kbl.learners.registry import get_installed_learners
from kbl.model.terms import format_signature
from kbl.workbench import Workbench
from kbl.workbench.capabilities import is_supported

# ANSI palette colours, which are readable in both dark and light terminal themes.
_STYLE = {
    "prompt": "ansigreen bold",
    "pygments.keyword": "ansiblue nobold",
    "pygments.keyword.type": "ansicyan",
    "pygments.comment": "ansibrightblack",
    "pygments.name.attribute": "ansicyan",
    "pygments.name.class": "ansigreen",
    "pygments.name.function": "ansigreen",
    "pygments.name.variable": "ansired",
    "pygments.literal.string": "ansiyellow",
    "pygments.literal.number": "ansiblue",
}


class ReplCompleter(Completer):
    def __init__(self, workbench: Workbench) -> None:
        self.workbench = workbench

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line = document.current_line_before_cursor
        words = re.split(r"\s+", line.lstrip())
        goal_match = re.search(r"--goal\s+[\"']([^\"']*)$", line)
        is_in_rule = words[0] in ("add", "edit") and ("[" in line or "->" in line)
        if len(words) > 1 and document.on_first_line and is_command(line) and not goal_match and not is_in_rule:
            prefix = words[-1]
            candidates = [
                CompletionCandidate(text, "") for text in self._list_arguments(words) if text.startswith(prefix)
            ]
        else:
            text = f"?- {goal_match[1]}" if goal_match else document.text_before_cursor
            prefix, candidates = complete_text(self.workbench.knowledge, text)
            if document.text_before_cursor.lstrip() == prefix:
                candidates = [
                    *(CompletionCandidate(name, "command") for name in list_command_names() if name.startswith(prefix)),
                    *candidates,
                ]
        for candidate in candidates:
            yield Completion(candidate.text, -len(prefix), display_meta=candidate.kind)

    def _list_arguments(self, words: list[str]) -> list[str]:
        """Return the candidates for the last of `words`, the first of which is a command name."""
        kb = self.workbench.knowledge
        name = words[0]
        previous, prefix = words[-2:]
        if name == "help":
            return [*list_command_names(), *get_installed_learners()]
        if (phrase_words := list_phrase_words(kb, words)) is not None:
            return phrase_words
        if name in ("show", "retract"):
            topics = ("rule", "example", *SHOW_TOPICS) if name == "show" else ("rule",)
            return [*kb.results, *kb.attributes, *map(format_signature, kb.definitions), *topics]
        command = get_command(name, self.workbench)
        options = {flag: option for option in command.params for flag in option.opts if flag.startswith("-")}
        option = options.get(previous)
        if prefix.startswith("-"):
            return list(options)
        if previous in ("--with", "--obeys", "--macros"):
            return complete_learner_spec(prefix, kb.results, verb_name=name)
        metavar = option and option.metavar
        if metavar in ("COLUMN", "ATTRIBUTE"):
            return list(kb.attributes)
        if metavar in ("A=V,...", "A=N,..."):
            return list_case_completions(kb, prefix, include_target=previous == "--evidence")
        if metavar == "CASE":
            return [name for name, result in kb.results.items() if is_supported(kb, result, "map")]
        if metavar == "CLASS" and kb.target:
            return [*kb.target.groups, *kb.target.values]
        if previous == "--example":
            return kb.table.row_names[:MAX_EXAMPLE_CANDIDATES]
        if option and isinstance(option.type, click.Choice):
            return list(option.type.choices)
        if name in ("load", "save", "init", "fmt") or (option and isinstance(option.type, click.Path)):
            return complete_source(click.Context(command), command.params[0], prefix)
        return [*get_installed_learners(), *options] if name == "list" else list(options)


def run_interactive(workbench: Workbench) -> None:
    """Read and execute entries until the user quits."""
    session: PromptSession[str] = PromptSession(
        [("class:prompt", "kbl> ")],
        multiline=True,
        prompt_continuation="...> ",
        key_bindings=_make_key_bindings(),
        lexer=PygmentsLexer(KblLexer),
        style=Style.from_dict(_STYLE),
        include_default_pygments_style=False,
        completer=ReplCompleter(workbench),
        complete_while_typing=False,
        history=_open_history(),
        enable_history_search=True,
        auto_suggest=AutoSuggestFromHistory(),
    )
    click.echo(f"kbl {version('kbl')}: {workbench.knowledge.summarize()}. Type help, or Ctrl-D to leave.")
    while True:
        try:
            text = session.prompt()
            if "\n" in text:
                for entry in iter_entries(text.splitlines(keepends=True)):
                    execute_entry(workbench, entry.text)
            else:
                execute_entry(workbench, text)
        except KeyboardInterrupt:
            continue
        except EOFError, QuitRequest:
            if not workbench.session.state.has_unsaved_changes or _confirm_exit():
                return


def _confirm_exit() -> bool:
    with suppress(click.Abort):
        return click.confirm("There is unsaved work. Leave without saving?")
    click.echo()
    return False


def _make_key_bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter")
    def handle_enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif needs_continuation(buffer.text) and (
            buffer.document.current_line.strip() or not buffer.document.on_last_line
        ):
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    return bindings


def _open_history() -> History:
    """Return the history in `KBL_HISTORY` or the user's configuration directory, or in memory if that fails."""
    path = Path(os.environ.get("KBL_HISTORY") or Path(click.get_app_dir("kbl"), "history"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # readable only by the owner
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)
