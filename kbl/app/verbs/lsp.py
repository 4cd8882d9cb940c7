"""The `lsp` verb."""

import click

from kbl.app.verb import define_verb
from kbl.support.diagnostics import report_progress, suppress_diagnostics
from kbl.support.errors import import_optional
lazy from kbl.app.lsp.server import create_server


@define_verb("lsp", needs="nothing", supports_json=False)
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors always pass it
def command() -> None:
    """Serve an editor over standard input and output.

    It gives diagnostics, completion, hover, go to definition and formatting.
    """
    import_optional("pygls", "lsp")
    report_progress("")
    with suppress_diagnostics():
        create_server().start_io()
