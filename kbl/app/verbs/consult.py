"""The `consult` verb."""

import click

from kbl.app.exit_status import NEGATIVE_RESULT, SUCCESS
from kbl.app.options import case_option, get_single_choice, with_option
from kbl.app.verb import Reply, define_verb
lazy from kbl.app.dialogue import run_dialogue
lazy from kbl.workbench import Workbench


@define_verb("consult")
@with_option
@case_option
@click.option("--costs", metavar="A=N,...", default="", help="The cost of asking for each attribute; by default 1.")
def command(workbench: Workbench, chosen: tuple[str, ...], case: str | None, costs: str) -> Reply:
    """Ask for one attribute at a time, until no answer could change the class.

    Answer with a value, or with ? for unknown. Tab completes, why explains a question, and undo takes back an answer.
    Piped input gives one answer on each line. It exits with 1 if it ends without a class. With --json it asks nothing,
    and gives the class, or the candidates and the next question.

    Example: kbl consult loans --with expert --case history=good
    """
    result = get_single_choice(chosen)
    consultation = workbench.consult(result, case or "", costs=costs)
    if click.get_current_context().params["as_json"]:
        return Reply(get_data=consultation.to_dict)
    consultation = run_dialogue(consultation)
    return Reply(consultation.__str__, status=NEGATIVE_RESULT if consultation.label is None else SUCCESS)
