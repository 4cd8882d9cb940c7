"""The `fmt` verb."""

from pathlib import Path

import click

from kbl.app.exit_status import NEGATIVE_RESULT, SUCCESS
from kbl.app.options import FILE_PATH
from kbl.app.verb import Reply, define_verb
lazy from kbl.session.source_formatting import format_files


@define_verb("fmt", needs="nothing")
@click.argument("files", nargs=-1, required=True, type=FILE_PATH)
@click.option("--check", is_flag=True, help="Change nothing: list the files that would change, and exit with 1 if any.")
def command(files: tuple[Path, ...], check: bool) -> Reply:
    """Lay out .kbl files in the standard way, in place.

    Comments and line breaks stay, and tables are aligned. The file - is standard input, which goes to standard output.

    Example: kbl fmt --check loans.kbl
    """
    changed_files = format_files(*files, check=check)
    listing = "\n".join(changed_files) if check else ""
    status = NEGATIVE_RESULT if check and changed_files else SUCCESS
    return Reply(lambda: listing, lambda: {"changed": changed_files}, status)
