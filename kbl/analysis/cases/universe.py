"""The space of all feasible cases of a knowledge base, partitioned by the selectors of some rule sets."""

import math
from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.constraints import remove_constraints
from kbl.analysis.cases.derived_constraints import DerivedConstraints
from kbl.analysis.cases.dimensions import Dimension, SymbolicDimension, make_dimension
from kbl.analysis.cases.observed_cases import (
    filter_inputs,
    get_case_constraints,
    get_column_or_unknown,
    get_observed_attributes,
)
from kbl.analysis.cases.search import BoxSearch, BudgetExhausted
from kbl.analysis.cases.space import Axis, Box, Space, get_attribute_key
from kbl.analysis.cases.witnesses import Witness
from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column, Mask
from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rules import RuleSet, include_operands
from kbl.model.selectors import Complex, Selector, among
from kbl.support.errors import LimitError

_MAX_TOTAL_BITS = 2 * 10**9  # the memory limit for all boxes together


class _TrimmedDimension(SymbolicDimension):
    """An open domain of a saved model. The file omits the untested values, so unlisted values are ordinary."""

    def __init__(self, attribute: Attribute, selectors: Sequence[Selector]) -> None:
        super().__init__(attribute, selectors)
        self._listed_mask = self.ordinary_mask
        self.ordinary_mask = self.known_mask

    def to_selectors(self, mask: int, context_mask: int) -> Complex:
        values = [self.attribute.values[code] for code in iter_set_bits(mask & self._listed_mask)]
        accepts_unlisted = bool(mask & self.known_mask & ~self._listed_mask)
        return (among(self.attribute, values, unknown=bool(mask & self.unknown_mask), unseen=accepts_unlisted),)


