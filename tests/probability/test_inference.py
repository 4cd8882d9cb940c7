"""Variable elimination and EM, against enumeration of the joint distribution and against published answers."""

import csv
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.probability import elimination
from kbl.probability.estimation import estimate_tables
from kbl.probability.inference import (
    compute_expected_counts,
    compute_log_likelihoods,
    compute_posteriors,
    sample_unknown_cells,
)
from kbl.probability.tables import ConditionalTable
from kbl.support.diagnostics import KblWarning
from kbl.support.errors import LimitError

LAMP = """
attribute power, lit, coin: boolean
network lamp {
  variable power: true, false
    0.9, 0.1
  variable lit given power: true, false
    true -> 0.8, 0.2
    false -> 0, 1
  variable coin: true, false
    0.3, 0.7
}
"""


def make_random_tables(random, variable_count=7):
    """Return tables with some zeros, whose parents are in no particular order."""
    state_counts = random.integers(1, 4, variable_count)
    order = random.permutation(variable_count)
    tables = [None] * variable_count
    for rank, variable in enumerate(order):
        parents = random.permutation(order[:rank])[: random.integers(4)]
        entries = random.random(state_counts[[*parents, variable]])
        entries[(entries < 0.1) & (entries < entries.max(axis=-1, keepdims=True))] = 0
        tables[variable] = ConditionalTable(tuple(parents.tolist()), entries / entries.sum(axis=-1, keepdims=True))
    return tables


def make_random_codes(random, tables, row_count):
    codes = np.array([random.integers(table.state_count, size=row_count) for table in tables])
    return np.where(random.random(codes.shape) < random.choice([0, 0.5, 1], (len(tables), 1)), -1, codes)


def enumerate_joint(tables, evidence):
    """Return the probability of each assignment, which is 0 unless it agrees with `evidence`."""
    states = np.indices([table.state_count for table in tables])
    joint = np.prod([table.entries[*states[[*table.parents, index]]] for index, table in enumerate(tables)], axis=0)
    return joint * np.all([(code < 0) | (states[index] == code) for index, code in enumerate(evidence)], axis=0)


def marginalise(joint, variables):
    return np.einsum(joint, range(joint.ndim), variables)


