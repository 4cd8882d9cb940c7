"""A rule for each stored case, held as columns.

A table of a million cells has a million selectors. Prediction, sizes and printing read the columns, and only the other
verbs build the selectors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, overload

import numpy as np

from kbl.learners.preprocessing.duplicates import compute_group_ids
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.literals import format_number, format_word
from kbl.model.predictions import Counts, Predictions
from kbl.model.rules import Rule, RuleSet, format_rules_block
from kbl.model.selectors import Among, Between, Selector
from kbl.model.tables import Table
from kbl.support.diagnostics import report_progress


@dataclass(frozen=True, eq=False)
class CaseColumn:
    """The cells of one attribute. Code 0 is an unknown value, and code i is `distinct_cells[i - 1]`."""

    attribute: Attribute
    distinct_cells: Array  # ascending
    codes: Array

    @classmethod
    def from_column(cls, column: Column) -> Self:
        is_known = column.known
        distinct_cells, known_codes = np.unique(column.data[is_known], return_inverse=True)
        codes = np.zeros(len(column), np.int32)
        codes[is_known] = known_codes + 1
        return cls(column.attribute, distinct_cells, codes)

    def encode(self, column: Column) -> Array:
        """Return the code of each cell of `column`. A value that no case has gets a code that no case has."""
        cells = column.data
        if not self.attribute.numeric:  # the domain of `column` may have other values, in another order
            value_codes = [self.attribute.codes.get(value, -1) for value in column.attribute.values]
            cells = np.array([*value_codes, -1]).take(cells.clip(min=-1))
        indices = np.searchsorted(self.distinct_cells, cells)
        is_stored = np.append(self.distinct_cells, np.nan)[indices] == cells
        return np.where(column.known, np.where(is_stored, indices, len(self.distinct_cells)) + 1, 0)

    def list_selectors(self) -> list[Selector]:
        """Return the equality selector of each code."""
        attribute, cells = self.attribute, self.distinct_cells.tolist()
        selectors: list[Selector] = [Among(attribute, frozenset(), unknown=True)]
        if attribute.numeric:
            return selectors + [Between(attribute, cell, cell, low_closed=True) for cell in cells]
        return selectors + [Among(attribute, frozenset([attribute.values[cell]])) for cell in cells]

    def iter_used_selectors(self) -> Iterator[Selector]:
        return iter(self.list_selectors()[1 if self.codes.all() else 0 :])

    def format_selectors(self) -> list[str]:
        """Return the text of each of `list_selectors`."""
        attribute = self.attribute
        if not attribute.numeric:
            return list(map(str, self.list_selectors()))
        name = format_word(attribute.name)
        cells = self.distinct_cells.tolist()
        if attribute.temporal:
            values = list(map(attribute.format_value, cells))
        else:  # `format_number` gives a fraction its `repr`, and takes twice as long
            values = [format_number(cell) if cell.is_integer() else repr(cell) for cell in cells]
        return [f"[{name} is unknown]", *[f"[{name} = {value}]" for value in values]]

    @property
    def size(self) -> int:
        """The total size of the selectors. An equality of numbers has two bounds."""
        return len(self.codes) + (int(np.count_nonzero(self.codes)) if self.attribute.numeric else 0)


@dataclass(frozen=True, eq=False, repr=False)
class CaseRules(Sequence[Rule]):
    """It stands for a tuple of rules, which it builds on first access. `outcomes` are those rules without selectors."""

    columns: Sequence[CaseColumn]
    outcomes: tuple[Rule, ...]

    @cached_property
    def _rules(self) -> tuple[Rule, ...]:
        selectors = zip(*(np.array(column.list_selectors(), object)[column.codes] for column in self.columns))
        return tuple(Rule(complex_, rule.label, rule.counts) for complex_, rule in zip(selectors, self.outcomes))

    @cached_property
    def lines(self) -> list[str]:
        """The text of each rule."""
        column_texts = []
        for index, column in enumerate(self.columns):
            report_progress("printing the cases", index, len(self.columns))
            column_texts.append(np.array(column.format_selectors(), object)[column.codes])
        texts = zip(*column_texts)
        return [f"{''.join(row)} -> {rule.format_outcome()}" for row, rule in zip(texts, self.outcomes)]

    def find_equal_cases(self, table: Table) -> Array:
        """Return, for each row, the index of the case that it equals, or `len(self)` if there is none."""
        keys = (np.append(column.codes, column.encode(table.get_column(column.attribute))) for column in self.columns)
        group_ids = compute_group_ids(keys, len(self) + len(table))
        case_by_group = np.full(len(group_ids), len(self), np.int32)
        case_by_group[group_ids[: len(self)]] = np.arange(len(self))
        return case_by_group[group_ids[len(self) :]]

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Rule, ...]: ...
    def __getitem__(self, index: int | slice) -> Rule | tuple[Rule, ...]:
        return self._rules[index]

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def __len__(self) -> int:
        return len(self.outcomes)

    def __add__(self, other: tuple[Rule, ...]) -> tuple[Rule, ...]:
        return self._rules + other

    def __radd__(self, other: tuple[Rule, ...]) -> tuple[Rule, ...]:
        return other + self._rules

    def __eq__(self, other: object) -> bool:
        return other is self or self._rules == other

    def __hash__(self) -> int:
        return hash(self._rules)

    def __repr__(self) -> str:
        return repr(self._rules)


class CaseRuleSet(RuleSet):
    """A rule set of `CaseRules`. With other rules, `else` or a hierarchical target, it is built as a `RuleSet`."""

    rules: CaseRules  # type: ignore[assignment]

    def __new__(cls, **values: Any) -> Any:
        if not values:  # unpickling
            return super().__new__(cls)
        is_plain = not isinstance(values["rules"], CaseRules) or values.get("default") or values["target"].nodes
        return RuleSet(**values) if is_plain else super().__new__(cls)

    def __eq__(self, other: object) -> bool:
        names = (field.name for field in fields(self) if field.compare)
        return isinstance(other, RuleSet) and all(getattr(self, name) == getattr(other, name) for name in names)

    __hash__ = RuleSet.__hash__

    @cached_property
    def _outcomes(self) -> RuleSet:
        return RuleSet(self.target, self.rules.outcomes)

    @cached_property
    def size(self) -> int:
        return sum(column.size for column in self.rules.columns)

    @cached_property
    def tested_attributes(self) -> tuple[Attribute, ...]:
        return tuple(column.attribute for column in self.rules.columns)

    @property
    def has_counts(self) -> bool:
        return self._outcomes.has_counts

    def without_annotations(self) -> Self:
        return self

    def iter_selectors(self) -> Iterator[Selector]:
        return (*column.iter_used_selectors() for column in self.rules.columns)

    def iter_symbolic_selectors(self) -> Iterator[Selector]:
        return (*column.iter_used_selectors() for column in self.rules.columns if not column.attribute.numeric)

    def count_training_examples(self) -> tuple[float, float]:
        return self._outcomes.count_training_examples()

    def get_outcome_counts(self) -> list[Counts]:
        return self._outcomes.get_outcome_counts()

    def find_deciding_rules(self, table: Table) -> Array:
        return self.rules.find_equal_cases(table)

    def predict(self, table: Table) -> Predictions:
        labels = (*(rule.label for rule in self.rules.outcomes), None)
        confidences = (*(rule.confidence for rule in self.rules.outcomes), None)
        return Predictions(self.find_deciding_rules(table), labels, confidences)

    def format_block(self) -> str:
        return format_rules_block(self.name, self.target, self.rules.lines)
