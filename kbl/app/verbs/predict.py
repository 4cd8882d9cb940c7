"""The `predict` verb."""

from pathlib import Path
from typing import Any

import click

from kbl.app.options import FILE_PATH, case_option, force_option, get_single_choice, with_option
from kbl.app.read_options import on_table_options, resolve_on_options
from kbl.app.verb import Reply, define_verb
from kbl.evaluation.prediction import MATCHINGS, Matching
from kbl.support.diagnostics import log_info
lazy from kbl.workbench import Workbench


@define_verb("predict")
@with_option
@click.option(
    "--on",
    type=click.Path(path_type=Path, allow_dash=True),
    help="The table of cases: a file, a directory or quoted pattern of its parts, or - for standard input.",
)
@on_table_options
@case_option
@click.option(
    "--output", type=FILE_PATH, help="Write a .csv, .tsv, .xlsx, .parquet or .jsonl file instead of printing."
)
@click.option(
    "--match",
    type=click.Choice(MATCHINGS),
    default="strict",
    show_default=True,
    help="With flexible, a case that no rule covers gets the class whose rules it comes nearest to.",
)
@click.option(
    "--reasons", is_flag=True, help="Add the conditions that decided each row, or those that its nearest rule fails."
)
@force_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    on: Path | None,
    case: str | None,
    output: Path | None,
    match: Matching,
    reasons: bool,
    force: bool,
    **on_options: Any,
) -> Reply:
    """Add the class or value, the deciding rule and any confidence to each row of a table. Score it if it has labels.

    A single --case gets no class if an attribute that it lacks could change that.

    Example: kbl predict rules.kbl --on new.csv --output scored.xlsx
    """
    if on is None and case is None:
        raise click.UsageError("Missing option '--on' or '--case'.")
    result = get_single_choice(chosen)
    if output is None and not click.get_current_context().params["as_json"]:
        output = Path("-")
    read_options = resolve_on_options(workbench, on, on_options)
    predictions = workbench.predict(
        result, on, case=case, match=match, reasons=reasons, output=output, force=force, **read_options
    )
    if case is None:
        log_info(f"{predictions.result.name} on {predictions.score}")
    return Reply(lambda: "", predictions.to_dict)
