"""Execution of a verb: the shared options, the loading of sources, and the handling of replies and errors."""

from collections.abc import Callable
from typing import Any

import click

from kbl.app.diagnostics import format_flag, hide_notes, render_diagnostics
from kbl.app.exit_status import BAD_INPUT, INTERRUPTED, SUCCESS
from kbl.app.read_options import parse_header, resolve_source_encoding
from kbl.app.shell_completion import complete_source
from kbl.app.terminal import print_problems, print_reply
from kbl.app.verb import Verb, find_learner_class
from kbl.support.diagnostics import report_progress, use_parameter_formatter
from kbl.support.errors import KblError, Position, Problem
lazy from kbl.probability.protocols import is_unsupervised
lazy from kbl.tasks.default_target import DEFAULT_TARGET_NOTE
lazy from kbl.workbench import Workbench


def make_source_options() -> list[click.Parameter]:
    return [
        click.Option(["--target"], metavar="COLUMN", help="The column to predict; by default the last."),
        click.Option(["--key"], metavar="COLUMN", help="The column that names each example."),
        click.Option(["--ignore"], metavar="COLUMN", multiple=True, help="A column to leave out. Repeatable."),
        click.Option(["--weights"], metavar="COLUMN", help="The column that weighs each example."),
        click.Option(["--sheet"], metavar="NAME", help="The sheet of a workbook."),
        click.Option(["--encoding"], metavar="NAME", help="The encoding of text tables; by default it is detected."),
        click.Option(
            ["--header"],
            metavar="N|none",
            callback=parse_header,
            help="The row of column names, from 1; by default it is detected.",
        ),
    ]


def make_command(verb: Verb, workbench: Workbench | None = None) -> click.Command:
    """Return `verb` as a command that returns its exit status. If `workbench` is None, it takes sources to load."""
    source_options = make_source_options() if verb.needs != "nothing" else []
    parameters = [*verb.params, *source_options]
    if source_options and workbench is None:
        parameters.insert(0, click.Argument(["sources"], nargs=-1, metavar="SOURCE...", shell_complete=complete_source))
    if verb.supports_json:
        parameters.append(click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."))

    def run_verb(sources: tuple[str, ...] = (), as_json: bool = False, **options: Any) -> int:
        assert verb.callback is not None
        load_options = {option.name: options.pop(option.name) for option in source_options if option.name}
        if source_options and workbench is None and not sources and not verb.are_sources_optional:
            raise click.UsageError("Give a source: a .kbl file, a table, or a bundled name from `kbl list`.")
        load_options["stream"] = bool(sources) and verb.can_stream(options)
        active_workbench = workbench or Workbench()
        with render_diagnostics(), active_workbench.session.transaction():
            arguments = []
            if source_options:
                load_options["encoding"] = resolve_source_encoding(sources, load_options["encoding"], options)
                strict = verb.needs == "knowledge"
                with hide_notes(DEFAULT_TARGET_NOTE, lambda: _uses_target(verb, options, active_workbench)):
                    arguments.append(load_sources(active_workbench, sources, load_options, strict))
            report_progress(f"running {verb.name}")  # a verb that prints or prompts must first end this status
            reply = verb.callback(*arguments, **options)
        if reply is None:
            return SUCCESS
        with render_diagnostics():
            report_progress("formatting the output")
            print_reply(reply, as_json, paged=workbench is not None)
        return reply.status

    return click.Command(verb.name, callback=run_verb, params=parameters, help=verb.help, epilog=verb.epilog)


def _uses_target(verb: Verb, options: dict[str, Any], workbench: Workbench) -> bool:
    """Return False if `verb` reads no target, or works only on unsupervised learners and results."""
    results = workbench.knowledge.results

    def is_unsupervised_choice(choice: str) -> bool:
        if learner := find_learner_class(choice):
            return learner.is_unsupervised()
        name = choice.removeprefix("@")
        return name in results and is_unsupervised(results[name])

    choices = options.get("chosen") or ([f"@{name}" for name in results] if verb.defaults_to_stored_results else [])
    return verb.uses_target and not (choices and all(map(is_unsupervised_choice, choices)))


def load_sources(
    workbench: Workbench, sources: tuple[str, ...], load_options: dict[str, Any], strict: bool = True
) -> Workbench:
    """Load `sources` into `workbench` and return it. Unless `strict`, errors do not raise while it is empty."""
    if sources or any(load_options.values()):
        workbench.load(*sources, **load_options, strict=strict or workbench.knowledge.attributes != {})
    return workbench


def run_with_error_handling(action: Callable[[], int | None]) -> int:
    """Call `action` and return its exit status. Bad input and Ctrl-C are reported instead of propagating."""
    try:
        with use_parameter_formatter(format_flag):
            return action() or SUCCESS
    except KblError as error:
        print_problems(error.problems)
    except click.ClickException as error:
        error.show()
    except KeyboardInterrupt, click.Abort:
        click.echo("interrupted", err=True)
        return INTERRUPTED
    except BrokenPipeError:
        raise
    except OSError as error:
        print_problems([Problem(error.strerror or str(error), error.filename and Position(str(error.filename)))])
    except MemoryError:
        print_problems([Problem("out of memory", hint="the sprint learner can work on a table that does not fit")])
    return BAD_INPUT
