"""The `export` verb."""

import sys
from pathlib import Path

import click

from kbl.app.options import FILE_PATH, force_option, with_option
from kbl.app.verb import define_verb
from kbl.output.exports import list_formats
lazy from kbl.workbench import Workbench


@define_verb("export", supports_json=False, defaults_to_stored_results=True)
@with_option
@click.option("--to", required=True, type=click.Choice(list_formats()), help="The format.")
@click.option("--output", default="-", type=FILE_PATH, help="Write to this file instead of printing.")
@click.option(
    "--dialect", default="sqlite", show_default=True, help="For sql: duckdb, postgres or another of sqlglot's."
)
@click.option("--table", default="examples", show_default=True, help="For sql: the table or view that holds the cases.")
@force_option
def command(
    workbench: Workbench, chosen: tuple[str, ...], to: str, output: Path, dialect: str, table: str, force: bool
) -> None:
    """Write rules in another language, to give the same answers there, or as a decision table.

    Example: kbl export tennis --with c45 --to sql --dialect duckdb
    """
    if to == "xlsx" and output == Path("-") and sys.stdout.isatty():
        raise click.UsageError("a workbook cannot be printed: give --output, such as --output rules.xlsx")
    workbench.export(to, *chosen, dialect=dialect, table=table, output=output, force=force)
