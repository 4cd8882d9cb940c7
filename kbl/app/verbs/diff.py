"""The `diff` verb."""

import click

from kbl.app.exit_status import INCONCLUSIVE, NEGATIVE_RESULT, SUCCESS
from kbl.app.options import all_option, budget_option, with_option
from kbl.app.output_width import get_output_width
from kbl.app.verb import Reply, define_verb
from kbl.model.text_format import DEFAULT_ITEM_LIMIT
from kbl.support.errors import KblError
lazy from kbl.learners.spec_resolution import select_choices
lazy from kbl.workbench import Workbench

_STATUS_BY_EQUIVALENCE = frozendict({True: SUCCESS, False: NEGATIVE_RESULT, None: INCONCLUSIVE})


@define_verb("diff")
@with_option
@click.option("--obeys", metavar="POLICY", help="Prove that wherever POLICY answers, the result gives that answer.")
@click.option("--rules/--no-rules", default=None, help="List the changed rules; by default, for two versions of a set.")
@all_option
@budget_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    obeys: str | None,
    rules: bool | None,
    everything: bool,
    budget: float,
) -> Reply:
    """Show the changed rules and where two rule sets disagree, over all possible cases.

    Exits with 0 if they are equivalent, 1 if they differ, and 3 if neither could be shown.

    Example: kbl diff lenses --with aq --with id3
    """
    if obeys and not chosen:
        chosen = tuple(f"@{name}" for name in workbench.knowledge.results if name != obeys.removeprefix("@"))
    if obeys and len(chosen) != 1:
        raise KblError(f"--obeys checks one result, not {len(chosen)}", hint="name it with --with")
    left, right = select_choices(workbench.knowledge, [*chosen, obeys] if obeys else chosen, count=2)
    difference = workbench.diff(left, right, bool(obeys), budget)
    status = _STATUS_BY_EQUIVALENCE[difference.equivalent]
    item_limit = None if everything else DEFAULT_ITEM_LIMIT
    return Reply(
        lambda: difference.format_text(item_limit, rules=rules, width=get_output_width()), difference.to_dict, status
    )