class Universe:
    """A space with a dimension for each attribute that the rules or `never` statements depend on.

    An attribute is *observed* if it is not derived. A derived attribute is *determined* if its definition is encoded in
    `infeasible_boxes`, and otherwise *independent*. An axis is *free* unless its attribute is determined. A case is
    *ordinary* if it has no unknown or unseen value on a free axis.
    """

    single_variation_fraction = 0.0  # of the sampled candidates for a witness, those that vary only one input

    def __init__(
        self, kb: KnowledgeBase, rule_sets: Sequence[RuleSet | NumericRuleSet], other_selectors: Sequence[Selector] = ()
    ) -> None:
        self.kb = kb
        self._has_saved_model = any(rules.provenance and rules.position for rules in rule_sets)
        never_complexes = get_case_constraints(kb)
        complexes = [*(rule.selectors for rule_set in rule_sets for rule in rule_set.rules), *never_complexes]
        selectors = [*complex_ for complex_ in (*complexes, other_selectors)]
        constraints = DerivedConstraints(kb, selectors)
        attributes = constraints.attributes
        derived_keys = {key for key, attribute in attributes.items() if kb.is_derived(attribute)}
        independent_keys = constraints.independent_attributes.keys()
        determined_keys = (derived_keys | constraints.auxiliary_keys) - independent_keys

        # The search splits in this order: free attributes first, and then by descending number of tests.
        test_counts = Counter(get_attribute_key(selector.attribute) for selector in selectors)
        split_order = sorted(attributes, key=lambda key: (key in determined_keys, -test_counts[key]))
        dimensions = {key: self._make_dimension(attributes[key], constraints.selectors[key]) for key in split_order}
        self.space = Space(dimensions, constraints.auxiliary_keys & dimensions.keys())
        if self.space.bit_count * (len(complexes) + len(constraints.infeasible)) > _MAX_TOTAL_BITS:
            raise LimitError("the rules test too many different values to be compared over all cases")

        self.independent_attributes = tuple(constraints.independent_attributes.values())
        self.derived_attributes = [
            attribute for key, attribute in attributes.items() if key in derived_keys or key in independent_keys
        ]
        free_keys = [key for key in attributes if key not in determined_keys]
        tested_observed = [attributes[key] for key in free_keys if key not in independent_keys]
        self.observed_dimensions = {
            attribute.name: dimensions.get(attribute.name) or self._make_dimension(attribute, [])
            for attribute in [*get_observed_attributes(kb), *tested_observed]
        }
        self.constraint_boxes = {selectors: self.space.make_box(selectors) for selectors in never_complexes}
        self.definition_boxes = [self.space.make_box(*conjunction) for conjunction in constraints.infeasible]
        self.infeasible_boxes = [*self.constraint_boxes.values(), *self.definition_boxes]
        self.free_axes = [self.space.axes[key] for key in free_keys]
        self.ordinary_box = self.space.make_box_from_masks(
            (axis, axis.dimension.ordinary_mask) for axis in self.free_axes
        )

    def without_constraints(self, constraints: Sequence[Complex]) -> Universe:
        """Return the universe in the same space that does not assume the `never` statements `constraints`."""
        relaxed = copy(self)
        relaxed.kb = remove_constraints(self.kb, constraints)
        relaxed.constraint_boxes = {key: box for key, box in self.constraint_boxes.items() if key not in constraints}
        relaxed.infeasible_boxes = [*relaxed.constraint_boxes.values(), *self.definition_boxes]
        return relaxed

    def _make_dimension(self, attribute: Attribute, selectors: Sequence[Selector]) -> Dimension:
        if self._is_trimmed(attribute):
            return _TrimmedDimension(attribute, selectors)
        return make_dimension(attribute, selectors)

    def _is_trimmed(self, attribute: Attribute) -> bool:
        """Return whether a saved model may omit values of `attribute`, and no loaded example supplies them."""
        examples = self.kb.source if self.kb.own_examples is None else self.kb.own_examples
        return self._has_saved_model and attribute.open and attribute.name not in examples

    @property
    def is_relational(self) -> bool:
        """Whether a value may depend on an example's key, or on other examples."""
        dependencies = include_operands(self.independent_attributes)
        return any(not attribute.formula and self.kb.is_derived(attribute) for attribute in dependencies)

    @cached_property
    def independent_inputs(self) -> list[str]:
        """The names of the observed attributes that the independent ones depend on."""
        names = {*self.find_inputs(attribute) for attribute in self.independent_attributes}
        return [name for name in self.observed_dimensions if name in names]

    @cached_property
    def inputs_by_axis(self) -> dict[Axis, list[str]]:
        """The names of the observed attributes that each axis depends on. An auxiliary axis has none."""
        return {axis: self.find_inputs(axis.dimension.attribute) for axis in self.space.axes.values()}

    def find_inputs(self, attribute: Attribute) -> list[str]:
        """Return the names of the observed attributes that `attribute` may depend on."""
        return filter_inputs(self.kb, attribute, self.observed_dimensions)

    @property
    def notes(self) -> list[str]:
        """The assumptions to report with a result."""
        if not self.independent_attributes:
            return []
        names = ", ".join(format_word(attribute.name) for attribute in self.independent_attributes)
        return [f"Treated as independent of the other attributes: {names}."]

    @cached_property
    def ordinary_rows(self) -> Mask:
        """The examples that are ordinary cases."""
        rows = np.ones(len(self.kb.table), bool)
        for attribute in [*self._observed_attributes, *self.independent_attributes]:
            rows &= get_column_or_unknown(self.kb, attribute).known
        return rows

    @cached_property
    def example_domain_box(self) -> Box:
        """The ordinary cases, extended by unknown on each attribute that is unknown in some example."""
        box = self.ordinary_box
        for attribute in [*(axis.dimension.attribute for axis in self.free_axes), *self.derived_attributes]:
            axis = self.space.axes[get_attribute_key(attribute)]
            if not get_column_or_unknown(self.kb, attribute).known.all():
                box |= axis.dimension.unknown_mask << axis.shift
        return box

    @cached_property
    def is_countable(self) -> bool:
        """Whether every domain is finite, and every derived attribute is determined."""
        if any(map(self._is_trimmed, self._observed_attributes)):
            return False
        return not self.independent_attributes and all(
            attribute.kind is not Kind.NUMBER and None not in (attribute.low, attribute.high)
            for attribute in self._observed_attributes
            if attribute.numeric
        )

    def count_cases(self, box: Box, excluded: Sequence[Box], search: BoxSearch) -> int | None:
        """Return the number of ordinary cases of `box` outside `excluded`, or None if it is infinite or undecided."""
        if not self.is_countable:
            return None
        free_axes = sum(axis.flag for axis in self.free_axes)
        try:
            case_count = search.count_cases(box & self.ordinary_box, [*excluded, *self.infeasible_boxes], free_axes)
        except BudgetExhausted:
            return None
        return case_count * self._untested_combination_count

    def count_all_cases(self, search: BoxSearch) -> int | None:
        """Return the number of ordinary cases, or None if it is infinite or undecided."""
        if not self.independent_attributes or any(map(self._is_trimmed, self._observed_attributes)):
            return self.count_cases(self.space.full_box, [], search)
        base = Universe(self.kb, [])  # without the rules, it may have no independent attribute
        return base.count_cases(base.space.full_box, [], BoxSearch(base.space, DEFAULT_SEARCH_BUDGET))

    def make_example_witness(self, row: int) -> Witness:
        return Witness(self._example_columns, row, example_name=self.kb.table.get_row_name(row))

    @property
    def _observed_attributes(self) -> list[Attribute]:
        return [dimension.attribute for dimension in self.observed_dimensions.values()]

    @cached_property
    def _untested_combination_count(self) -> int:
        """The number of combinations of the observed attributes that have no axis."""
        return math.prod(
            dimension.count_values(dimension.ordinary_mask)
            for name, dimension in self.observed_dimensions.items()
            if name not in self.space.axes
        )

    @cached_property
    def _example_columns(self) -> dict[str, Column]:
        attributes = [*self._observed_attributes, *self.derived_attributes]
        return {attribute.name: get_column_or_unknown(self.kb, attribute) for attribute in attributes}
