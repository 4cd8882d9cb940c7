"""The cases of numeric rule sets, which are also partitioned by what their formulas read, and the values of those."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kbl.analysis.cases.formula_analysis import make_unknown_test
from kbl.analysis.cases.observed_cases import get_column_or_unknown
from kbl.analysis.cases.search import BoxSearch
from kbl.analysis.cases.space import Box
from kbl.analysis.cases.universe import Universe
from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Mask
from kbl.model.formulas import Formula
from kbl.model.numeric_predictions import NumericPredictions
from kbl.model.numeric_rules import NumericRuleSet, iter_formula_selectors
from kbl.model.protocols import SupportsNumericRules
from kbl.model.results import Result
from kbl.model.selectors import Among, Selector
from kbl.support.errors import NotApplicable

_RELATIVE_TOLERANCE = 1e-9  # two values that are closer differ only by rounding


class NumericUniverse(Universe):
    """A universe with an axis for each attribute of a formula too. Its witnesses try many values for those."""

    single_variation_fraction = 0.1  # one input usually tells two formulas apart, so the others can stay typical

    def __init__(self, kb: KnowledgeBase, rule_sets: Sequence[NumericRuleSet]) -> None:
        self._formulas = [rule.formula for rules in rule_sets for rule in rules.rules_with_default]
        super().__init__(kb, rule_sets, [*list_formula_tests(formula) for formula in self._formulas])

    @cached_property
    def independent_inputs(self) -> list[str]:
        """The names of the observed attributes that a formula or an independent attribute depends on."""
        attributes = [*self.independent_attributes, *[*formula.iter_attributes() for formula in self._formulas]]
        names = {*self.find_inputs(attribute) for attribute in {item.name: item for item in attributes}.values()}
        return [name for name in self.observed_dimensions if name in names]

    @cached_property
    def is_countable(self) -> bool:
        """Cases are not counted, since two formulas may have equal values in any part of a box."""
        return False

    def count_all_cases(self, search: BoxSearch) -> None:
        return None

    def make_unknown_box(self, attribute: Attribute) -> Box:
        return self.space.make_box((make_unknown_test(attribute),))


def list_formula_tests(formula: Formula) -> list[Selector]:
    """Return the selectors of `formula`, whether each of its attributes is unknown, and whether a boolean is true."""
    attributes = list(formula.iter_attributes())
    truth_tests = [Among(attribute, frozenset(["true"])) for attribute in attributes if "true" in attribute.codes]
    return [*iter_formula_selectors(formula), *map(make_unknown_test, attributes), *truth_tests]


def require_numeric_rules(result: Result, verb: str) -> NumericRuleSet:
    """Return the rules of `result`, a model of a numeric target, or refuse it for `verb`."""
    if not isinstance(result, SupportsNumericRules):
        message = f"{verb} needs rules that conclude formulas, and {result.name} has none"
        raise NotApplicable(message, hint="predict and compare work on any model of a numeric target")
    return result.to_numeric_rules()


def predict_example_values(kb: KnowledgeBase, rules: NumericRuleSet) -> NumericPredictions:
    """Return the values of the examples. An attribute that the table lacks is unknown."""
    columns = (get_column_or_unknown(kb, attribute) for attribute in rules.tested_attributes)
    return rules.predict_values(kb.table.with_columns(columns))


def get_difference_mask(left: Array, right: Array) -> Mask:
    """Return the rows whose values differ by more than rounding, or of which one has no answer."""
    return ~np.isclose(left, right, rtol=_RELATIVE_TOLERANCE, atol=0, equal_nan=True)
