"""The `learn` verb."""

import sys
from pathlib import Path
from typing import Any

import click

from kbl.app.options import FILE_PATH, force_option, trace_option, trace_output_option, with_option
from kbl.app.verb import Reply, define_verb, find_learner_class
lazy from kbl.knowledge.base import KnowledgeBase
lazy from kbl.learners.summary import to_summary_dict
lazy from kbl.model.results import Result
lazy from kbl.workbench import Workbench


def _can_all_stream(options: dict[str, Any]) -> bool:
    """Return whether `--with` names at least one learner, and only learners that support partitioned tables."""
    learners = list(map(find_learner_class, options["chosen"]))
    return bool(learners) and all(learner and learner.supports_partitions for learner in learners)


@define_verb("learn", can_stream=_can_all_stream)
@with_option
@trace_option
@trace_output_option
@click.option("--tree", is_flag=True, help="Show the tree that the rules came from, as comments.")
@click.option("--save", type=FILE_PATH, help="Write the results, with the declarations and theory that they need.")
@click.option("--cluster", metavar="ADDRESS", help="Run sprint on this Dask scheduler instead of on this machine.")
@force_option
def command(
    workbench: Workbench,
    chosen: tuple[str, ...],
    trace: bool,
    trace_output: Path | None,
    tree: bool,
    save: Path | None,
    cluster: str | None,
    force: bool,
) -> Reply:
    """Learn rules, and show them with their statistics.

    Without --with it runs aq, or m5 for a numeric target. With positive examples it runs ebg if the theory defines
    their predicate, and otherwise ilp. Piped output is a .kbl file.

    Example: kbl learn lenses --with aq --with c45:max_depth=3
    """
    if str(save) == "-":  # standard output gets the results anyway
        save = None
    results = workbench.learn_all(
        *chosen, trace=trace, trace_output=trace_output, tree=tree, save=save, cluster=cluster, force=force
    )
    kb = workbench.knowledge

    def format_text() -> str:
        return _format_for_terminal(kb, results) if sys.stdout.isatty() else workbench.text(results)

    return Reply(
        format_text, lambda: {"results": [to_summary_dict(kb, result) for result in results]}, is_source_code=True
    )


def _format_for_terminal(kb: KnowledgeBase, results: list[Result]) -> str:
    """Return the results and the attributes that they constructed, without the declarations that a file needs."""
    attributes = (attribute for result in results for attribute in result.attributes)
    constructed = dict.fromkeys(str(attribute) for attribute in attributes if attribute.name not in kb.attributes)
    sections = ["\n".join(constructed), *map(str, results)]
    return "\n\n".join(filter(None, sections))
