"""The tests available to the noise-tolerant search, and the conversion between conditions and selectors."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from kbl.learners.covering.bitsets import list_set_bits
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.learners.kernels.example_bitsets import ExampleBitsets, RankedColumns
from kbl.learners.rule_list.coded_cells import AttributeTest, CodedCells
from kbl.learners.rule_list.conditions import (
    NO_ATTRIBUTE,
    ConditionTable,
    PropertyArrays,
    get_test_index,
    is_negated,
    make_condition,
    make_condition_matrix,
)
from kbl.learners.rule_list.domains import NumericDomain, ObservedDomain, SymbolicDomain
from kbl.model.columns import UNKNOWN, Array
from kbl.model.selectors import Among, Complex, Selector

_MAX_SAMPLE_SIZE = 50_000  # enough examples to locate the quantiles of a number


class SignedTest(NamedTuple):
    """A decoded condition: a test and its required outcome."""

    test: AttributeTest
    holds: bool


class CandidateTests:
    """The registered tests. `tests` and `conditions` use the same test indices."""

    def __init__(self, bitsets: ExampleBitsets, max_selectors: int | None, min_examples: float = 0) -> None:
        self.cells = CodedCells.from_columns(bitsets.ranked_columns or RankedColumns.from_task(bitsets.task), bitsets)
        self.domains = [*self._generate_domains(bitsets)]
        self._tests = [AttributeTest(NO_ATTRIBUTE, ())]
        self._selectors: dict[tuple[int, ...], Selector] = {}  # by the conditions that they decode
        self.conditions = ConditionTable(bitsets, max_selectors, min_examples)
        self._add_tests([*self._generate_initial_tests()])

    def _generate_domains(self, bitsets: ExampleBitsets) -> Iterator[ObservedDomain]:
        cells = self.cells
        example_bits = (bitsets.row_indices >= 0).nonzero()[0]
        sample_bits = example_bits[:: 1 + len(example_bits) // _MAX_SAMPLE_SIZE]
        has_missing_cells = (cells.codes.min(axis=1) == UNKNOWN).tolist()
        for index, attribute in enumerate(bitsets.task.attributes):
            if attribute.numeric:
                yield NumericDomain(
                    attribute, cells.get_numbers(index), cells.codes[index].take(sample_bits), has_missing_cells[index]
                )
            else:
                yield SymbolicDomain(
                    attribute,
                    cells.sum_weights_by_code(index, len(attribute.values), bitsets),
                    has_missing_cells[index],
                )

    @property
    def tests(self) -> list[AttributeTest]:
        """All tests, including the bounds that a kernel has added to `conditions`."""
        storage = self.conditions.storage
        for index in range(len(self._tests), self.conditions.test_count):
            codes = range(storage.cuts[index])
            self._tests.append(
                AttributeTest(int(storage.attribute_indices[index]), codes, bool(storage.accepts_unknown[index]))
            )
        return self._tests

    def _generate_initial_tests(self) -> Iterator[AttributeTest]:
        for attribute_index, domain in enumerate(self.domains):
            for codes in domain.initial_code_sets:
                yield AttributeTest(attribute_index, codes)
                if domain.has_unknowns:
                    yield AttributeTest(attribute_index, codes, accepts_unknown=True)
            if domain.has_unknowns:
                yield AttributeTest(attribute_index, (), accepts_unknown=True)

    def _add_tests(self, tests: list[AttributeTest]) -> None:
        """Append `tests`, which are new."""
        lengths, cuts = [], []
        for attribute_index, group in groupby(tests, attrgetter("attribute_index")):
            domain = self.domains[attribute_index]
            code_sets = [test.codes for test in group]
            # A test names its attribute, whether it is negated, and whether it accepts any unknown values that occur.
            base_length = math.log2(len(self.domains)) + 1 + domain.has_unknowns
            code_counts = [*map(len, code_sets)]
            length_by_count = {
                count: base_length + domain.compute_description_length(count) for count in {*code_counts} - {0}
            }
            lengths += [length_by_count.get(count, base_length) for count in code_counts]
            cuts += code_counts if domain.attribute.numeric else [0] * len(code_sets)
        self.tests.extend(tests)
        passing_sets = self.cells.find_passing(tests, self.conditions.bitsets)
        attribute_indices = [test.attribute_index for test in tests]
        accepts_unknown = [test.accepts_unknown for test in tests]
        properties = map(np.array, (lengths, attribute_indices, cuts, accepts_unknown))
        self.conditions.add_tests(PropertyArrays(passing_sets, *properties))

    def encode_complexes(self, space: ExampleSpace, complexes: Sequence[EncodedComplex]) -> Array:
        """Return complexes of the textbook AQ as a condition matrix, registering the tests that they need."""

        def convert_complex(complex_: EncodedComplex) -> Iterator[SignedTest]:
            for index in space.list_tested_attributes(complex_):
                allowed_codes = space.get_allowed_codes(complex_, index)
                codes = list_set_bits(allowed_codes & space.get_known_codes(index))
                yield from self._convert_selector(index, codes, bool(allowed_codes >> space.value_counts[index]))

        return self._encode_signed_tests([list(convert_complex(complex_)) for complex_ in complexes])

    def encode_selectors(self, complexes: Sequence[Complex]) -> Array:
        """Return `complexes` as a condition matrix, registering the tests that they need."""
        attribute_indices = {domain.attribute.name: index for index, domain in enumerate(self.domains)}

        def convert_selector(selector: Selector) -> Iterator[SignedTest]:
            index = attribute_indices[selector.attribute.name]
            return self._convert_selector(index, self.domains[index].find_accepted_codes(selector), selector.unknown)

        return self._encode_signed_tests(
            [[*convert_selector(selector) for selector in selectors] for selectors in complexes]
        )

    def _encode_signed_tests(self, tests_by_rule: Sequence[Sequence[SignedTest]]) -> Array:
        known_tests = set(self.tests)
        new_tests = dict.fromkeys(
            test for signed_tests in tests_by_rule for test, _ in signed_tests if test not in known_tests
        )
        if new_tests:
            self._add_tests([*new_tests])
        test_indices = {test: index for index, test in enumerate(self.tests)}
        return make_condition_matrix(
            [
                [make_condition(test_indices[test], int(not holds)) for test, holds in signed_tests]
                for signed_tests in tests_by_rule
            ]
        )

    def _convert_selector(
        self, attribute_index: int, codes: Sequence[int], allows_unknown: bool
    ) -> Iterator[SignedTest]:
        """Yield the tests whose conjunction allows exactly the ascending `codes` of one attribute."""
        domain = self.domains[attribute_index]
        value_count = domain.value_count

        def require(codes: Sequence[int]) -> SignedTest:
            return SignedTest(AttributeTest(attribute_index, codes, allows_unknown), holds=True)

        def exclude(codes: Sequence[int]) -> SignedTest:
            accepts_unknown = domain.has_unknowns and not allows_unknown
            return SignedTest(AttributeTest(attribute_index, codes, accepts_unknown), holds=False)

        if len(codes) == value_count and allows_unknown:
            return
        if len(codes) in (0, value_count):
            yield SignedTest(AttributeTest(attribute_index, (), accepts_unknown=True), holds=not codes)
        elif domain.attribute.numeric:
            if codes[0] > 0:
                yield exclude(range(codes[0]))
            if codes[-1] + 1 < value_count:
                yield require(range(codes[-1] + 1))
        elif 2 * len(codes) > value_count:
            yield exclude(tuple(sorted(set(range(value_count)) - set(codes))))
        else:
            yield require(tuple(codes))

    def decode_conjunction(self, conjunction: Array) -> Complex:
        """Return one selector for each attribute that `conjunction` tests."""
        tests = self.tests
        conditions_by_attribute: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for condition in filter(None, conjunction.tolist()):
            conditions_by_attribute[tests[get_test_index(condition)].attribute_index] += (condition,)
        return tuple(self._decode_selector(*item) for item in sorted(conditions_by_attribute.items()))

    def _decode_selector(self, attribute_index: int, conditions: tuple[int, ...]) -> Selector:
        if conditions not in self._selectors:
            signed_tests = [
                SignedTest(self._tests[get_test_index(condition)], holds=not is_negated(condition))
                for condition in conditions
            ]
            self._selectors[conditions] = _merge_into_selector(self.domains[attribute_index], signed_tests)
        return self._selectors[conditions]


def _merge_into_selector(domain: ObservedDomain, signed_tests: list[SignedTest]) -> Selector:
    allows_unknown = domain.has_unknowns and all(test.accepts_unknown == holds for test, holds in signed_tests)
    allowed_codes = domain.find_allowed_codes([(test.codes, holds) for test, holds in signed_tests])
    if len(allowed_codes) in (0, domain.value_count):
        return Among(domain.attribute, frozenset(), negated=bool(allowed_codes), unknown=allows_unknown)
    return domain.build_selector(allowed_codes, allows_unknown)
