"""The `query` verb."""

import click

from kbl.app.options import with_option
from kbl.app.verb import Reply, define_verb
from kbl.support.diagnostics import log_info
from kbl.support.text_layout import format_count
lazy from kbl.workbench import Workbench

_MAX_BUFFERED_ANSWERS = 100_000  # more are printed in pieces, and not paged


@define_verb("query")
@click.option("--goal", required=True, metavar="GOAL", help='What to prove, as a clause\'s body: "ancestor(ann, X)".')
@click.option("--why", is_flag=True, help="Show a proof of each answer or, if there is none, what failed.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after this many answers.")
@with_option
@click.option(
    "--macros", multiple=True, metavar="X", help="A result or learner whose clauses a ground goal tries first."
)
@click.option("--steps", is_flag=True, help="Report the number of inference steps.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Replace the limit on inference steps.")
def command(
    workbench: Workbench,
    goal: str,
    why: bool,
    limit: int | None,
    chosen: tuple[str, ...],
    macros: tuple[str, ...],
    steps: bool,
    max_steps: int | None,
) -> Reply:
    """Answer a goal from the theory, the examples and the results.

    --with learns a result first, so that predicted, decided_by and mentions can ask about it. If several
    results have clauses for a predicate that the theory does not define, it selects one.

    Example: kbl query lenses --with aq --goal "predicted(aq, E, hard)"
    """
    outcome = workbench.solve(goal, macros, results=chosen, why=why, limit=limit, max_steps=max_steps)
    if outcome.variable_names and outcome.answer_count == limit:
        log_info(f"stopped after {format_count(outcome.answer_count, 'answer')}; there may be more")
    if steps:
        log_info(format_count(outcome.steps, "inference step"))
    if outcome.answer_count > _MAX_BUFFERED_ANSWERS:
        return Reply(iter_pieces=lambda as_json: outcome.iter_json() if as_json else outcome.iter_text())
    return Reply(outcome.__repr__, outcome.to_dict)
