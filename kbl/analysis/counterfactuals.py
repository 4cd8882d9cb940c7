"""Counterfactuals: the fewest attribute changes that give a case another class."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.decision_list import DecisionList
from kbl.analysis.cases.observed_cases import get_column_or_unknown
from kbl.analysis.cases.search import BoxSearch, BudgetExhausted
from kbl.analysis.cases.space import Box, get_attribute_key
from kbl.analysis.cases.universe import Universe
from kbl.analysis.cases.witness_generation import (
    generate_candidate_values,
    get_example_values,
    get_passing_mask,
    make_synthetic_knowledge,
)
from kbl.analysis.cases.witnesses import format_value, get_json_value
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.graphs import find_attribute_theory, find_immutable_names
from kbl.learners.covering.bitsets import convert_mask_to_bitset
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column, Mask
from kbl.model.literals import format_word
from kbl.model.rules import RuleSet, include_operands

type CaseValues = dict[str, float]  # the column representation of each value, by attribute key

_MAX_CANDIDATES = 12  # from each source of candidates, this many are verified by prediction


@dataclass(frozen=True)
class Edit:
    """The change of one attribute. Each column has one cell."""

    before: Column
    after: Column

    def __str__(self) -> str:
        name = format_word(self.before.attribute.name)
        return f"{name} from {format_value(self.before, 0)} to {format_value(self.after, 0)}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "attribute": self.before.attribute.name,
            "from": get_json_value(self.before, 0),
            "to": get_json_value(self.after, 0),
        }


@dataclass(frozen=True)
class Counterfactual:
    """A counterfactual: the `edits` after which rule number `rule` (None for `else`) predicts `label`."""

    edits: tuple[Edit, ...]
    label: str
    rule_number: int | None
    is_real: bool  # false if it sets a derived attribute, and no observed values were found that produce that value
    is_minimal: bool = False  # whether the number of edits is proved minimal

    def to_dict(self) -> dict[str, Any]:
        edits = [edit.to_dict() for edit in self.edits]
        return {
            "class": self.label,
            "rule": self.rule_number,
            "least": self.is_minimal,
            "real": self.is_real,
            "edits": edits,
        }


class _Candidate(NamedTuple):
    """Values that the rule at `rule_index` decides, assuming that independent attributes can take any value."""

    rule_index: int
    values: CaseValues


class CounterfactualSearch:
    """Searches by iterative deepening for the case nearest to `row` that gets one of `target_labels`.

    No value is changed to an unknown or unseen one, and no immutable attribute is changed.
    """

    def __init__(self, cases: KnowledgeBase, rules: RuleSet, row: int, target_labels: set[str]) -> None:
        cases = _record_relational_attributes(cases, rules)
        self.universe = Universe(_extend_open_domains(cases, rules), [rules])
        self.is_undecided = False  # whether a query exhausted its budget
        self._rules = rules
        self._row = row
        self._target_labels = target_labels
        self._rule_list = DecisionList(self.universe.space, rules)
        self._search = BoxSearch(self.universe.space, DEFAULT_SEARCH_BUDGET)
        self._axes = {get_attribute_key(axis.dimension.attribute): axis for axis in self.universe.free_axes}
        self._dimensions = self.universe.observed_dimensions | {key: axis.dimension for key, axis in self._axes.items()}
        self._original: CaseValues = {
            key: float(get_column_or_unknown(cases, dimension.attribute).data[row])
            for key, dimension in self._dimensions.items()
        }
        self._scales = {key: self._compute_scale(key) for key in self._dimensions}
        immutable_names = find_immutable_names(cases)
        input_names = {
            key: _find_input_names(cases, dimension.attribute) for key, dimension in self._dimensions.items()
        }
        # The attributes that cannot change, and those that could not be set without a change to one of those.
        self._fixed_keys = {key for key, names in input_names.items() if names and names <= immutable_names}
        self._restricted_keys = {key for key, names in input_names.items() if names & immutable_names}
        read_names = {*_find_input_names(cases, attribute) for attribute in rules.tested_attributes}
        self.immutable_names = sorted(read_names & immutable_names)  # those that restrict the search

    def find_minimal_change(self) -> Counterfactual | None:
        """Return the counterfactual with the fewest edits, or None if none is found.

        With independent attributes a box is only a candidate, which is verified with several values of their inputs.
        """
        universe = self.universe
        full_box = universe.space.full_box
        independent_keys = self._axes.keys() - universe.observed_dimensions.keys()
        origin = self._make_unchanged_box(self._axes)
        best = self._find_verified_change([self._original]) if independent_keys else None
        unverified: Counterfactual | None = None
        for max_changes in range(1, len(self._axes) + 1):
            if best and len(best.edits) < max_changes:
                break
            candidates = self._find_candidates(origin, max_changes, self._make_unchanged_box(independent_keys))
            if independent_keys:
                unrestricted = self._find_candidates(origin, max_changes, full_box)
                candidates += unrestricted
                unverified = unverified or self._make_unverified_change(unrestricted, independent_keys)
            if candidates:
                change = self._find_verified_change([candidate.values for candidate in candidates])
                if change and (not best or len(change.edits) <= len(best.edits)):
                    best = change
        if best is None:
            return unverified
        may_be_shorter = False
        if independent_keys:
            observed_origin = self._make_unchanged_box(universe.observed_dimensions)
            may_be_shorter = bool(self._find_candidates(observed_origin, len(best.edits) - 1, full_box))
        return replace(best, is_minimal=len(best.edits) == 1 or not (may_be_shorter or self.is_undecided))

    def _make_unchanged_box(self, keys: Collection[str]) -> Box:
        """Return the cases that are in the same segment as the original case on each attribute of `keys`."""
        return self.universe.space.make_box_from_masks(
            (axis, 1 << axis.dimension.find_segment(self._original[key]))
            for key, axis in self._axes.items()
            if key in keys
        )

    def _find_candidates(self, origin: Box, max_changes: int, domain: Box) -> list[_Candidate]:
        """Return the nearest cases of `domain` within `max_changes` of `origin`, one per rule of a target label."""
        universe = self.universe
        rule_list = self._rule_list
        search = self._search
        allowed_box = domain & (universe.ordinary_box | origin) & self._make_unchanged_box(self._fixed_keys)
        candidates = []
        # No other rule covers a case within `max_changes` of `origin`, so none can decide or block a candidate.
        change_counts = [universe.space.get_disjoint_axes(box, origin).bit_count() for box in rule_list.boxes]
        near_rules = convert_mask_to_bitset(np.array(change_counts) <= max_changes)
        for index in iter_set_bits(near_rules):
            if rule_list.labels[index] not in self._target_labels or search.is_exhausted:
                continue
            box = rule_list.boxes[index] & allowed_box
            if universe.space.get_disjoint_axes(box, origin).bit_count() > max_changes:
                continue
            earlier_boxes = rule_list.find_overlapping_boxes(
                box, near_rules & rule_list.get_rules_before(index), search
            )
            excluded = [*earlier_boxes, *universe.infeasible_boxes]
            try:
                if subbox := search.find_subbox(box, excluded, origin=origin, max_changes=max_changes):
                    candidates.append(_Candidate(index, self._find_nearest_case(subbox)))
            except BudgetExhausted:
                self.is_undecided = True
        self.is_undecided |= search.is_exhausted
        return sorted(candidates, key=lambda candidate: self._compute_distance(candidate.values))[:_MAX_CANDIDATES]

    def _find_nearest_case(self, box: Box) -> CaseValues:
        return self._original | {
            key: axis.dimension.find_nearest_value(axis.get_mask(box), self._original[key])
            for key, axis in self._axes.items()
        }

    def _make_unverified_change(
        self, candidates: list[_Candidate], independent_keys: set[str]
    ) -> Counterfactual | None:
        """Return the change for the first candidate that sets an independent attribute, or None."""
        for rule_index, values in candidates:
            changed_keys = {key for key in independent_keys if not _is_same_value(values[key], self._original[key])}
            if changed_keys and changed_keys.isdisjoint(self._restricted_keys):
                return self._make_change(values, rule_index, real=False)
        return None

    def _find_verified_change(self, candidates: list[CaseValues]) -> Counterfactual | None:
        """Return the nearest variant of `candidates` that gets a target label with its derived values computed."""
        universe = self.universe
        variants = self._generate_variants(candidates)
        if not variants:  # every attribute is derived
            return None
        edit_counts, distances = self._compute_distance(variants)
        ranking = np.lexsort([distances, edit_counts])
        ranking = ranking[edit_counts[ranking] > 0]
        should_verify = ranking < len(candidates)  # the candidates themselves
        if universe.independent_inputs:
            passed = get_passing_mask(make_synthetic_knowledge(universe, variants, ranking), self._has_target_label)
            should_verify |= passed & (passed.cumsum() <= _MAX_CANDIDATES)
            if universe.is_relational:  # no fact applies to a synthetic case, so also verify an evenly spaced sample
                should_verify[:: len(ranking) // _MAX_CANDIDATES + 1] = True
        for variant_index in ranking[should_verify]:
            values = {name: float(column[variant_index]) for name, column in variants.items()}
            changed_kb, row = self._apply_values(values)
            if get_passing_mask(changed_kb, self._has_target_label)[row]:
                rule_index = int(changed_kb.predict(self._rules).rule_indices[row])
                return self._make_change(values, rule_index, real=True)
        return None

    def _has_target_label(self, cases: KnowledgeBase) -> Mask:
        predictions = cases.predict(self._rules)
        return predictions.expand_to_rows([label in self._target_labels for label in predictions.labels]).astype(bool)

    def _apply_values(self, values: CaseValues) -> tuple[KnowledgeBase, int]:
        """Return cases with `values` in one row, and its index. The other rows are kept if a clause may read them."""
        kb, row = self.universe.kb, self._row
        if not self.universe.is_relational:
            kb, row = kb.with_table(kb.table.take(np.array([row]))), 0
        columns = []
        for name, value in values.items():
            dimension = self._dimensions[name]
            data = get_column_or_unknown(kb, dimension.attribute).data.astype(float)
            data[row] = value
            columns.append(dimension.make_column(data))
        return kb.with_table(kb.table.with_columns(columns)), row

    def _generate_variants(self, candidates: list[CaseValues]) -> dict[str, Array]:
        """Return as columns the `candidates`, and then their copies with other values of each independent input."""
        universe = self.universe
        columns = {name: np.array([values[name] for values in candidates]) for name in universe.observed_dimensions}
        blocks = [columns]
        for input_name in universe.independent_inputs:
            if input_name in self._fixed_keys:
                continue
            dimension = universe.observed_dimensions[input_name]
            input_values = generate_candidate_values(universe, dimension, np.nan_to_num(self._original[input_name]))
            block = {name: column.repeat(len(input_values)) for name, column in columns.items()}
            block[input_name] = np.tile(input_values, len(candidates))
            blocks.append(block)
        return {name: np.concatenate([block[name] for block in blocks]) for name in columns}

    def _compute_distance(self, values: dict[str, Any]) -> tuple[Any, Any]:
        """Return the edit count and the scaled L1 distance from the original case, for one case or for columns."""
        is_changed = np.array([~_is_same_value(value, self._original[key]) for key, value in values.items()])
        differences = [abs(value - self._original[key]) / self._scales[key] for key, value in values.items()]
        distances = np.nan_to_num(differences, nan=1)  # a change of an unordered or unknown value counts 1
        return is_changed.sum(axis=0), np.where(is_changed, distances, 0).sum(axis=0)

    def _compute_scale(self, key: str) -> float:
        """Return the range of an attribute's values, or NaN if they are unordered."""
        dimension = self._dimensions[key]
        attribute = dimension.attribute
        if not attribute.numeric:
            return len(attribute.values) if attribute.kind is Kind.ORDERED and self._original[key] >= 0 else np.nan
        example_values = get_example_values(self.universe, dimension)
        value_range = float(example_values[-1] - example_values[0]) if len(example_values) else 0
        return value_range or max(1, abs(self._original[key]))

    def _make_change(self, values: CaseValues, rule_index: int, real: bool) -> Counterfactual:
        edits = tuple(
            Edit(before=self._make_cell(key, self._original[key]), after=self._make_cell(key, value))
            for key, value in values.items()
            if not _is_same_value(value, self._original[key])
        )
        label = str(self._rule_list.labels[rule_index])
        return Counterfactual(edits, label, rule_number=self._rule_list.get_rule_number(rule_index), is_real=real)

    def _make_cell(self, key: str, value: float) -> Column:
        return self._dimensions[key].make_column(np.array([value]))


