"""The counts and notes of a learned result describe it as it was learned. Once it has changed, they are not kept."""

import math
import re
from dataclasses import replace

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fingerprints import find_training_weights, fingerprint_definitions, fingerprint_examples
from kbl.model.protocols import SupportsCounts, SupportsRecount
from kbl.model.provenance import Integrity
from kbl.model.results import Result, compute_json_checksum
from kbl.model.tables import Table
from kbl.support.digests import compute_digest
from kbl.support.errors import KblError

_SUMMARY_NUMBERS = re.compile(r"Learned by .+ from (?P<weight>\d[\d,.e+]*) examples?: (?P<rule_count>\d[\d,]*) rule")
_SUMMARY_TOLERANCE = 0.5  # the summary note may round a total weight


def update_counts(kb: KnowledgeBase, result: Result) -> Result:
    """Return `result`, recounted or without counts if they no longer belong to its rules and definitions."""
    provenance = result.provenance
    if provenance is None or not isinstance(result, SupportsRecount):
        return result
    if provenance.integrity is Integrity.UNVERIFIED:
        return _drop_counts(result) if _has_contradicted_counts(kb, result) else result
    if provenance.counts_fingerprint:
        is_current = provenance.counts_fingerprint == fingerprint_counts(kb, result)
    else:
        recorded = provenance.definitions_fingerprint
        has_same_definitions = recorded is None or recorded == fingerprint_definitions(kb, result)
        is_current = provenance.integrity is Integrity.INTACT and has_same_definitions
    if is_current:
        return result
    has_training_examples = provenance.examples_fingerprint and (
        provenance.examples_fingerprint == fingerprint_examples(kb, result)
    )
    recounted = try_recount(kb, result) if has_training_examples else None
    if recounted is None:
        return _drop_counts(result)
    provenance = replace(provenance, counts_fingerprint=fingerprint_counts(kb, recounted))
    return replace(recounted, provenance=provenance, notes=(), trace=())


def fingerprint_counts(kb: KnowledgeBase, result: Result) -> str:
    """Return a digest of the rules with their counts, and of the definitions that they read."""
    return compute_digest([compute_json_checksum(result.to_dict()), fingerprint_definitions(kb, result)])


def try_recount[R: Result](kb: KnowledgeBase, result: R) -> R | None:
    """Return `result` with the counts of the examples, or None if it cannot be applied to them."""
    assert isinstance(result, SupportsRecount)
    try:
        table = kb.get_table_with(result.tested_attributes)
        return result.recount(replace(table, weights=find_training_weights(kb, result)))
    except KblError:  # the verb that applies it reports the cause
        return None


def _drop_counts(result: Result) -> Result:
    assert isinstance(result, SupportsRecount) and result.provenance is not None
    provenance = replace(result.provenance, counts_fingerprint=None)
    return replace(result.recount(Table()), provenance=provenance, notes=(), trace=())


def _has_contradicted_counts(kb: KnowledgeBase, result: Result) -> bool:
    """Return whether the summary note or the examples contradict the counts of a result that has no checksum."""
    assert result.provenance is not None
    summary = _SUMMARY_NUMBERS.match(result.notes[0]) if result.notes else None
    if not (summary and isinstance(result, SupportsCounts) and result.has_counts):
        return False
    if _parse_number(summary["rule_count"]) != result.rule_count:
        return True
    counted_weight, _ = result.count_training_examples()
    training_weight = _parse_number(summary["weight"])
    if result.is_total and not math.isclose(counted_weight, training_weight, abs_tol=_SUMMARY_TOLERANCE):
        return True
    if result.provenance.is_stale or not _may_be_training_examples(kb, result, training_weight):
        return False
    recounted = try_recount(kb, result)
    return recounted is not None and recounted != result


def _may_be_training_examples(kb: KnowledgeBase, result: Result, training_weight: float) -> bool:
    """Return whether the labelled examples are in memory, are for the target of `result` and have `training_weight`."""
    if kb.source.is_partitioned or kb.labels is None or kb.get_target_of(result) != kb.target:
        return False
    return math.isclose(kb.get_labelled_weight(), training_weight, abs_tol=_SUMMARY_TOLERANCE)


def _parse_number(text: str) -> float:
    return float(text.replace(",", ""))
