"""The `infer` verb."""

from pathlib import Path
from typing import Any

import click

from kbl.app.options import FILE_PATH, force_option, get_single_choice, trace_option, trace_output_option, with_option
from kbl.app.read_options import on_table_options, resolve_on_options
from kbl.app.verb import Reply, define_verb
lazy from kbl.workbench import Workbench


@define_verb("infer", uses_target=False)
@with_option
@click.option("--variable", required=True, metavar="ATTRIBUTE", help="The variable whose distribution is asked for.")
@click.option("--evidence", default="", metavar="A=V,...", help="The observed values.")
@click.option(
    "--on",
    type=click.Path(path_type=Path, allow_dash=True),
    help="A table with the evidence of one question in each row.",
)
@on_table_options
@click.option("--output", type=FILE_PATH, help="With --on, write a .csv, .tsv, .xlsx, .parquet or .jsonl file.")
@click.option(
    "--max-factor-size",
    type=click.IntRange(1),
    metavar="N",
    help="Refuse a question that needs a factor of more than N entries (20 million).",
)
@trace_option
@trace_output_option
@force_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    variable: str,
    evidence: str,
    on: Path | None,
    output: Path | None,
    max_factor_size: int | None,
    trace: bool,
    trace_output: Path | None,
    force: bool,
    **on_options: Any,
) -> Reply:
    """Give the exact probabilities of a variable in a Bayesian network, and the evidence that moved them most.

    Example: kbl infer lawn --variable rain --evidence wet=true,cloudy=false
    """
    result = get_single_choice(chosen)
    if on is not None and output is None and not click.get_current_context().params["as_json"]:
        output = Path("-")
    answer = workbench.infer(
        variable,
        evidence,
        result,
        on=on,
        max_factor_size=max_factor_size,
        output=output,
        trace=trace,
        trace_output=trace_output,
        force=force,
        **resolve_on_options(workbench, on, on_options),
    )
    return Reply(answer.__str__ if on is None else str, answer.to_dict)
