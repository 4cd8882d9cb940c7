"""Running learners to produce results that can be stored: with their dependencies, summary and provenance."""

from collections.abc import Sequence
from dataclasses import replace

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.law_attributes import check_law_attributes
from kbl.learners.registry import LearnerSpec, list_invented_names
from kbl.model.results import Result
from kbl.support.diagnostics import report_progress
lazy from kbl.knowledge.fingerprints import add_fingerprints
lazy from kbl.knowledge.training_histograms import add_histograms
lazy from kbl.learners.model_dependencies import find_used_results
lazy from kbl.learners.summary import add_summary


def train_all(
    kb: KnowledgeBase, entries: Sequence[LearnerSpec | Result], trace: bool = False
) -> tuple[KnowledgeBase, list[Result]]:
    """Run the specs among `entries`, each of which sees the results of the earlier ones.

    Return a knowledge base that holds the new results, and a result for each entry.
    """
    results = []
    for entry in entries:
        if isinstance(entry, LearnerSpec):
            entry = train(kb, entry, trace)
            kb = kb.with_results(entry)
            check_law_attributes(kb)
        results.append(entry)
    return kb, results


def train(kb: KnowledgeBase, spec: LearnerSpec, trace: bool = False) -> Result:
    report_progress(f"learning {spec.name}")
    result = spec.run(kb, trace)
    kb = kb.with_invented_clauses(result)
    result = kb.attach_dependencies(add_summary(kb, result, spec.learner.uses_unlabelled_rows))
    assert result.provenance is not None
    provenance = replace(
        result.provenance,
        used_results=tuple(used.name for used in find_used_results(kb, spec)),
        invented_attributes=list_invented_names(kb, result),
    )
    return add_histograms(kb, add_fingerprints(kb, replace(result, provenance=provenance)))
