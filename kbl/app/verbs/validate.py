"""The `validate` verb."""

from pathlib import Path
from typing import Any

import click

from kbl.app.exit_status import NEGATIVE_RESULT, SUCCESS
from kbl.app.options import (
    all_option,
    force_option,
    get_single_choice,
    html_option,
    include_records_option,
    with_option,
)
from kbl.app.read_options import on_table_options, resolve_on_options
from kbl.app.verb import Reply, define_verb
lazy from kbl.workbench import Workbench


@define_verb("validate")
@with_option
@click.option(
    "--on",
    type=click.Path(path_type=Path, allow_dash=True),
    required=True,
    help="The new rows: a file, a directory or quoted pattern of its parts, or - for standard input.",
)
@on_table_options
@click.option(
    "--reference",
    type=click.Path(path_type=Path),
    help="Compare with these earlier rows, which the rules were not learned from, instead of the training examples.",
)
@click.option("--group-by", metavar="COLUMN", help="Add the rates and errors of each group, and the column's proxies.")
@click.option("--as", "as_class", metavar="CLASS", help="The class whose rates are shown; by default the rarest.")
@html_option
@include_records_option
@force_option
@all_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    on: Path,
    reference: Path | None,
    group_by: str | None,
    as_class: str | None,
    html: Path | None,
    include_records: bool,
    force: bool,
    everything: bool,
    **on_options: Any,
) -> Reply:
    """Score each stored rule on new rows, and measure the drift of each attribute.

    Exits with 1 if a rule has got worse by more than chance. Rows without labels give drift alone.

    Example: kbl validate rules.kbl --on new.csv --group-by site
    """
    result = get_single_choice(chosen)
    validation = workbench.validate(
        result,
        on,
        reference=reference,
        group_by=group_by,
        as_class=as_class,
        html=html,
        include_records=include_records,
        force=force,
        **resolve_on_options(workbench, on, on_options),
    )
    return Reply(
        lambda: validation.format_text(None) if everything else validation.format_text(),
        validation.to_dict,
        SUCCESS if validation.passed else NEGATIVE_RESULT,
    )
