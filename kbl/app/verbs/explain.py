"""The `explain` verb."""

from pathlib import Path
from typing import Any

import click

from kbl.app.options import FILE_PATH, case_option, get_single_choice, with_option
from kbl.app.read_options import on_table_options, resolve_on_options
from kbl.app.verb import Reply, define_verb
from kbl.support.errors import KblError
lazy from kbl.workbench import Workbench


@define_verb("explain")
@with_option
@click.option("--example", metavar="NAME", help="The example to explain: its key, or e1, e2, ...")
@click.option("--row", type=int, metavar="N", help="The row to explain, counted from 1 below the header.")
@click.option("--on", type=FILE_PATH, help="Take the example or row from this table.")
@on_table_options
@case_option
@click.option("--as", "as_class", metavar="CLASS", help="Find the least change that gives this class.")
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    example: str | None,
    row: int | None,
    on: Path | None,
    case: str | None,
    as_class: str | None,
    **on_options: Any,
) -> Reply:
    """Say why an example gets its class and the least change that alters it, or the terms of its value.

    Example: kbl explain lenses --with aq --example e4 --as soft
    """
    case_identifiers = [identifier for identifier in (example, row, case) if identifier is not None]
    if len(case_identifiers) != 1:
        raise KblError(
            "exactly one of --example, --row and --case is required",
            hint="give --example NAME, --row N or --case A=V,...",
        )
    result = get_single_choice(chosen)
    explanation = workbench.explain(
        result,
        row if example is None else example,
        on,
        as_class,
        case=case,
        **resolve_on_options(workbench, on, on_options),
    )
    return Reply(explanation.__str__, explanation.to_dict)
