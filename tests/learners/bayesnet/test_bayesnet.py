"""The learner `bayesnet`, and the comparison of networks."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.support.diagnostics import KblWarning

LAWN_EDGES = {("cloudy", "sprinkler"), ("cloudy", "rain"), ("sprinkler", "wet"), ("rain", "wet")}


def sample_lawn(row_count=2000, seed=0):
    random = np.random.default_rng(seed)

    def draw(probabilities):
        return random.random(row_count) < probabilities

    cloudy = draw(0.5)
    sprinkler, rain = draw(np.where(cloudy, 0.1, 0.5)), draw(np.where(cloudy, 0.8, 0.2))
    wet = draw(1 - 0.1 ** (1 * sprinkler + rain))
    return pd.DataFrame({"cloudy": cloudy, "sprinkler": sprinkler, "coin": draw(0.3), "rain": rain, "wet": wet})


def load_with_network(rows, body, declarations=""):
    kb = kbl.load(rows)
    kb.tell(f"{declarations}\nnetwork given {{\n{body}\n}}\n")
    return kb


def test_learns_the_lawn_and_says_which_edges_it_cannot_orient():
    network = kbl.load(sample_lawn()).learn("bayesnet")
    assert set(map(tuple, network.to_dict()["edges"])) == LAWN_EDGES
    assert set(network.reversible_edges) == {("cloudy", "sprinkler"), ("cloudy", "rain")}
    assert "#   cloudy -- rain" in str(network)


def test_isolated_variable_survives_saving_and_export(tmp_path):
    rows = sample_lawn()
    kb = kbl.load(rows)
    kb.learn("bayesnet")
    kb.save(tmp_path / "n.kbl", "bayesnet")
    kb.export("bif", output=tmp_path / "n.bif")
    for copy in kbl.load(tmp_path / "n.kbl"), kbl.load(tmp_path / "n.bif"):
        assert copy.infer("coin", "wet=true")["true"] == pytest.approx(rows["coin"].mean(), abs=0.001)
        assert dict(copy.infer("rain", "wet=true")) == pytest.approx(dict(kb.infer("rain", "wet=true")), rel=1e-12)


def test_two_correlated_columns_give_one_arc_under_every_hash_seed(tmp_path):
    sample_lawn()[["rain", "wet"]].to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "kbl", "learn", tmp_path / "t.csv", "--with", "bayesnet"]
    (text,) = {subprocess.check_output(command, text=True, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}
    assert "variable wet given rain" in text
    assert "rain -- wet" in text
    assert "cause" not in text


def test_last_column_is_like_any_other(cli):
    rows = sample_lawn().assign(count=np.arange(2000) * 7 % 23)
    rows.loc[:99, "count"] = None
    rows.to_csv("t.csv", index=False)
    result = cli("learn", "t.csv", "--with", "bayesnet")
    assert "target" not in result.output
    assert "from 2,000 examples" in result.stdout
    assert "variable count: <=" in result.stdout
    assert len(kbl.loads(result.stdout).infer("count")) == 5


def test_declared_state_without_examples_keeps_a_smoothed_probability():
    kb = kbl.loads("attribute sky: {sun, rain, hail}\nexamples {\nsky\nsun\nsun\nsun\nrain\nsun\nsun\nrain\n}")
    assert dict(kb.infer("sky", result="bayesnet")) == {
        "sun": pytest.approx(0.6),
        "rain": pytest.approx(0.3),
        "hail": pytest.approx(0.1),
    }


def test_sparse_noise_gets_no_edge():
    rows = pd.DataFrame(np.random.default_rng(0).choice(list("ABCDEFGHIJ"), (100, 10))).add_prefix("c")
    assert kbl.load(rows).learn("bayesnet").edges == []


def test_given_graph_gets_counted_tables_and_keeps_written_ones():
    rows = sample_lawn()
    kb = load_with_network(rows, "variable wet given coin, rain\nvariable coin: true, false\n0.123456, 0.876544")
    network = kb.learn("bayesnet:smoothing=0")
    assert (network.edges, network.reversible_edges) == ([("coin", "wet"), ("rain", "wet")], [])
    assert list(network.indices) == ["wet", "coin", "rain"]
    assert kb.infer("coin")["true"] == pytest.approx(0.123456, rel=1e-12)
    expected = rows.query("coin and not rain")["wet"].mean()
    assert kb.infer("wet", "coin=true,rain=false")["true"] == pytest.approx(expected, abs=1e-4)


def test_infer_fills_in_a_given_graph_without_storing_it():
    rows = sample_lawn()
    kb = load_with_network(rows, "variable wet given rain")
    assert kb.infer("wet", "rain=true")["true"] == pytest.approx(rows.query("rain")["wet"].mean(), abs=0.002)
    assert not kb.result("given").is_complete


def test_constraints_direct_and_exclude_edges():
    network = load_with_network(sample_lawn(), "require rain -> cloudy\nrequire coin -> wet").learn("bayesnet")
    assert set(network.edges) == LAWN_EDGES - {("cloudy", "rain")} | {("rain", "cloudy"), ("coin", "wet")}
    assert network.reversible_edges == []
    network = load_with_network(sample_lawn(), "forbid * -> wet\nforbid cloudy -> *").learn("bayesnet")
    assert network.edges
    assert not [(parent, child) for parent, child in network.edges if child == "wet" or parent == "cloudy"]


def test_learns_although_no_row_is_complete():
    rows = sample_lawn(4000)
    rows = rows.astype(object).mask(np.arange(4000)[:, None] % 5 == np.arange(5))
    kb = kbl.load(rows)
    assert set(kb.learn("bayesnet").edges) == LAWN_EDGES
    assert kb.infer("rain", "wet=true")["true"] == pytest.approx(0.7079, abs=0.03)


def test_hidden_variable_is_learned_by_em():
    random = np.random.default_rng(0)
    rows = pd.DataFrame((random.random((3000, 1)) < 0.3) ^ (random.random((3000, 4)) < 0.1), columns=list("abcd"))
    kb = load_with_network(rows, "\n".join(f"variable {name} given h" for name in rows), "attribute h: {p, q}")
    with pytest.warns(KblWarning, match="hidden variable"):
        kb.learn("bayesnet")
    assert sorted(kb.infer("h").values()) == pytest.approx([0.3, 0.7], abs=0.03)


def test_numbers_are_discretised_and_given_intervals_are_kept():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=900), "dose": random.choice([0, 1, 5], 900, p=[0.9, 0.05, 0.05])})
    rows["y"] = rows["x"] + random.normal(size=900) / 3
    kb = kbl.load(rows)
    assert kb.learn("bayesnet:bins=3").edges == [("x", "y")]
    assert list(kb.infer("x").values()) == pytest.approx([1 / 3] * 3, abs=0.01)
    assert len(kb.infer("dose")) == 3
    kb = load_with_network(rows, "variable x: <=1, >1")
    assert kb.infer("x")[">1"] == pytest.approx((rows["x"] > 1).mean(), abs=0.002)


def test_weights_count_as_repeated_rows():
    rows = sample_lawn()
    weighted = kbl.load(rows.value_counts().reset_index(), weights="count").learn("bayesnet")
    assert weighted.format_block() == kbl.load(rows).learn("bayesnet").format_block()


def test_saved_network_is_stale_only_if_the_rows_change(tmp_path):
    rows = sample_lawn()
    kbl.load(rows).learn_all("bayesnet", save=tmp_path / "n.kbl")
    assert not kbl.load(tmp_path / "n.kbl", rows.iloc[::-1, ::-1]).knowledge.stale
    assert kbl.load(tmp_path / "n.kbl", rows.iloc[1:]).knowledge.stale == {"bayesnet"}


def test_compare_scores_held_out_log_likelihood():
    training, test = sample_lawn()[["rain", "wet"]], sample_lawn(300, seed=1)[["rain", "wet"]]
    comparison = kbl.load(training).compare("bayesnet:smoothing=0", "none=bayesnet:max_parents=0", on=test)
    expected = np.log(training.value_counts(normalize=True)).loc[pd.MultiIndex.from_frame(test)].mean()
    assert comparison["bayesnet"].log_likelihood == pytest.approx(expected, abs=1e-3)
    assert comparison["none"].gain == pytest.approx(0, abs=1e-3)


def test_compare_hides_the_test_rows():
    """On noise, a full graph fits its training rows better than independence does, and other rows worse."""
    rows = pd.DataFrame(np.random.default_rng(0).choice(list("pqrs"), (120, 3)), columns=list("abc"))
    kb = load_with_network(rows, "variable c given a, b\nvariable b given a")
    kb.learn("bayesnet", name="fitted")
    comparison = kb.compare("bayesnet", "fitted", folds=4)
    assert comparison["bayesnet"].gain < 0 < comparison["fitted"].gain


def test_compare_reports_examples_that_a_network_rules_out(cli):
    sample_lawn(50).assign(wet=True).to_csv("t.csv", index=False)
    answer = json.loads(cli("compare", "lawn", "t.csv", "--json").stdout)
    lawn = next(score for score in answer["results"] if score["name"] == "lawn")
    assert (answer["best"], lawn["log_likelihood"]) == ("bayesnet", None)
    assert lawn["impossible_examples"] == len(sample_lawn(50).query("not rain and not sprinkler"))


def test_public_network_is_recovered(data):
    truth = kbl.load(data / "networks/child.bif.gz").result("child")
    learned = kbl.load(data / "networks/child.parquet").learn("bayesnet")
    assert set(map(frozenset, learned.edges)) == set(map(frozenset, truth.edges))
    assert set(learned.edges) - set(learned.reversible_edges) == set(truth.edges) - set(truth.reversible_edges)
