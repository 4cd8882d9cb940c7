"""Conceptual clustering, against planted clusters, the textbook's utilities and scikit-learn."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import kbl
from kbl.learners.clustering.cobweb import Concept, build_hierarchy, compute_category_utility
from kbl.learners.clustering.concept_hierarchy import encode_vectors
from kbl.learners.clustering.profiles import compute_adjusted_rand_index
from kbl.model.traces import StepRecorder


def make_clusters(row_count=300, seed=0, unknown_share=0.0):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=row_count)
    colours = np.where(random.random(row_count) < 0.95, labels, random.integers(3, size=row_count))
    frame = pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue"])[colours],
            "width": (8 * labels + random.normal(size=row_count)).round(2),
            "noise": random.normal(size=row_count).round(2),
            "height": (5000 * (labels == 1) + 500 * random.normal(size=row_count)).round(2),
        }
    )
    return frame.mask(random.random(frame.shape) < unknown_share), labels


@pytest.mark.parametrize("unknown_share", [0, 0.1])
def test_planted_clusters_are_found_with_their_number(unknown_share):
    frame, labels = make_clusters(unknown_share=unknown_share)
    workbench = kbl.load(frame)
    rules = workbench.learn("clustering")
    assert rules.target.values == ("c1", "c2", "c3") and rules.size < 20
    assert adjusted_rand_score(labels, workbench.predict().classes) > 0.85
    assert "is unknown" not in rules.format_block() and "mean width" in str(rules)


@pytest.mark.parametrize("kind", ["normal", "uniform", "skewed", "correlated", "nominal", "blanks"])
def test_data_without_clusters_is_said_to_have_no_structure(kind):
    random = np.random.default_rng(1)
    normal = random.normal(size=(300, 3))
    cells = {
        "normal": normal,
        "uniform": random.random((300, 2)),
        "skewed": np.exp(normal),
        "correlated": normal + 2 * random.normal(size=(300, 1)),
        "nominal": random.choice(["a", "b", "c"], (300, 4)),
        "blanks": np.where(np.arange(300)[:, None] < [0, 150, 150], np.nan, normal),
    }[kind]
    rules = kbl.load(pd.DataFrame(cells).add_prefix("x")).learn("clustering")
    assert not rules.rules and "No structure" in str(rules)


@pytest.mark.parametrize("method", ["kmeans", "cobweb"])
def test_more_clusters_than_distinct_rows_gives_a_note(method):
    rules = kbl.load(pd.DataFrame({"x": ["a", "b", "c"] * 33})).learn(f"clustering:n_clusters=5,method={method}")
    assert len(rules.target.values) == 3 and "although n_clusters is 5" in str(rules)


def test_last_column_is_used_and_a_declared_target_is_not():
    frame, labels = make_clusters()
    assert "width" in kbl.load(frame[["noise", "width"]]).learn("clustering:n_clusters=3").format_block()
    rules = kbl.load(frame.assign(kind=labels), target="kind").learn("clustering:n_clusters=3")
    expected = adjusted_rand_score(labels, kbl.load(frame).predict(rules).classes)
    assert "kind" not in rules.format_block() and f"agreement with the clusters is {expected:.2f}" in str(rules)


def test_saved_clusters_assign_new_rows_in_kbl_and_in_sql(tmp_path):
    frame, new_rows = make_clusters()[0], make_clusters(50, seed=1)[0]
    frame.to_csv(tmp_path / "rows.csv", index=False)
    workbench = kbl.load(tmp_path / "rows.csv")
    workbench.save(tmp_path / "clusters.kbl", [workbench.learn("clustering:n_clusters=3")])
    expected = list(workbench.predict(on=new_rows).classes)
    loaded = kbl.load(tmp_path / "clusters.kbl")
    assert list(loaded.predict(on=new_rows).classes) == expected
    assert not kbl.load(tmp_path / "rows.csv", tmp_path / "clusters.kbl").knowledge.stale
    with sqlite3.connect(":memory:") as connection:
        new_rows.to_sql("examples", connection, index=False)
        assert list(pd.read_sql(loaded.export("sql"), connection).predicted) == expected
    connection.close()


def test_clusters_are_compared_and_explained():
    workbench = kbl.load(make_clusters()[0])
    comparison = workbench.compare("two=clustering:n_clusters=2", "three=clustering:n_clusters=3", folds=3)
    assert 0.2 < comparison["two"].explained < comparison["three"].explained < 1
    workbench.learn_all("two=clustering:n_clusters=2", "three=clustering:n_clusters=3")
    assert not workbench.diff("two", "three").equivalent
    assert workbench.explain("three", 1).label == next(workbench.query("predicted(three, e1, C)"))["C"]


def test_adjusted_rand_index_agrees_with_scikit_learn():
    first, second = np.random.default_rng(0).integers(4, size=(2, 50))
    assert compute_adjusted_rand_index(first, first % 2 + second // 3) == pytest.approx(
        adjusted_rand_score(first, first % 2 + second // 3)
    )


@pytest.mark.parametrize(("name", "expected"), [("humidity", 0.3163), ("play", 0.1118)])
def test_category_utility_of_the_textbook(name, expected):
    task = kbl.Task.from_knowledge(kbl.load("tennis").knowledge)
    vectors, codes = encode_vectors(task.examples, task.attributes), task.examples[name].data

    def make_concept(rows):
        concept = Concept(np.zeros(vectors.shape[1]))
        concept.add_counts(rows.sum(axis=0), len(rows))
        return concept

    scores = [make_concept(vectors[codes == code]).score for code in (0, 1)]
    assert compute_category_utility(scores, make_concept(vectors)) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("max_depth", [1, 3, 50])
def test_every_concept_counts_exactly_the_examples_below_it(max_depth):
    vectors = np.eye(3)[np.random.default_rng(0).integers(3, size=(150, 4))].reshape(150, -1)
    recorder = StepRecorder(150, "example")
    root = build_hierarchy(vectors, np.ones(150), list(map(str, range(150))), max_depth, recorder)
    assert sorted(root.iter_rows()) == list(range(150))
    pending = [root]
    while pending:
        concept = pending.pop()
        assert np.array_equal(concept.counts, vectors[list(concept.iter_rows())].sum(axis=0))
        pending += concept.children
    last_step = recorder.steps[-1].data
    assert last_step["utilities"][last_step["operator"]] == max(last_step["utilities"].values())


def test_cobweb_finds_the_kinds_of_animals_and_draws_them(tmp_path):
    workbench = kbl.load("animals")
    rules = workbench.learn("clustering:method=cobweb,n_clusters=3", trace=True)
    assert adjusted_rand_score(workbench.knowledge.labels.data, workbench.predict().classes) == 1
    assert "category utility" in str(rules.trace)
    workbench.draw(tmp_path / "animals.dot")
    assert "cover = feathers in 100%" in (tmp_path / "animals.dot").read_text()


def test_hierarchy_of_values_is_saved_as_a_domain_that_aq_climbs(tmp_path):
    random = np.random.default_rng(0)
    makes = random.integers(8, size=400)
    frame = pd.DataFrame(
        {"make": [f"m{make}" for make in makes], "price": (10 * (makes % 2) + random.normal(size=400)).round(2)}
    )
    frame.assign(stolen=np.where(makes % 2, "often", "rarely")).to_csv(tmp_path / "cars.csv", index=False)
    workbench = kbl.load(tmp_path / "cars.csv", target="stolen")
    workbench.save(tmp_path / "makes.kbl", [workbench.learn("clustering:values_of=make,n_clusters=2")])
    loaded = kbl.load(tmp_path / "cars.csv", tmp_path / "makes.kbl", target="stolen", ignore=["price"])
    assert set(loaded.knowledge.attributes["make"].groups.values()) == {
        frozenset(f"m{make}" for make in range(start, 8, 2)) for start in (0, 1)
    }
    assert "[make = make_" in loaded.learn("aq").format_block()
