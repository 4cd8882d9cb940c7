"""The options that several verbs share. Those that say how tables are read are in `read_options`."""

from collections.abc import Sequence
from pathlib import Path

import click

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.app.shell_completion import complete_learner_spec
from kbl.support.errors import KblError

FILE_PATH = click.Path(dir_okay=False, path_type=Path, allow_dash=True)

with_option = click.option(
    "--with",
    "chosen",
    multiple=True,
    metavar="X",
    shell_complete=lambda context, parameter, prefix: complete_learner_spec(prefix, verb_name=context.info_name),
    help="A learner (aq, c45:max_depth=3, short=aq:max_rules=5) or a stored result (@aq). Repeatable.",
)
case_option = click.option(
    "--case", metavar="A=V,...", help="The values of one case. ? is unknown, which differs from not giving a value."
)
force_option = click.option("--force", is_flag=True, help="Overwrite a file even if something in it would be lost.")
budget_option = click.option(
    "--budget",
    default=DEFAULT_SEARCH_BUDGET,
    type=float,
    metavar="N",
    help=f"Give up each part of the search after N million steps ({DEFAULT_SEARCH_BUDGET}).",
)
all_option = click.option(
    "--all", "everything", is_flag=True, help="List everything, not only the first few of a kind."
)
html_option = click.option("--html", type=FILE_PATH, help="Also write a report, as one page that works offline.")
include_records_option = click.option(
    "--include-records", is_flag=True, help="Let the report show what describes or identifies an individual."
)
trace_option = click.option("--trace", is_flag=True, help="Show the steps that lead to the result.")
trace_output_option = click.option(
    "--trace-output", type=FILE_PATH, help="Write the steps to a .html, .md, .json or .txt file."
)


def get_single_choice(chosen: Sequence[str]) -> str | None:
    """Return the only value of `--with`, or None if there is none."""
    if len(chosen) > 1:
        raise KblError(f"this needs 1 result, not {len(chosen)}", hint="give --with once")
    return chosen[0] if chosen else None
