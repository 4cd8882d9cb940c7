"""Fingerprints of what a result was learned from. They let a saved result be recognised as stale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import MARKS, Array, Column, Mask
from kbl.model.fact_files import FactFile
from kbl.model.fact_tables import FactColumn
from kbl.model.renaming import rename_attribute, rename_clause
from kbl.model.results import Result
from kbl.model.terms import Term
from kbl.probability.protocols import is_unsupervised
from kbl.support.digests import compute_digest

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio, as in Fibonacci hashing
_BLOCK_ROWS = 2**15  # so that the hashes of a block stay in the processor's cache


def add_fingerprints[R: Result](kb: KnowledgeBase, result: R) -> R:
    """Return `result`, which was just learned from `kb`, with the fingerprints in its provenance."""
    assert result.provenance is not None
    provenance = replace(
        result.provenance,
        examples_fingerprint=fingerprint_examples(kb, result),
        definitions_fingerprint=fingerprint_definitions(kb, result),
        facts_fingerprint=fingerprint_facts(kb, result),
    )
    return replace(result, provenance=provenance)


def is_stale(kb: KnowledgeBase, result: Result) -> bool:
    """Return whether the provenance of `result` shows that it was learned from something other than `kb`."""
    provenance = result.provenance
    if provenance is None:
        return False
    if provenance.is_stale:
        return True
    if provenance.examples_fingerprint:
        current = fingerprint_examples(kb, result)
        if current is not None and current != provenance.examples_fingerprint:
            return True
    if provenance.facts_fingerprint and fingerprint_facts(kb, result) != provenance.facts_fingerprint:
        return True
    recorded = provenance.definitions_fingerprint
    return recorded is not None and fingerprint_definitions(kb, result) != recorded


def fingerprint_definitions(kb: KnowledgeBase, result: Result) -> str | None:
    """Return a digest of the formulas and clauses that `result` reads, or None if there are none.

    It does not cover the rows of fact files, nor the qualifier that the loader may give a name.
    """
    result = kb.attach_dependencies(result)
    attributes = [attribute for attribute in result.input_attributes if attribute.formula]
    clauses = [entry for entry in result.theory if not isinstance(entry, FactFile)]
    names = {*(attribute.name for attribute in attributes), *(clause.head.name for clause in result.theory)}
    if base_names := {name: _strip_qualifier(name) for name in names if "." in name}:
        attributes = [rename_attribute(attribute, base_names) for attribute in attributes]
        clauses = [rename_clause(clause, base_names) for clause in clauses]
    definitions = sorted(map(str, [*attributes, *clauses]))
    return compute_digest(definitions) if definitions else None


def fingerprint_facts(kb: KnowledgeBase, result: Result) -> str | None:
    """Return a digest of the rows of the fact files that `result` reads, or None if there are none."""
    digests = [
        [_strip_qualifier(entry.predicate), _sum_fact_hashes(entry.table.columns)]
        for entry in kb.attach_dependencies(result).theory
        if isinstance(entry, FactFile)
    ]
    return compute_digest(sorted(digests)) if digests else None


def _sum_fact_hashes(columns: Sequence[FactColumn]) -> int:
    """Return the sum, modulo 2**64, of a hash of each row."""
    cell_hashes = [
        _get_float_bits(column.data) if column.constants is None else _hash_values(column.constants).take(column.data)
        for column in columns
    ]
    return int(_hash_rows(cell_hashes).sum())


def _strip_qualifier(name: str) -> str:
    return name.rpartition(".")[2]


def fingerprint_examples(kb: KnowledgeBase, result: Result) -> str | None:
    """Return a digest of the labelled examples, or None if there are none in memory.

    It covers the labels, the weights and the columns that `result` reads. It does not depend on the order of rows,
    columns or domains.
    """
    if kb.source.is_partitioned:
        return None
    weights = find_training_weights(kb, result)
    if is_unsupervised(result):
        names = sorted(attribute.name for attribute in result.attributes if attribute.name in kb.source)
        columns = [kb.table[name] for name in names]
        is_example = np.ones(len(kb.table), bool)
        return compute_digest([names, _sum_row_hashes(columns, weights, is_example)]) if names else None
    if kb.labels is None or not kb.labels.known.any():
        goals = [sorted(map(str, kb.positives)), sorted(map(str, kb.negatives))]
        return compute_digest(goals) if any(goals) else None
    names = sorted(name for name in kb.get_input_columns([result]) if name in kb.source)
    columns = [kb.labels, *(kb.table[name] for name in names)]
    return compute_digest([names, _sum_row_hashes(columns, weights, kb.labels.known)])


def find_training_weights(kb: KnowledgeBase, result: Result) -> Array | None:
    """Return the weights of the examples or, if they have none, the column that weighed those of `result`."""
    table = kb.table
    if table.weights is not None or not (result.provenance and result.provenance.weights):
        return table.weights
    column = table.columns.get(result.provenance.weights[0])
    if column is None:
        return None
    if column.attribute.numeric:
        return column.data
    try:  # an ignored column is text
        return np.array([*column.attribute.values, *["nan"] * len(MARKS)], float)[column.data]
    except ValueError:
        return None


def _sum_row_hashes(columns: list[Column], weights: Array | None, is_example: Mask) -> int:
    """Return the sum, modulo 2**64, of a hash of each row that `is_example` selects."""
    value_hashes = [None if column.attribute.numeric else _hash_values(column.attribute.values) for column in columns]
    total = 0
    for start in range(0, len(is_example), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        cell_hashes = [
            _get_float_bits(column.data[block]) if hashes is None else hashes.take(column.data[block])
            for column, hashes in zip(columns, value_hashes)
        ]
        if weights is not None:
            cell_hashes.append(_get_float_bits(weights[block]))
        total += int(_hash_rows(cell_hashes).sum(where=is_example[block]))
    return total % 2**64


def _hash_rows(cell_hashes: Sequence[Array]) -> Array:
    row_hashes = np.zeros(len(cell_hashes[0]), np.uint64)
    for cells in cell_hashes:
        row_hashes ^= cells
        row_hashes ^= row_hashes >> np.uint64(32)
        row_hashes *= _MULTIPLIER
    row_hashes ^= row_hashes >> np.uint64(32)
    return row_hashes


def _hash_values(values: Sequence[Term]) -> Array:
    """Return a hash for each code of a symbolic column. The negative codes index the marks at its end."""
    return np.array([int(compute_digest(value), 16) for value in (*values, *MARKS)], np.uint64)


def _get_float_bits(numbers: Array) -> Array:
    """Return the bit patterns of `numbers`, with one pattern for all NaNs and one for both zeros."""
    canonical = numbers + np.float64(0)
    canonical[np.isnan(canonical)] = np.nan
    return canonical.view(np.uint64)