@pytest.mark.parametrize("seed", range(30))
def test_inference_matches_enumeration(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(elimination, "_MAX_BATCH_SIZE", 100)
        monkeypatch.setattr(elimination, "_MAX_LOGADDEXP_SIZE", 0)
    random = np.random.default_rng(seed)
    tables = make_random_tables(random)
    codes = make_random_codes(random, tables, row_count=12)
    weights = random.random(12)
    joints = [enumerate_joint(tables, evidence) for evidence in codes.T]
    conditionals = [joint / (joint.sum() or 1) for joint in joints]

    np.testing.assert_allclose(np.exp(compute_log_likelihoods(tables, codes)), [joint.sum() for joint in joints])
    counts, _ = compute_expected_counts(tables, codes, weights)
    for index, table in enumerate(tables):
        expected = [marginalise(conditional, [index]) for conditional in conditionals]
        np.testing.assert_allclose(compute_posteriors(tables, codes, index), expected)
        np.testing.assert_allclose(compute_posteriors(tables, codes[:, :1], index), expected[:1])
        weighted_joint = np.tensordot(weights, conditionals, 1)
        np.testing.assert_allclose(counts[index], marginalise(weighted_joint, [*table.parents, index]))


def test_unknown_cells_are_drawn_from_their_joint_posterior():
    tables = kbl.load("lawn").result("lawn").tables
    evidence = [-1, -1, -1, 0]
    samples = sample_unknown_cells(tables, np.tile(evidence, (20_000, 1)).T, np.random.default_rng(0))
    frequencies = np.zeros((2,) * 4)
    np.add.at(frequencies, tuple(samples), 1 / 20_000)
    joint = enumerate_joint(tables, evidence)
    np.testing.assert_allclose(frequencies, joint / joint.sum(), atol=0.01)


def test_em_reaches_the_closed_form_estimate_for_monotone_missing_cells():
    """Where only the child is always known, the likelihood factorises as P(child) P(parent | child)."""
    rows = [(0, 0)] * 30 + [(1, 0)] * 10 + [(0, 1)] * 10 + [(1, 1)] * 50 + [(-1, 0)] * 100
    parent, child = estimate_tables(np.array(rows).T, [2, 2], [(), (0,)], smoothing=0)
    expected = np.array([[0.7 * 3 / 4, 0.3 / 6], [0.7 / 4, 0.3 * 5 / 6]])
    np.testing.assert_allclose(parent.entries[:, None] * child.entries, expected, atol=0.002)


def test_lawn_has_the_textbook_posteriors():
    kb = kbl.load("lawn")
    assert kb.infer("wet")["true"] == pytest.approx(0.6471, abs=5e-5)
    assert kb.infer("sprinkler", "wet=true")["true"] == pytest.approx(0.4298, abs=5e-5)
    assert kb.infer("rain", {"wet": True, "cloudy": None})["true"] == pytest.approx(0.7079, abs=5e-5)


def test_public_queries_match_to_their_printed_precision(data):
    with (data / "networks/queries.csv").open() as file:
        queries = list(csv.DictReader(file))
    networks = {name: kbl.load(data / f"networks/{name}.bif.gz") for name in {query["data"] for query in queries}}
    assert len(queries) == 100
    for query in queries:
        evidence = dict(pair.split("=", 1) for pair in query["evidence"].split())
        actual = list(networks[query["data"]].infer(query["target"], evidence).values())
        assert [float(f"{probability:.9g}") for probability in actual] == list(map(float, query["posterior"].split()))


@pytest.mark.parametrize("variable", ["coin", "lit"])
def test_impossible_evidence_is_refused_even_if_it_is_unrelated(variable):
    with pytest.raises(kbl.KblError, match="lit = true, power = false is impossible"):
        kbl.loads(LAMP).infer(variable, "lit=true,power=false")


def test_isolated_variable_keeps_its_prior():
    posterior = kbl.loads(LAMP).infer("coin", "lit=true")
    assert dict(posterior) == pytest.approx({"true": 0.3, "false": 0.7})
    assert "lit = true  changes nothing" in str(posterior)


def test_evidence_on_2000_variables_does_not_underflow():
    """The first half favours one state by 9**1000, and the second half undoes all of that but one factor of 9."""
    sensor = ConditionalTable((0,), np.array([[0.9, 0.1], [0.1, 0.9]]))
    tables = [ConditionalTable((), np.array([0.5, 0.5])), *[sensor] * 2001]
    codes = np.array([[-1, *[0] * 1001, *[1] * 1000]]).T
    np.testing.assert_allclose(compute_posteriors(tables, codes, 0), [[0.9, 0.1]])


def test_unknown_evidence_value_lists_the_states():
    with pytest.raises(kbl.KblError, match="'hail' is not a state of rain; choose from true, false"):
        kbl.load("lawn").infer("wet", "rain=hail")


def test_oversized_factor_is_refused_before_memory_is_spent():
    pairs = list(combinations(range(40), 2))
    tables = [ConditionalTable((), np.full(2, 0.5))] * 40 + [
        ConditionalTable(pair, np.ones((2, 2, 2))) for pair in pairs
    ]
    codes = np.array([[-1] * 40 + [0] * len(pairs)]).T
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=f"factor of {2**40:,} entries, and the limit is 20,000,000"):
            compute_posteriors(tables, codes, 0)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    unobserved = np.full_like(codes, -1)
    assert compute_posteriors(tables, unobserved, 0).tolist() == [[0.5, 0.5]]  # the children are then irrelevant


def test_influence_is_the_change_from_withdrawing_each_observation():
    kb = kbl.load("lawn")
    posterior = kb.infer("rain", "wet=true,sprinkler=true")
    assert [influence.variable for influence in posterior.influences] == ["sprinkler", "wet"]
    without_sprinkler = kb.infer("rain", "wet=true")
    assert posterior.influences[0].posterior_without == pytest.approx(dict(without_sprinkler))
    assert posterior.influences[0].shift == pytest.approx(without_sprinkler["true"] - posterior["true"])


def test_each_row_of_a_table_gets_the_answer_that_it_gets_alone():
    kb = kbl.loads(LAMP)
    rows = pd.DataFrame({"lit": ["true", None, "false", "true"], "power": ["false", "true", None, "true"]})
    with pytest.warns(KblWarning, match="no posterior for 1 row with impossible evidence; the first is row 1"):
        assert kb.infer("coin", on=rows)[0] is None
    table = kb.infer("power", on=rows)  # its own column is not evidence
    assert [table[row]["true"] for row in range(4)] == pytest.approx([1, 0.9, 0.18 / 0.28, 1])
