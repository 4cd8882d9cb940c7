"""The `map` verb."""

import click

from kbl.app.verb import Reply, define_verb
lazy from kbl.workbench import Workbench


@define_verb("map", uses_target=False)
@click.option("--from", "from_case", required=True, metavar="CASE", help="The case that is understood.")
@click.option("--to", "to_case", required=True, metavar="CASE", help="The case to reason about.")
def command(workbench: Workbench, from_case: str, to_case: str) -> Reply:
    """Map one case onto another by their shared relations, and list what the analogy suggests.

    Example: kbl map atom --from solar --to atom
    """
    mapping = workbench.map(from_case, to_case)
    return Reply(mapping.__str__, mapping.to_dict)
