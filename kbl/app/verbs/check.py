"""The `check` verb."""

from kbl.app.exit_status import BAD_INPUT, SUCCESS
from kbl.app.terminal import print_problems
from kbl.app.verb import Reply, define_verb
from kbl.support.diagnostics import report_progress
lazy from kbl.workbench import Workbench


@define_verb("check", needs="problems")
def command(workbench: Workbench) -> Reply:
    """Report every problem with its position, and summarise the knowledge base.

    Exits with 2 if any problem is an error.

    Example: kbl check loans
    """
    report = workbench.check()
    report_progress("")
    print_problems(problem for problem in report.problems if problem.severity == "error")
    return Reply(lambda: report.format_text(errors=False), report.to_dict, SUCCESS if report.ok else BAD_INPUT)
