"""Generation of two cases that differ only in one attribute, and their verification by prediction."""

from collections.abc import Callable

import numpy as np

from kbl.analysis.cases.observed_cases import get_feasible_mask
from kbl.analysis.cases.pair_search import PairRegion
from kbl.analysis.cases.universe import Universe
from kbl.analysis.cases.witness_generation import (
    CaseColumns,
    choose_typical_cases,
    get_masks,
    get_sample_count,
    get_witness_columns,
    make_synthetic_knowledge,
    sample_values,
)
from kbl.analysis.cases.witnesses import PredictedCase, Witness
from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array, Mask
from kbl.support.errors import KblError

type AnswerFunction = Callable[[KnowledgeBase], tuple[Array, Array]]  # each case's class or value, and rule number
type ViolationTest = Callable[[Array, Array], Mask]  # whether the answers of each pair demonstrate the claim
type CasePair = tuple[PredictedCase, PredictedCase]


class PairGenerator:
    """Makes pairs of cases that differ only in attribute `name`, and whose answers pass `test_violations`."""

    def __init__(
        self,
        universe: Universe,
        name: str,
        is_ordered: bool,
        predict_answers: AnswerFunction,
        test_violations: ViolationTest,
    ) -> None:
        self._universe = universe
        self._predict_answers = predict_answers
        self._name = name
        self._is_ordered = is_ordered
        self._test_violations = test_violations

    def find_pair(self, region: PairRegion) -> CasePair | None:
        """Return a verified pair for `region`, or None. With independent attributes, a region may have no real pair."""
        cases, second_values = self._make_typical_pair(region)
        pair = self._verify_pairs(cases, second_values)
        if pair is None and self._universe.independent_inputs:
            pair = self._verify_pairs(*self._sample_pairs(region, cases, second_values))
        return pair

    def _make_typical_pair(self, region: PairRegion) -> tuple[CaseColumns, Array]:
        """Return a typical case of side 0, and the attribute's value on side 1. The two values are close."""
        cases = choose_typical_cases(self._universe, region.boxes[:1])
        dimension = self._universe.observed_dimensions[self._name]
        first_mask, second_mask = get_masks(self._universe, dimension, region.boxes)
        first_value = float(cases[self._name][0])
        second_value = dimension.find_nearest_value(second_mask, self._get_origin(first_value, second_mask))
        if not first_mask & second_mask & dimension.known_mask and second_mask & dimension.known_mask:
            first_value = dimension.find_nearest_value(first_mask, second_value)
        return {**cases, self._name: np.array([first_value])}, np.array([second_value])

    def _get_origin(self, value: float, mask: int) -> float:
        """Return `value`, or a known value of `mask` if `value` is unknown."""
        dimension = self._universe.observed_dimensions[self._name]
        is_unknown = 1 << dimension.find_segment(value) == dimension.unknown_mask
        return dimension.find_nearest_value(mask, 0) if is_unknown else value

    def _sample_pairs(self, region: PairRegion, cases: CaseColumns, second_values: Array) -> tuple[CaseColumns, Array]:
        """Return copies of the typical pair with random values for the inputs of the independent attributes."""
        universe = self._universe
        sample_count = get_sample_count(universe, witness_count=2)
        samples = {name: values.repeat(sample_count) for name, values in cases.items()}
        second_values = second_values.repeat(sample_count)
        for name in universe.independent_inputs:
            samples[name], values = np.split(sample_values(universe, name, region.boxes, sample_count), 2)
            if name == self._name:
                second_values = np.roll(values, 1)  # equal masks get equal samples
        return samples, second_values

    def _verify_pairs(self, cases: CaseColumns, second_values: Array) -> CasePair | None:
        """Return the first of the pairs that demonstrates the claim, or None."""
        sides = [cases, {**cases, self._name: second_values}]
        rows = np.arange(len(second_values))
        if self._is_ordered:
            rows = rows[cases[self._name] < second_values]
        try:
            if len(rows) > 1:
                rows = self._filter_violations(sides, rows)[:1]
            if not len(rows) or not len(self._filter_violations(sides, rows)):  # as a user would test it, alone
                return None
        except KblError:  # the theory derives an invalid value
            return None
        return self._predict_case(sides[0], rows), self._predict_case(sides[1], rows)

    def _filter_violations(self, sides: list[CaseColumns], rows: Array) -> Array:
        first_kb, second_kb = (make_synthetic_knowledge(self._universe, cases, rows) for cases in sides)
        is_violation = self._test_violations(self._predict_answers(first_kb)[0], self._predict_answers(second_kb)[0])
        return rows[is_violation & get_feasible_mask(first_kb) & get_feasible_mask(second_kb)]

    def _predict_case(self, cases: CaseColumns, rows: Array) -> PredictedCase:
        kb = make_synthetic_knowledge(self._universe, cases, rows)
        answers, rule_numbers = self._predict_answers(kb)
        witness = Witness(get_witness_columns(self._universe, kb), 0)
        return PredictedCase(witness, answers.item(0), rule_numbers[0])
