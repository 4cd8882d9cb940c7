"""Answers from similar cases, against the printed distance computed by brute force."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import kbl
from kbl.estimators import AnalogyClassifier


def make_table(row_count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "signal": random.normal(size=row_count).round(3),
            "noise": (1000 * random.normal(size=row_count)).round(),
            "partial": np.where(random.random(row_count) < 0.3, np.nan, random.normal(size=row_count).round(3)),
            "colour": random.choice(["red", "green", "blue"], row_count),
        }
    )
    return frame.assign(label=np.where(frame.signal + (frame.colour == "red") > 0.3, "high", "low"))


def predict_from_text(text, train, query):
    """Return the share of `high` in the vote, by the method in the manual."""
    distances = np.zeros(len(train))
    is_high = (train.label == "high").to_numpy()
    for name, terms in re.findall(r"distance (\w+): (.*)", text):
        for measure, weight in (term.split() for term in terms.split(", ")):
            cells = train[name]
            if measure == "gap":
                parts = abs(cells.fillna(cells.mean()) - (cells.mean() if np.isnan(query[name]) else query[name]))
            elif measure == "profile":
                shares = {
                    value: (is_high[cells == value].sum() + is_high.mean()) / ((cells == value).sum() + 1)
                    for value in set(cells)
                }
                parts = 2 * abs(cells.map(shares) - shares[query[name]])
            else:
                parts = cells != query[name] if name == "colour" else cells.isna() != np.isnan(query[name])
            distances += float(weight) * parts.to_numpy(float)
    nearest = np.argsort(distances)[:20]
    return np.average(is_high[nearest], weights=np.exp(-distances[nearest]))


@pytest.mark.parametrize("mode", ["plain", "compiled"])
def test_probabilities_follow_from_the_printed_model(mode, monkeypatch):
    monkeypatch.setenv("KBL_KERNELS", mode)
    train, test = make_table(1500 if mode == "compiled" else 120, seed=0), make_table(15, seed=1)
    model = AnalogyClassifier().fit(train.iloc[:, :-1], train.label)
    expected = [predict_from_text(repr(model.model_), train, query) for _, query in test.iterrows()]
    assert model.predict_proba(test.iloc[:, :-1])[:, 0] == pytest.approx(expected, abs=1e-3)


def test_distances_of_symbols_are_the_same_without_their_cache(monkeypatch):
    train, test = make_table(120, seed=0), make_table(15, seed=1)
    model = AnalogyClassifier().fit(train.iloc[:, :-1], train.label)
    expected = model.predict_proba(test.iloc[:, :-1])
    monkeypatch.setattr("kbl.learners.analogy.neighbours._MAX_CACHED_ENTRIES", 0)
    assert np.array_equal(model.predict_proba(test.iloc[:, :-1]), expected)


def test_learned_distance_ignores_a_noisy_attribute_of_large_scale():
    train, test = make_table(300, seed=2), make_table(300, seed=3)
    assert AnalogyClassifier().fit(train.iloc[:, :-1], train.label).score(test.iloc[:, :-1], test.label) > 0.95


def test_noisy_attribute_with_many_rare_values_does_little_harm():
    train, test = (
        make_table(300, seed)
        .assign(town=np.random.default_rng(seed).integers(150, size=300))
        .astype({"town": "category"})
        for seed in (7, 8)
    )
    model = AnalogyClassifier().fit(train.drop(columns="label"), train.label)
    assert model.score(test.drop(columns="label"), test.label) > 0.92


def test_order_of_rows_and_columns_and_other_queries_change_nothing():
    train, test = make_table(80, seed=4).assign(constant=7), make_table(20, seed=5).assign(constant=8)
    features = ["signal", "noise", "partial", "colour", "constant"]
    expected = AnalogyClassifier().fit(train[features], train.label).predict_proba(test[features])
    shuffled = train.sample(frac=1, random_state=0)
    model = AnalogyClassifier().fit(shuffled[features[::-1]], shuffled.label)
    with_outlier = pd.concat([test, test[:1].assign(signal=1e300)])[features[::-1]]
    assert np.array_equal(model.predict_proba(with_outlier)[:-1], expected)
    assert np.isfinite(model.predict_proba(with_outlier)).all() and "constant" not in repr(model.model_)


@pytest.mark.parametrize("rows", ["1, ash\n3, oak", "3, oak\n1, ash"])
def test_tie_goes_to_the_first_class_in_alphabetical_order_and_shows_both_cases(rows):
    workbench = kbl.loads(f"attribute x: number\nexamples {{\nx, tree\n{rows}\n}}\n")
    explanation = workbench.explain("analogy:neighbours=1", case="x=2")
    assert explanation.label == "ash"
    assert re.findall(r"tree = (\w+) .* 50.0%", explanation.statement) == ["ash", "oak"]


@pytest.mark.parametrize(
    ("domain", "rows", "query"),
    [
        ("{a < b < c < d < e}", "a, far\nd, near", "e"),
        ("{pet: {cat, dog}, tree: {oak, ash}}", "oak, far\ncat, near", "dog"),
    ],
)
def test_orders_and_hierarchies_place_a_value_that_no_case_has(domain, rows, query):
    workbench = kbl.loads(f"attribute x: {domain}\nexamples {{\nx, y\n{rows}\n}}\n")
    assert list(workbench.predict("analogy", case=f"x={query}").classes) == ["near"]


@pytest.mark.parametrize(("lesson", "field"), [("loans", "confidence"), ("repairs", "values")])
def test_saving_says_that_the_file_holds_the_cases_and_keeps_every_answer(tmp_path, lesson, field):
    workbench = kbl.load(lesson)
    model = workbench.learn("analogy")
    with pytest.warns(kbl.KblWarning, match="holds .* training cases"):
        workbench.save(tmp_path / "model.kbl", [model])
    workbench.export("json", model, output=tmp_path / "model.json")
    expected = getattr(workbench.predict(model), field)
    for name in ("model.kbl", "model.json"):
        loaded = kbl.load(lesson, tmp_path / name)
        assert loaded.result("analogy").format_block() == model.format_block()
        assert list(getattr(loaded.predict("analogy"), field)) == list(expected)


def test_numeric_target_is_compared_and_explained():
    frame = make_table(200, seed=6).drop(columns="label")
    workbench = kbl.load(frame.assign(y=np.sin(2 * frame.signal)))
    assert workbench.compare("analogy", folds=3)["analogy"].r2 > 0.9
    assert "is at distance 0.00" in str(workbench.explain("analogy", 1))


def test_recall_offers_the_nearest_case_and_does_not_store_it(tmp_path):
    workbench, memory = kbl.load("repairs"), tmp_path / "costs.db"
    case = "make=volvo,part=bonnet"
    estimate = workbench.recall(case, memory, nearest=True)
    assert estimate.answer in (560, 590) and estimate.to_dict()["estimate"] and not estimate.remembered
    assert len(estimate.nearest.matches) == len(estimate.nearest.differences) == 1
    assert workbench.recall(case, memory).answer is None
    assert workbench.recall("make=ford,part=door", nearest=True).source == "examples"


def test_recall_searches_the_memory_too(tmp_path):
    workbench = kbl.loads("attribute km, cost: number\nexamples {\nkm, cost\n1, 5.5\n2, 7.5\n}\n")
    workbench.recall("km=50", tmp_path / "m.db", answer=103)
    assert workbench.recall("km=45", tmp_path / "m.db", nearest=True).answer == 103


@parametrize_with_checks([AnalogyClassifier()])
def test_estimator_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)
