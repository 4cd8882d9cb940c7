"""The `kbl` command."""

import atexit
import gc
import re
from typing import Any

import click

from kbl.app.argument_encoding import require_utf8_options
from kbl.app.runner import make_command, run_with_error_handling
from kbl.app.standard_streams import use_standard_streams
from kbl.app.verb import SHORT_HELP_MAX_LENGTH, find_verb, list_verb_names
from kbl.support.errors import make_unknown_name_error

_GC_THRESHOLD = 100_000  # allocations between collections; large inputs create many objects and few cycles
_GIT_FILE_MODE = re.compile(r"[01][0-7]{5}|\.")  # a side without a file has "."


class VerbGroup(click.Group):
    """A command group that imports each verb on demand, so that running one imports no other."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list_verb_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        verb = find_verb(cmd_name)
        if verb is None and not ctx.resilient_parsing and not cmd_name.startswith("-"):
            raise make_unknown_name_error("verb", cmd_name, list_verb_names())
        return verb and require_utf8_options(make_command(verb))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Resolve `diff` to `gitdiff` if git calls it as a diff driver."""
        operands = [argument for argument in args[1:] if argument != "--"]
        if args[0] == "diff" and _are_git_arguments(operands):
            args = ["gitdiff", "--", *operands]
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List each verb with its whole first sentence, which click would truncate to the line width."""
        verbs = filter(None, map(find_verb, list_verb_names()))
        with formatter.section("Commands"):
            formatter.write_dl([(str(verb.name), verb.get_short_help_str(SHORT_HELP_MAX_LENGTH)) for verb in verbs])

    def invoke(self, ctx: click.Context) -> Any:
        invoke = super().invoke
        ctx.exit(run_with_error_handling(lambda: invoke(ctx)))


def _are_git_arguments(arguments: list[str]) -> bool:
    """Return whether `arguments` are a path and then a file, a hash and a mode for each of two versions."""
    return len(arguments) >= 7 and all(_GIT_FILE_MODE.fullmatch(arguments[index]) for index in (3, 6))


@click.group(cls=VerbGroup, name="kbl", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kbl")
def command_line() -> None:
    """A workbench for symbolic, knowledge-based learning.

    A SOURCE is a .kbl file, a table file, or a bundled knowledge base. Try `kbl compare loans`.
    """


def main() -> None:
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # the collections at shutdown would traverse every loaded clause
    with use_standard_streams():
        command_line(prog_name="kbl")