def _find_input_names(cases: KnowledgeBase, attribute: Attribute) -> set[str]:
    """Return the recorded attributes that determine `attribute`. One that clauses give by facts alone is its own."""
    if not cases.immutable:  # nothing reads the names, so the dependency graph need not be built
        return set()
    operands = include_operands([attribute])
    _, dependencies = find_attribute_theory(cases, operands)
    recorded_names = {operand.name for operand in (*operands, *dependencies) if not cases.is_derived(operand)}
    return recorded_names or {attribute.name}


def _record_relational_attributes(cases: KnowledgeBase, rules: RuleSet) -> KnowledgeBase:
    """Return `cases` with a column for each attribute of `relations=true` that `rules` test.

    A change then applies to the aggregate itself, and not to the join key or the cutoff date that identify the case.
    """
    provenances = [result.provenance for result in cases.results.values() if result.provenance]
    invented_names = {*provenance.invented_attributes for provenance in provenances}
    columns = [
        cases.get_column(attribute)
        for attribute in include_operands(rules.tested_attributes)
        if attribute.name in invented_names and not attribute.formula
    ]
    return cases.with_table(cases.table.with_columns(columns)) if columns else cases


def _is_same_value(value: Any, original: float) -> Any:
    """Compare a scalar or an array with `original`. NaN equals NaN."""
    return np.isnan(value) if np.isnan(original) else np.equal(value, original)


def _extend_open_domains(cases: KnowledgeBase, rules: RuleSet) -> KnowledgeBase:
    """Return `cases` with each open attribute declared as in its column, to which a new table may have added values."""
    columns = [*cases.table.columns.values(), *map(cases.get_column, rules.tested_attributes)]
    extended_attributes = {
        column.attribute.name: column.attribute
        for column in columns
        if column.attribute.open and column.attribute.name in cases.attributes
    }
    return replace(cases, attributes={**cases.attributes, **extended_attributes})
