"""The `init` verb."""

from pathlib import Path

import click

from kbl.app.options import FILE_PATH, force_option
from kbl.app.verb import Reply, define_verb
lazy from kbl.workbench import Workbench


@define_verb("init", supports_json=False)
@click.option("--output", type=FILE_PATH, help="Write to this file instead of printing.")
@force_option
def command(workbench: Workbench, output: Path | None, force: bool) -> Reply | None:
    """Start a .kbl file from a table: its inferred domains, with comments, and a line that points at it.

    Example: kbl init loans.xlsx --target approved --output loans.kbl
    """
    if output is None or str(output) == "-":
        template = workbench.init()
        return Reply(lambda: template, is_source_code=True)
    workbench.init(output, force)
    return None
