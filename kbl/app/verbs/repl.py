"""The `repl` verb."""

import sys

from kbl.app.verb import Reply, define_verb
from kbl.support.diagnostics import report_progress
lazy from kbl.app.repl.interpreter import run_script
lazy from kbl.app.repl.prompt import run_interactive
lazy from kbl.workbench import Workbench


@define_verb("repl", supports_json=False, are_sources_optional=True)
def command(workbench: Workbench) -> Reply:
    """Work with a knowledge base interactively.

    It takes statements, queries and every other verb. Piped input runs as a script, and exits with 2 after any error.

    Example: kbl repl lenses
    """
    report_progress("")
    workbench.session.allow_forward_references = True
    if not sys.stdin.isatty():
        return Reply(status=run_script(workbench, sys.stdin))

    run_interactive(workbench)
    return Reply()
