"""The `compare` verb."""

from pathlib import Path
from typing import Any

import click

from kbl.app.options import FILE_PATH, force_option, html_option, include_records_option, with_option
from kbl.app.read_options import on_table_options, resolve_on_options
from kbl.app.verb import Reply, define_verb
lazy from kbl.workbench import Workbench


@define_verb("compare")
@with_option
@click.option("--folds", default="10", metavar="N|loo", help="How many folds (10), or loo to leave one example out.")
@click.option("--time-split", metavar="COLUMN", help="Learn from the earlier examples, and test on the later ones.")
@click.option("--group-by", metavar="COLUMN", help="Keep the examples with equal values of this column in one fold.")
@click.option(
    "--on", type=FILE_PATH, metavar="TEST", help="Learn from all the examples, and score on this table instead."
)
@on_table_options
@click.option(
    "--seed", default=0, type=click.IntRange(0), metavar="N", help="The random seed that assigns examples to folds."
)
@click.option("--confusion", is_flag=True, help="Add each confusion matrix, with recall and precision by class.")
@click.option("--details", is_flag=True, help="Add AUC, log loss and stability, and the conditions that recur.")
@html_option
@include_records_option
@click.option("--cluster", metavar="ADDRESS", help="Spread the folds over the workers of this Dask scheduler.")
@force_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    folds: str,
    time_split: str | None,
    group_by: str | None,
    on: Path | None,
    seed: int,
    confusion: bool,
    details: bool,
    html: Path | None,
    include_records: bool,
    cluster: str | None,
    force: bool,
    **on_options: Any,
) -> Reply:
    """Cross-validate learners on the same folds, beside the stored results.

    --with also takes the scikit-learn baselines random_forest, gradient_boosting, logistic, svm and mlp.

    Example: kbl compare lenses --with aq --with c45 --folds loo
    """
    if folds != "loo" and not folds.isdecimal():
        raise click.BadParameter("give a whole number from 2, or loo", param_hint="--folds")
    comparison = workbench.compare(
        *chosen,
        folds="loo" if folds == "loo" else int(folds),
        time_split=time_split,
        group_by=group_by,
        on=on,
        seed=seed,
        html=html,
        include_records=include_records,
        cluster=cluster,
        force=force,
        **resolve_on_options(workbench, on, on_options),
    )
    return Reply(lambda: comparison.format_text(confusion, details), comparison.to_dict)
