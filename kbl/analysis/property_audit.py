"""Proofs that a rule set is monotone in an attribute, or independent of it, over all possible cases."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from kbl.analysis.cases.axis_index import RuleMask
from kbl.analysis.cases.decision_list import DecisionList
from kbl.analysis.cases.observed_cases import may_be_omitted
from kbl.analysis.cases.pair_search import PairSearch
from kbl.analysis.cases.pair_space import PairSpace, Side
from kbl.analysis.cases.pair_witnesses import PairGenerator
from kbl.analysis.cases.universe import Universe
from kbl.analysis.class_names import validate_class
from kbl.analysis.properties import Property, PropertyCheck
from kbl.knowledge.base import KnowledgeBase
from kbl.learners.covering.bitsets import convert_mask_to_bitset
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Mask
from kbl.model.literals import format_word
from kbl.model.results import Result
from kbl.model.rules import RuleSet
from kbl.support.diagnostics import format_parameter, report_progress, warn
from kbl.support.errors import KblError, make_unknown_name_error

MAX_SAMPLED_REGIONS = 20  # with independent attributes, each region costs thousands of predictions


def check_properties(
    universe: Universe, result: Result, rules: RuleSet, properties: Sequence[Property], budget: float
) -> tuple[PropertyCheck, ...]:
    """Prove or refute each of `properties` for `rules`, the rule set of `result`. Each has its own `budget`."""
    for claim in properties:
        if claim.direction and claim.label is None:
            message = f"{format_parameter(claim.kind)} needs {format_parameter('as_class')}"
            raise KblError(message, hint="name the class that must be monotone")
        validate_property(universe, result, rules, claim)
    rule_list = DecisionList(universe.space, rules)
    return tuple(_check_property(universe, result, rules, rule_list, claim, budget) for claim in properties)


def validate_property(universe: Universe, result: Result, rules: RuleSet, claim: Property) -> None:
    """Raise `KblError` unless two cases can differ only in the attribute of `claim`."""
    kb = universe.kb
    name = claim.attribute
    if name == rules.target.name:
        raise KblError(f"{name!r} is the target", hint=f"give {format_parameter(claim.kind)} an attribute of the cases")
    if name == kb.roles.key:
        raise KblError(f"{name!r} is the key, which names a case and is not one of its attributes")
    validate_class(rules.target, rules, claim.label)
    if may_be_omitted(kb, result, name):
        warn(f"{result.name} does not use {name!r}; load its table too, to check that this is the name of a column")
        return
    attribute = _get_attribute(kb, rules, name)
    if kb.is_derived(attribute):
        inputs = ", ".join(map(format_word, universe.find_inputs(attribute)))
        hint = f"name an attribute that it is derived from: {inputs}" if inputs else None
        raise KblError(f"{name!r} is derived, so no two cases differ only in it", hint=hint)
    if claim.direction and attribute.kind in (Kind.NOMINAL, Kind.HIERARCHY):
        hint = "declare an order for its values, such as {low < medium < high}"
        raise KblError(f"{format_parameter(claim.kind)} needs an ordered attribute, and {name!r} is nominal", hint=hint)


def _get_attribute(kb: KnowledgeBase, rules: RuleSet, name: str) -> Attribute:
    """Return the attribute or the ignored column `name`."""
    attributes = {
        **{name: column.attribute for name, column in kb.table.columns.items()},
        **{attribute.name: attribute for attribute in rules.attributes},
        **kb.attributes,
    }
    if name not in attributes:
        raise make_unknown_name_error("attribute", name, attributes)
    return attributes[name]


def _check_property(
    universe: Universe, result: Result, rules: RuleSet, rule_list: DecisionList, claim: Property, budget: float
) -> PropertyCheck:
    report_progress(f"searching for two cases that differ only in {claim.attribute}")
    is_ordered = bool(claim.direction)
    monotone_labels = {label for label in rule_list.labels if rules.target.is_within(label, claim.label)}
    if claim.kind == "monotonic_decreasing":  # a class decreases if and only if its complement increases
        monotone_labels = set(rule_list.labels) - monotone_labels

    def predict_answers(cases: KnowledgeBase) -> tuple[Array, Array]:
        predictions = cases.predict(result)
        return predictions.classes, predictions.rules

    def get_violation_mask(first_labels: Array, second_labels: Array) -> Mask:
        if not is_ordered:
            return first_labels != second_labels
        pairs = zip(first_labels, second_labels)
        return np.array([first in monotone_labels and second not in monotone_labels for first, second in pairs], bool)

    inside_rules = convert_mask_to_bitset(np.array([label in monotone_labels for label in rule_list.labels]))

    def select_counterparts(index: int, side: Side) -> RuleMask:
        """A violation has one of `monotone_labels` on side 0, and none on side 1."""
        if rule_list.labels[index] in monotone_labels:
            return rule_list.all_rules ^ inside_rules if side == 0 else 0
        return inside_rules if side == 1 else 0

    pair_space = PairSpace(universe, claim.attribute, is_ordered)
    make_search = partial(PairSearch, pair_space, rule_list, budget, select_counterparts if is_ordered else None)
    generator = PairGenerator(universe, claim.attribute, is_ordered, predict_answers, get_violation_mask)
    search = make_search()
    regions = search.iter_regions(universe.space.full_box)
    first_region = next(regions, None)
    if first_region is None:
        if search.is_complete:
            return PropertyCheck(claim)
        return PropertyCheck(claim, undecided_reason=f"the budget ran out; {format_parameter('budget')} raises it")

    ordinary_regions = make_search().iter_regions(universe.ordinary_box)
    for candidates in (ordinary_regions, [first_region], regions):  # ordinary cases are the more convincing
        for region in islice(candidates, MAX_SAMPLED_REGIONS):
            if pair := generator.find_pair(region):
                return PropertyCheck(claim, pair, list_shown_names(universe, rules.tested_attributes))
    return PropertyCheck(claim, undecided_reason=_format_undecided_reason(universe))


def list_shown_names(universe: Universe, attributes: Sequence[Attribute]) -> frozenset[str]:
    """Return the names of `attributes`, and of the observed ones that those depend on."""
    return frozenset({*(attribute.name, *universe.find_inputs(attribute)) for attribute in attributes})


def _format_undecided_reason(universe: Universe) -> str:
    names = ", ".join(format_word(attribute.name) for attribute in universe.independent_attributes)
    if not names:
        return "the rules allow a counterexample, but the theory gives its cases no valid values"
    return f"a proof needs more than kbl can infer about {names}, and no counterexample was found among sampled cases"
