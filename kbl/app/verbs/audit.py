"""The `audit` verb."""

from pathlib import Path
from typing import Any

import click

from kbl.app.exit_status import INCONCLUSIVE, NEGATIVE_RESULT, SUCCESS
from kbl.app.options import FILE_PATH, all_option, budget_option, force_option, get_single_choice, with_option
from kbl.app.verb import Reply, define_verb
from kbl.model.text_format import DEFAULT_ITEM_LIMIT
lazy from kbl.workbench import Workbench


@define_verb("audit")
@with_option
@click.option("--save", type=FILE_PATH, help="Write an equivalent rule set without the redundant rules and selectors.")
@force_option
@click.option(
    "--monotonic-increasing",
    metavar="ATTRIBUTE",
    multiple=True,
    help="Prove that raising it never lowers the value, or takes a case out of the class in --as. Repeatable.",
)
@click.option(
    "--monotonic-decreasing",
    metavar="ATTRIBUTE",
    multiple=True,
    help="Prove that raising it never raises the value, or brings a case into the class in --as. Repeatable.",
)
@click.option("--as", "as_class", metavar="CLASS", help="The class, or group of classes, that must be monotone.")
@click.option(
    "--independent-of", metavar="ATTRIBUTE", multiple=True, help="Prove that it never changes the answer. Repeatable."
)
@all_option
@budget_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    save: Path | None,
    force: bool,
    everything: bool,
    budget: float,
    **properties: Any,
) -> Reply:
    """Find dead, shadowed, redundant and conflicting rules, needless selectors and gaps.

    Given a property, it proves that instead, or gives two cases that break it and exits with 1. It exits with 3 if a
    property is undecided, or if the budget ran out before everything was checked.

    Example: kbl audit loans --with expert --save clean.kbl
    """
    result = get_single_choice(chosen)
    audit = workbench.audit(result, budget, save=save, force=force, **properties)
    status = SUCCESS if audit.complete else INCONCLUSIVE
    if audit.properties and audit.findings:
        status = NEGATIVE_RESULT
    return Reply(lambda: audit.text(None if everything else DEFAULT_ITEM_LIMIT), audit.to_dict, status)
