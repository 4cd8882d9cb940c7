"""The stored results that a learner builds on, and how cross-validation keeps their test labels from it."""

from dataclasses import replace

from kbl.knowledge import graphs
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.law_attributes import find_law_attributes, find_target_laws
from kbl.learners.registry import LearnerSpec
from kbl.model.protocols import SupportsRecount
from kbl.model.results import Result
from kbl.support.errors import KblError
lazy from kbl.knowledge.predicates import RESULT_PREDICATES


def find_used_results(kb: KnowledgeBase, spec: LearnerSpec) -> list[Result]:
    """Return the stored results that `spec` keeps or repairs, or that the theory which it explains may query."""
    option_values = (getattr(spec.learner, option, None) for option in ("keep", "repair"))
    names = {str(value).removeprefix("@") for value in option_values if value}
    if "ebg" in {spec.kind, *names} and _target_reads_results(kb):
        names = set(kb.results)
    names.update(spec.learner.list_used_results(kb))
    return [result for name, result in kb.results.items() if name in names]


def find_fixed_dependencies(kb: KnowledgeBase, spec: LearnerSpec) -> list[str]:
    """Return the used results that have seen examples and cannot be learned again. With any, no fold is fair."""
    return [result.name for result in _find_learned_dependencies(kb, spec) if _get_spec(kb, result) is None]


def prepare_fold_knowledge(masked_kb: KnowledgeBase, spec: LearnerSpec) -> KnowledgeBase:
    """Remove the results that saw the masked labels, and learn again those that `spec` uses."""
    other_laws = find_law_attributes(masked_kb.results).keys() - find_target_laws(masked_kb).keys()
    kb = masked_kb.without_results(
        name for name, result in masked_kb.results.items() if _has_seen_examples(result) and name not in other_laws
    )
    specs = (_get_spec(masked_kb, result) for result in _find_learned_dependencies(masked_kb, spec))
    return kb.with_results(*(dependency.run(kb) for dependency in specs if dependency))


def _find_learned_dependencies(kb: KnowledgeBase, spec: LearnerSpec) -> list[Result]:
    return [result for result in find_used_results(kb, spec) if _has_seen_examples(result)]


def _target_reads_results(kb: KnowledgeBase) -> bool:
    predicate = kb.target and kb.find_defining_predicate(kb.target)
    if not predicate:
        return False
    reachable = graphs.find_reachable(kb.dependencies, [("predicate", *predicate)])
    return any(("predicate", *signature) in reachable for signature in RESULT_PREDICATES)


def _has_seen_examples(result: Result) -> bool:
    """Return whether it has provenance or counts. Counts show contact with examples even if provenance was deleted."""
    return result.provenance is not None or (isinstance(result, SupportsRecount) and result.has_counts)


def _get_spec(kb: KnowledgeBase, result: Result) -> LearnerSpec | None:
    """Return the spec that reproduces `result` from `kb` without another learned result, if there is one.

    A result from a file has none, because it may have been learned with other columns, roles or theory.
    """
    if result.provenance is None or result.position is not None:
        return None
    try:
        spec = replace(LearnerSpec.parse(result.provenance.learner), name=result.name)
    except KblError:  # its learner is not installed
        return None
    return None if _find_learned_dependencies(kb, spec) else spec
