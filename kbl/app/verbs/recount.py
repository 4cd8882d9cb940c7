"""The `recount` verb."""

import sys
from pathlib import Path

import click

from kbl.app.options import FILE_PATH, force_option, with_option
from kbl.app.verb import Reply, define_verb
lazy from kbl.language.printer import to_saved_dict
lazy from kbl.workbench import Workbench


@define_verb("recount")
@with_option
@click.option("--in-place", is_flag=True, help="Rewrite the counts in the file that holds the rules, and nothing else.")
@click.option("--save", type=FILE_PATH, help="Write the rules, with the declarations and theory that they need.")
@force_option
def command(workbench: Workbench, chosen: tuple[str, ...], in_place: bool, save: Path | None, force: bool) -> Reply:
    """Count the examples that each rule of a stored rule set decides, as after editing it by hand.

    Without --with it counts every stored rule set. Piped output is a .kbl file.

    Example: kbl recount loans --with expert
    """
    if str(save) == "-":  # standard output gets the results anyway
        save = None
    results = workbench.recount(*chosen, in_place=in_place, save=save, force=force)

    def format_text() -> str:
        if sys.stdout.isatty():
            return "\n\n".join(result.format_block() for result in results)
        return "" if in_place else workbench.text(results)

    return Reply(
        format_text,
        lambda: {"results": [to_saved_dict(workbench.knowledge, result) for result in results]},
        is_source_code=True,
    )
