"""The summary of the training examples that a result's provenance keeps, so that `validate` needs no examples."""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.histograms import Histogram, ValueBins, choose_bins
from kbl.model.protocols import SupportsDiff, SupportsNumericRules
from kbl.model.results import Result

_RULE_PROTOCOLS = (SupportsDiff, SupportsNumericRules)
_MIN_EXAMPLE_COUNT = 100  # with fewer, a histogram is mostly noise, and comes close to listing the cells
_MIN_VALUE_ROWS = 5  # a rarer value could identify an example, so it gets no bin of its own
_MAX_DEFERRED_CELLS = 250_000  # bounds the copy that a result holds until its histograms are read, at 2 MB


class DeferredHistograms(Sequence[tuple[str, str]]):
    """The histograms of copies of `columns`, computed on first use. They are pickled as a tuple, without any cells."""

    def __init__(self, columns: Iterable[Column], weights: Array | None) -> None:
        copies = [Column(column.attribute, column.data.copy()) for column in columns]  # a user's frame may change
        self._inputs: list[Any] = [copies, None if weights is None else weights.copy()]
        self._entries: tuple[tuple[str, str], ...] = ()

    def _get_entries(self) -> tuple[tuple[str, str], ...]:
        if inputs := self._inputs:
            self._entries = _compute_histograms(*inputs)
            self._inputs = []
        return self._entries

    def __getitem__(self, index: Any) -> Any:
        return self._get_entries()[index]

    def __len__(self) -> int:
        return len(self._get_entries())

    def __eq__(self, other: object) -> bool:
        return self._get_entries() == other

    def __hash__(self) -> int:
        return hash(self._get_entries())

    def __repr__(self) -> str:
        return repr(self._get_entries())

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._get_entries(),)


def add_histograms[R: Result](kb: KnowledgeBase, result: R) -> R:
    """Return `result`, which was just learned from `kb`, with a histogram of each attribute that it reads."""
    assert result.provenance is not None
    if kb.target is None or result.provenance.is_unsupervised or not isinstance(result, _RULE_PROTOCOLS):
        return result
    if kb.source.is_partitioned:  # anything more would take another pass over the files
        weights_columns = (kb.roles.weights,) if kb.roles.weights else ()
        return replace(result, provenance=replace(result.provenance, weights=weights_columns))
    assert kb.labels is not None
    is_labelled = kb.labels.known
    weights = None if kb.table.weights is None else kb.table.weights[is_labelled]
    provenance = result.provenance
    if kb.roles.weights and weights is not None and weights.any():
        weight_per_example = np.square(weights).sum() / weights.sum()  # the total over Kish's effective sample size
        provenance = replace(provenance, weights=(kb.roles.weights, f"{weight_per_example:.6g}"))
    example_count = np.count_nonzero(is_labelled)
    if example_count < _MIN_EXAMPLE_COUNT:
        return replace(result, provenance=replace(provenance, histograms=()))
    attributes = list_read_attributes(kb, result)
    columns: Iterable[Column] = map(kb.get_column, attributes)
    if example_count < len(is_labelled):
        columns = (column.take(is_labelled) for column in columns)
    is_small = example_count * len(attributes) <= _MAX_DEFERRED_CELLS
    histograms = DeferredHistograms(columns, weights) if is_small else _compute_histograms(columns, weights)
    return replace(result, provenance=replace(provenance, histograms=histograms))


def _compute_histograms(columns: Iterable[Column], weights: Array | None) -> tuple[tuple[str, str], ...]:
    """Return the name of each of `columns`, with its histogram as text."""
    entries = []
    for column in columns:
        bins = choose_bins(column, _MIN_VALUE_ROWS)
        entries.append((column.attribute.name, str(Histogram(bins, tuple(bins.count_rows(column, weights))))))
    return tuple(entries)


def find_training_values(results: Iterable[Result], name: str) -> Container[str]:
    """Return the values of attribute `name` that the histograms of `results` show their examples to have had."""
    for result in results:
        if result.provenance and (text := dict(result.provenance.histograms).get(name)):
            with suppress(ValueError):  # `validate` reports a damaged histogram
                if isinstance(bins := Histogram.parse(text).bins, ValueBins):
                    return bins
    return ()


def list_read_attributes(kb: KnowledgeBase, result: Result) -> list[Attribute]:
    """Return the columns of `kb` that `result` reads, and the derived attributes that its rules test."""
    assert isinstance(result, _RULE_PROTOCOLS)
    rules = result.to_rule_set() if isinstance(result, SupportsDiff) else result.to_numeric_rules()
    tested_names = {attribute.name for attribute in rules.tested_attributes}
    return [
        attribute
        for attribute in result.input_attributes
        if attribute.name in (tested_names if kb.is_derived(attribute) else kb.source)
    ]
