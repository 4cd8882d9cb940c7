"""Selection of what a report withholds because it is, or identifies, the record of one example."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from kbl.analysis.diff_result import Diff, Region
from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column
from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRuleSet, iter_formula_selectors
from kbl.model.predictions import Counts
from kbl.model.protocols import SupportsDiff, SupportsNumericRules
from kbl.model.results import Result
from kbl.model.rules import RuleSet
from kbl.model.selectors import Among, Between, Complex, Selector
from kbl.model.terms import Clause, Struct, Var, iter_subterms
from kbl.support.errors import KblError
lazy from kbl.evaluation.validation.drift import DriftBin
lazy from kbl.evaluation.validation.groups import GroupErrors, GroupRates
lazy from kbl.probability.network import Network
lazy from kbl.probability.syntax import iter_family_lines
lazy from kbl.tasks.classification.stability import RecurringCondition

_PLACEHOLDER = "(withheld)"
_MIN_AGGREGATE_ROWS = 5  # in a validation, a value or a group of fewer rows comes close to naming them
_MIN_UNIQUE_FRACTION = 0.5  # of a nominal column's known cells; with more unique ones, its values name the examples


class Redactor:
    """Decides what to withhold of `results`, which are keyed by name, given the examples of `kb`."""

    def __init__(self, kb: KnowledgeBase, results: Mapping[str, Result]) -> None:
        self._kb = kb
        self._rule_sets = {
            name: result.to_rule_set() for name, result in results.items() if isinstance(result, SupportsDiff)
        }
        self._numeric_rule_sets = {
            name: result.to_numeric_rules()
            for name, result in results.items()
            if isinstance(result, SupportsNumericRules)
        }
        self._rule_sets |= {name: _to_counted_decision_list(rules) for name, rules in self._numeric_rule_sets.items()}
        self._is_identifier_by_name: dict[str, bool] = {}
        self._value_counts_by_name: dict[str, dict[str, int]] = {}

    def is_lookup_table(self, name: str) -> bool:
        """Return whether a result stores cases: each learned rule fixes every tested attribute, and none is `else`."""
        rules = self._rule_sets.get(name)
        if rules is None or rules.is_total or not _is_learned(rules) or len(rules.tested_attributes) < 2:
            return False
        attribute_count = len(rules.tested_attributes)
        return all(sum(map(_is_single_value, rule.selectors)) == attribute_count for rule in rules.rules)

    def withholds_rule(self, name: str, rule_number: int | None) -> bool:
        """Return whether to withhold a rule of the result `name`. `rule_number` is 1-based, and None for `else`."""
        rules = self._rule_sets.get(name)
        if name in self._numeric_rule_sets and self._withholds_formula(self._numeric_rule_sets[name], rule_number):
            return True
        if rules is None or rule_number is None:
            return False
        rule = rules.rules[rule_number - 1]
        if _is_learned(rules):
            return self.withholds_conditions(rule.selectors, rule.counts)
        return self._tests_identifier(rule.selectors)

    def _withholds_formula(self, rules: NumericRuleSet, rule_number: int | None) -> bool:
        """Return whether a selector in the formula of a rule tests an identifier or, if learned, one example."""
        rule = rules.rules[rule_number - 1] if rule_number else rules.default
        selectors = tuple(iter_formula_selectors(rule.formula)) if rule else ()
        if rules.provenance is None:
            return self._tests_identifier(selectors)
        return any(self.withholds_conditions((selector,), {}) for selector in selectors)

    def withholds_conditions(self, selectors: Complex, counts: Counts) -> bool:
        """Return whether `selectors`, whose training examples have `counts`, test an identifier or match one alone."""
        if not selectors:
            return False
        if self._tests_identifier(selectors):
            return True
        total = sum(counts.values())
        if total >= 2 and self._kb.table.weights is None:
            return False
        match_count = self._count_matches(selectors)
        is_learned_from_absent_example = match_count == 0 and total > 0
        return match_count == 1 or is_learned_from_absent_example

    def mask_selector(self, selector: Selector) -> Selector:
        """Return `selector` for display, with a placeholder for the nominal values that one example alone has."""
        if not isinstance(selector, Among) or selector.attribute.kind is not Kind.NOMINAL:
            return selector
        counts = self._count_values(selector.attribute)
        values = frozenset(_PLACEHOLDER if counts.get(value) == 1 else value for value in selector.values)
        return replace(selector, values=values)

    def mask_conditions(self, selectors: Complex, name: str | None = None) -> Complex:
        """Apply `mask_selector` to `selectors`, unless they are from the result `name` and a person wrote that."""
        if name is not None and not _is_learned(self._rule_sets[name]):
            return selectors
        return tuple(map(self.mask_selector, selectors))

    def filter_regions(self, diff: Diff, regions: Iterable[Region], limit: int) -> list[Region]:
        """Return the first `limit` of `regions` that disclose no withheld rule and no single example."""
        visible_regions: list[Region] = []
        for region in regions:
            if len(visible_regions) == limit:
                break
            if self.withholds_rule(diff.left, region.left_rule) or self.withholds_rule(diff.right, region.right_rule):
                continue
            if not self.withholds_conditions(region.selectors, region.counts):
                visible_regions.append(region)
        return visible_regions

    def filter_clauses(self, clauses: Iterable[Clause]) -> Iterator[Clause]:
        """Yield the general clauses. A fact may be the record of anyone, so none is yielded."""
        for clause in clauses:
            is_about_constants = clause.head.ground and bool(clause.head.args)
            terms = iter_subterms(clause.head, *clause.body)
            constants = (str(term) for term in terms if not isinstance(term, Struct | Var))
            if not is_about_constants and self._individual_names.isdisjoint(constants):
                yield clause

    def iter_table_lines(self, network: Network) -> Iterator[str]:
        """Yield the tables of `network`, except those that list a value of a single example."""
        for index, parent_indices in network.parents.items():
            variable, *parents = family = [network.variables[member] for member in (index, *parent_indices)]
            if any(1 in self._count_values(member.attribute).values() for member in family):
                yield f"# the table of {format_word(variable.name)} is withheld: it lists a value of a single example"
            else:
                yield from iter_family_lines(variable, parents, network.given_tables.get(index))

    def filter_values(self, row_counts: Mapping[str, int]) -> dict[str, int]:
        """Return the values that enough rows have."""
        return {value: row_count for value, row_count in row_counts.items() if row_count >= _MIN_AGGREGATE_ROWS}

    def filter_groups[Group: GroupRates | GroupErrors](self, groups: Iterable[Group]) -> list[Group]:
        return [group for group in groups if group.row_count >= _MIN_AGGREGATE_ROWS]

    def withholds_bin(self, drift_bin: DriftBin) -> bool:
        """Return whether the label of `drift_bin` is a value that few rows have."""
        return drift_bin.is_value and max(drift_bin.baseline_count, drift_bin.count) < _MIN_AGGREGATE_ROWS

    def filter_conditions(self, conditions: Iterable[RecurringCondition]) -> list[RecurringCondition]:
        """Return those of `conditions` that test no identifier and that several examples satisfy, masked."""
        return [
            replace(condition, selector=self.mask_selector(condition.selector))
            for condition in conditions
            if not self.withholds_conditions((condition.selector,), {})
        ]

    def is_identifier(self, attribute: Attribute) -> bool:
        """Return whether `attribute` is nominal, and most examples have a value of their own."""
        if attribute.name not in self._is_identifier_by_name:
            counts = list(self._count_values(attribute).values())
            self._is_identifier_by_name[attribute.name] = counts.count(1) > _MIN_UNIQUE_FRACTION * sum(counts)
        return self._is_identifier_by_name[attribute.name]

    def _count_values(self, attribute: Attribute) -> dict[str, int]:
        """Return the number of examples with each value of `attribute`; nothing if it is numeric or absent."""
        if attribute.name not in self._value_counts_by_name:
            column = None if attribute.numeric else self._find_column(attribute)
            counts = {}
            if column is not None:
                counts = dict(zip(column.attribute.values, np.bincount(column.data[column.known]).tolist()))
            self._value_counts_by_name[attribute.name] = counts
        return self._value_counts_by_name[attribute.name]

    @cached_property
    def _individual_names(self) -> set[str]:
        """The names of the examples, and the values of the identifiers."""
        attributes = [column.attribute for column in self._kb.table.columns.values()]
        return {*item.values for item in attributes if self.is_identifier(item)}.union(self._kb.table.row_names)

    def _tests_identifier(self, selectors: Complex) -> bool:
        return any(self.is_identifier(selector.attribute) for selector in selectors)

    def _count_matches(self, selectors: Complex) -> int:
        match_mask = np.ones(len(self._kb.table), bool)
        for selector in selectors:
            column = self._find_column(selector.attribute)
            if column is None:
                return 0
            match_mask &= selector.evaluate(column)
        return int(np.count_nonzero(match_mask))

    def _find_column(self, attribute: Attribute) -> Column | None:
        try:
            return self._kb.get_column(attribute)
        except KblError:  # a stored result may test a column that only the test table has
            return None


def _to_counted_decision_list(rules: NumericRuleSet) -> RuleSet:
    """Return the conditions of `rules`, with the examples of each rule as its counts."""
    decision_list = rules.to_decision_list()
    counted_rules = (
        replace(rule, counts={rule.label: numeric_rule.example_count}) if numeric_rule.example_count else rule
        for rule, numeric_rule in zip(decision_list.rules, rules.rules)
    )
    return replace(decision_list, rules=tuple(counted_rules), provenance=rules.provenance)


def _is_learned(rules: RuleSet) -> bool:
    return rules.provenance is not None or rules.has_counts


def _is_single_value(selector: Selector) -> bool:
    if isinstance(selector, Between):
        return selector.low == selector.high
    return not selector.negated and len(selector.values) + selector.unknown == 1
