"""The `draw` verb."""

from pathlib import Path

import click

from kbl.app.options import FILE_PATH, force_option, get_single_choice, with_option
from kbl.app.verb import define_verb
from kbl.output.pictures import DEFAULT_NODE_LIMIT, VIEWS
from kbl.support.diagnostics import log_info
lazy from kbl.workbench import Workbench


@define_verb("draw", supports_json=False, defaults_to_stored_results=True)
@with_option
@click.option("--output", required=True, type=FILE_PATH, help="A file ending in .svg, .png or .dot; - prints DOT.")
@click.option("--show", type=click.Choice(VIEWS), help="What to draw, where the default is not what you want.")
@click.option("--goal", metavar="G", help="Draw this goal's proofs, or the condition that failed.")
@click.option("--example", metavar="NAME", help="Draw this example's extension graph.")
@click.option(
    "--evidence", default="", metavar="A=V,...", help="Draw a network with its posteriors given these values."
)
@click.option(
    "--limit",
    default=DEFAULT_NODE_LIMIT,
    type=click.IntRange(1),
    metavar="N",
    help=f"Cut to about N nodes ({DEFAULT_NODE_LIMIT}).",
)
@force_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    output: Path,
    show: str | None,
    goal: str | None,
    example: str | None,
    evidence: str,
    limit: int,
    force: bool,
) -> None:
    """Draw a result's tree, proofs or rules, a network, a goal's proof, or the knowledge base.

    Example: kbl draw tennis --with id3 --output tree.svg
    """
    result = get_single_choice(chosen)
    workbench.draw(output, result, show=show, goal=goal, example=example, evidence=evidence, limit=limit, force=force)
    if str(output) != "-":
        log_info(f"wrote {output}")
