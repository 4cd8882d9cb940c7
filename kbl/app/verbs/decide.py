"""The `decide` verb."""

from pathlib import Path

from kbl.app.options import force_option, get_single_choice, trace_option, trace_output_option, with_option
from kbl.app.verb import Reply, define_verb
lazy from kbl.workbench import Workbench


@define_verb("decide")
@with_option
@trace_option
@trace_output_option
@force_option
def command(
    workbench: Workbench, chosen: tuple[str, ...], trace: bool, trace_output: Path | None, force: bool
) -> Reply:
    """Roll back a decision tree: the best policy, its expected value, and what information is worth.

    It also gives the range of each probability over which the policy stays the best.

    Example: kbl decide oil_well
    """
    analysis = workbench.decide(get_single_choice(chosen), trace=trace, trace_output=trace_output, force=force)
    return Reply(analysis.__str__, analysis.to_dict)
