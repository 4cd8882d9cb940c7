"""`find_first_matches` agrees with testing each complex in order."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbl.model import rule_matching
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column
from kbl.model.selectors import Among, Between
from kbl.model.tables import Table

FIRST_EMPTY_COMPLEX_INDEX = 60  # an empty complex covers every row, so it would hide all later ones
NUMERIC_ATTRIBUTE = Attribute("x", Kind.NUMBER)
NOMINAL_ATTRIBUTES = [
    Attribute(name, Kind.NOMINAL, tuple(map(str, range(size))), open=True) for name, size in (("a", 4), ("b", 30))
]


def make_random_selector(rng):
    negated, low_closed, high_closed, unknown = (rng.random(4) < 0.4).tolist()
    attribute = [NUMERIC_ATTRIBUTE, *NOMINAL_ATTRIBUTES][rng.integers(3)]
    if attribute is NUMERIC_ATTRIBUTE and rng.random() < 0.8:
        low, high = sorted(rng.integers(8, size=2).tolist())
        low, high = [(low, high), (low, np.inf), (-np.inf, high)][rng.integers(3)]
        return Between(NUMERIC_ATTRIBUTE, low, high, low_closed, high_closed, unknown)
    size = len(attribute.values) + 2  # two values are outside the domain
    values = frozenset(map(str, rng.integers(size, size=rng.integers(2 * size))))
    return Among(attribute, values, negated, unknown)


def make_random_table(rng, row_count):
    numbers = np.where(rng.random(row_count) < 0.1, np.nan, rng.integers(8, size=row_count))
    columns = [
        Column(NUMERIC_ATTRIBUTE, numbers),
        *(
            Column(attribute, rng.integers(-3, len(attribute.values), row_count, np.int8))
            for attribute in NOMINAL_ATTRIBUTES
        ),
    ]
    return Table({column.attribute.name: column for column in columns}, row_count)


@pytest.mark.parametrize("partitioned", [False, True])
@given(seed=st.integers(0, 10**6), rule_count=st.integers(0, 70), row_count=st.integers(0, 300))
def test_each_row_gets_the_first_complex_that_covers_it(partitioned, seed, rule_count, row_count):
    rng = np.random.default_rng(seed)
    cases = make_random_table(rng, row_count)
    complexes = [
        tuple(make_random_selector(rng) for _ in range(rng.integers(1 if index < FIRST_EMPTY_COMPLEX_INDEX else 0, 7)))
        for index in range(rule_count)
    ]
    expected = np.argmax([*map(cases.covered, complexes), np.ones(row_count, bool)], axis=0)
    with pytest.MonkeyPatch.context() as patch:
        if partitioned:
            for name, value in {
                "_BLOCK_ROWS": 50,
                "_MAX_INTEGER_BITSET_ROWS": 6,
                "_MAX_LEAF_COMPLEXES": 1,
                "_MAX_LEAF_PAIRS": 0,
            }.items():
                patch.setattr(rule_matching, name, value)
        assert rule_matching.find_first_matches(complexes, cases).tolist() == expected.tolist()


def test_partitioning_tests_few_pairs_when_each_row_has_its_own_complex():
    count = 20_000
    cases = Table({"x": Column(NUMERIC_ATTRIBUTE, np.arange(count, dtype=float))}, count)
    complexes = [
        (Between(NUMERIC_ATTRIBUTE, value, value, low_closed=True, high_closed=True),) for value in range(count)
    ]
    assert rule_matching.find_first_matches(complexes, cases).tolist() == list(range(count))
    partitions = rule_matching._iter_partitions(complexes, cases)
    assert sum(len(indices) * len(row_indices) for indices, row_indices in partitions) <= count**2 / 7
