"""The preprocessing options of inductive learners: worked examples, and the invariants of the restored rules."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.learners.base import Task
from kbl.learners.inductive import Inductive
from kbl.learners.kernels.impurity import compute_information_gain
from kbl.learners.preprocessing import duplicates, missing_values
from kbl.learners.preprocessing.discretisation import find_cut_points
from kbl.learners.preprocessing.feature_selection import find_reduct
from kbl.model.rules import Rule, RuleSet
from kbl.model.selectors import among
from kbl.support.errors import NotApplicable

LEARNERS = ["aq", "ae", "hcv", "gs", "cls", "id3", "c45", "cart"]
TEMPERATURE = [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71]
HUMIDITY = [85, 90, 78, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 80]


def load_table(header, rows, declarations=""):
    lines = "\n".join(",".join(map(str, row)) for row in rows)
    return kbl.loads(f"{declarations}\nexamples {{\n{header}\n{lines}\n}}")


def load_golf():
    rows = zip("ssorrrossrsoor", TEMPERATURE, HUMIDITY, "wswwwsswwwssws", "nnyyynynyyyyyn")
    return load_table("outlook,temperature,humidity,wind,play", rows)


def find_cuts(workbench, name, method, bin_count=3):
    kb = workbench.knowledge
    return find_cut_points(Task.from_knowledge(kb), kb.attributes[name], method, bin_count)


def count_values_below(values, thresholds):
    return [sum(value <= threshold for value in values) for threshold in thresholds]


@pytest.mark.parametrize(("method", "expected"), [("width", [71, 78]), ("frequency", [70.5, 77.5]), ("mdl", [])])
def test_golf_temperature_cut_points_match_the_worked_example(method, expected):
    assert count_values_below(TEMPERATURE, find_cuts(load_golf(), "temperature", method)) == count_values_below(
        TEMPERATURE, expected
    )


def test_mdl_gives_the_published_cuts_of_iris(data):
    workbench = kbl.load(data / "tables" / "iris.parquet")
    published_cuts = [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]
    for attribute, expected in zip(workbench.knowledge.feature_attributes, published_cuts, strict=True):
        values = workbench.knowledge.get_column(attribute).data
        assert count_values_below(values, find_cuts(workbench, attribute.name, "mdl")) == count_values_below(
            values, expected
        )


def test_equal_frequency_binning_keeps_ties_in_one_bin():
    workbench = load_table("x,class", zip([1.5] * 8 + [2.5, 9.5], "pq" * 5))
    assert count_values_below([1.5, 2.5, 9.5], find_cuts(workbench, "x", "frequency", 4)) == [1]


def test_entropy_cuts_give_id3_the_textbook_tree_on_load_golf():
    rules = load_golf().learn("id3")
    assert {attribute.name for attribute in rules.tested_attributes} == {"outlook", "humidity", "wind"}
    assert all(rule.confidence == 1 for rule in rules.rules)


@pytest.mark.parametrize("learner", ["cls", "id3", "gs"])
@given(
    st.dictionaries(
        st.tuples(*[st.sampled_from([-6.5e3, -2e-07, 3e-08, 0.5, 400])] * 2), st.sampled_from("pqr"), min_size=2
    )
)
def test_entropy_discretisation_keeps_a_small_table_consistent(learner, rows):
    workbench = load_table("x,y,class", [(*cells, label) for cells, label in rows.items()])
    assert list(workbench.knowledge.predict(workbench.learn(learner)).classes) == list(rows.values())


def test_non_adjacent_bins_are_restored_as_separate_rules():
    @dataclass(frozen=True)
    class OuterBinsLearner(Inductive):
        def induce(self, task):
            (attribute,) = task.attributes
            return RuleSet(task.target, (Rule((among(attribute, attribute.values[::2], unknown=True),), "p"),), "q")

    rules = OuterBinsLearner(discretise="width").run(load_table("x,class", [(0, "p"), (10, "q"), (20, "p")]).knowledge)
    assert list(map(str, rules.rules)) == ["[x <= 5 or unknown] -> p (p: 1)", "[x > 15] -> p (p: 1)"]


def test_information_gain_matches_the_textbook_values():
    task = Task.from_knowledge(kbl.load("tennis").knowledge)
    gains = [
        compute_information_gain(task.examples[attribute.name], task.labels.data, np.ones(14))
        for attribute in task.attributes
    ]
    assert gains == pytest.approx([0.2467, 0.0292, 0.1518, 0.0481], abs=1e-4)


@pytest.mark.parametrize(("select", "expected_names"), [("gain", {"outlook", "humidity"}), (1, {"outlook"})])
def test_selection_by_gain_keeps_the_best_attributes(select, expected_names):
    assert {
        attribute.name for attribute in kbl.load("tennis").learn("id3", select=select).tested_attributes
    } == expected_names


@pytest.mark.parametrize(
    ("lesson", "reducts"),
    [
        ("tennis", [{0, 1, 3}, {0, 2, 3}]),
        ("lenses", [{0, 1, 2, 3}]),
        ("people", [{1, 2}]),
        ("pneumonia", [{0, 2}, {0, 4}, {2, 3}, {3, 4}]),
    ],
)
def test_reduct_matches_the_worked_examples(lesson, reducts):
    assert set(find_reduct(Task.from_knowledge(kbl.load(lesson).knowledge))) in reducts


@given(st.lists(st.tuples(*[st.sampled_from("xy")] * 6), min_size=2, max_size=25))
def test_reduct_has_the_minimum_size_found_by_brute_force(rows):
    def count_discerned_pairs(subset):
        return sum(
            first[-1] != second[-1] and any(first[index] != second[index] for index in subset)
            for first, second in combinations(rows, 2)
        )

    reduct = find_reduct(Task.from_knowledge(load_table("a,b,c,d,e,class", rows).knowledge))
    all_indices = range(5)
    subsets = [*combinations(all_indices, size) for size in range(len(all_indices) + 1)]
    sufficient = [subset for subset in subsets if count_discerned_pairs(subset) == count_discerned_pairs(all_indices)]
    assert tuple(sorted(reduct)) in sufficient
    assert len(reduct) == len(sufficient[0])


@pytest.mark.parametrize(
    ("learner", "unknown"),
    [*((learner, "probable") for learner in LEARNERS), ("aq", "fractional"), ("hcv", "fractional")],
)
def test_unknown_is_predicted_as_the_imputed_value(learner, unknown):
    rows = [("u", 1.5, "p")] * 5 + [("v", 1.5, "q")] * 6 + [("v", 7.5, "r")] * 4 + [("?", "?", "q")]
    rules = load_table("a,x,class", rows).learn(learner, unknown=unknown)
    cases = load_table("a,x,class", [("?", "?", "p"), ("?", 7.5, "p"), ("u", "?", "p")]).knowledge
    assert list(cases.predict(rules).classes) == ["q", "r", "p"]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("domain", ["{1, 2}", "{1 < 2}", "{g: {1, 2}}", "{1, 2, ...}", "number"])
@pytest.mark.parametrize(
    ("missing_mark", "unknown"), [("?", "value"), ("n/a", None), ("n/a", "probable"), ("n/a", "fractional")]
)
def test_missing_value_can_predict_a_separate_class(learner, domain, missing_mark, unknown):
    workbench = load_table("a,class", [(1, "p"), (2, "q"), (missing_mark, "r")] * 6, f"attribute a: {domain}")
    rules = workbench.learn(learner, unknown=unknown)
    assert "".join(workbench.knowledge.predict(rules).classes) == "pqr" * 6


def test_fractional_weights_follow_the_class_conditional_distribution():
    task = Task.from_knowledge(load_table("a,class", ["up", "up", "up", "vp", "vq", "?p", "?q"]).knowledge)
    examples = missing_values.expand_unknowns(task).task.examples
    copies = list(zip(examples.row_names, examples["a"].format_cells(), examples.weights))
    assert copies[5:] == [("e6", "u", 0.75), ("e6", "v", 0.25), ("e7", "v", 1)]


def test_example_with_too_many_completions_is_sampled_and_keeps_its_weight():
    names = ",".join(f"a{index}" for index in range(40))
    workbench = load_table(
        f"{names},class", ["x" + "*" * 39 + "p", "y" + "*" * 39 + "q"], f"attribute {names}: {{x, y}}"
    )
    result = missing_values.expand_wildcards(Task.from_knowledge(workbench.knowledge))
    assert "sampled" in result.notes[0]
    assert np.bincount(result.task.labels.data, result.task.examples.weights) == pytest.approx([1, 1])


def test_merged_duplicates_keep_their_total_weight():
    task = Task.from_knowledge(load_table("a,class", ["up", "vq", "up", "uq"]).knowledge)
    examples = duplicates.merge_duplicates(task).task.examples
    assert examples.row_names == ["e1", "e2", "e4"]
    assert list(examples.weights) == [2, 1, 1]


@pytest.mark.parametrize(("strategy", "expected_labels"), [("majority", "qqqppp"), ("ignore", "p")])
def test_contradictions_are_relabelled_or_dropped(strategy, expected_labels):
    task = Task.from_knowledge(load_table("a,class", ["up", "uq", "uq", "vq", "vp", "wp"]).knowledge)
    assert "".join(duplicates.resolve_contradictions(task, strategy).task.labels.format_cells()) == expected_labels


@pytest.mark.parametrize("learner", LEARNERS)
def test_balancing_finds_a_rare_class_and_reports_original_counts(learner):
    workbench = load_table("a,class", [("u", "usual")] * 180 + [("v", "usual")] * 14 + [("v", "rare")] * 6)
    rules = workbench.learn(learner, balanced=True)
    rare_rule = next(rule for rule in [*rules.rules, rules.default_rule] if rule.label == "rare")
    assert rare_rule.counts == {"usual": 14, "rare": 6}


ROW_STRATEGY = st.tuples(
    st.sampled_from(["a", "b", "c", "?", "*", "n/a"]),
    st.sampled_from(["low", "mid", "high", "?", "*", "n/a"]),
    st.sampled_from(["-2.5", "0", "1", "3", "40", "?", "*", "n/a"]),
    st.sampled_from(["true", "false", "?", "n/a"]),
    st.sampled_from("pqr"),
)
OPTIONS_STRATEGY = st.fixed_dictionaries(
    {},
    optional={
        "balanced": st.booleans(),
        "discretise": st.sampled_from(["width", "frequency", "mdl", "entropy"]),
        "select": st.sampled_from(["gain", "minimal", 2]),
        "unknown": st.sampled_from(["value", "probable", "fractional"]),
        "merge": st.booleans(),
        "contradictions": st.just("majority"),
    },
)


@pytest.mark.parametrize("learner", LEARNERS)
@given(rows=st.lists(ROW_STRATEGY, min_size=1, max_size=20), options=OPTIONS_STRATEGY)
def test_restored_rules_round_trip_with_correct_counts_for_any_options(learner, rows, options):
    declarations = "attribute n: {a, b, c}\nattribute o: {low < mid < high}\nattribute x: number\nattribute b: boolean"
    workbench = load_table("n,o,x,b,class", rows, declarations)
    kb = workbench.knowledge
    rules = workbench.learn(learner, **options)
    assert set(rules.tested_attributes) <= set(kb.feature_attributes)
    workbench.tell(rules.format_block().replace(f"rules {learner} ", "rules reloaded ", 1))
    reloaded = workbench.knowledge.get_result("reloaded")
    assert list(reloaded.find_deciding_rules(kb.table)) == list(rules.find_deciding_rules(kb.table))
    assert reloaded.recount(kb.table) == reloaded
    if rules.tree:
        graph = rules.tree.graph
        assert sum(graph.nodes[0]["counts"].values()) == len(rows)
        assert all(selector.attribute in kb.feature_attributes for _, _, selector in graph.edges(data="selector"))


def test_default_options_leave_the_task_unchanged():
    task = Task.from_knowledge(load_golf().knowledge)
    assert Inductive().prepare(task).task is task


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("header", "rows", "reason"),
    [("a,class", ["up"], "one example"), ("a,class", ["up", "vp"], "one class"), ("class", "ppq", "no attribute")],
)
def test_degenerate_task_gives_only_a_default_and_a_note(learner, header, rows, reason):
    rules = load_table(header, rows).learn(learner)
    assert (rules.rules, rules.default, sum(rules.default_counts.values())) == ((), "p", len(rows))
    assert reason in " ".join(rules.notes)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("domain", "classes"), [("integer", ("2", "10")), ("boolean", ("true", "false"))])
def test_boolean_and_low_cardinality_integer_targets_are_classes(learner, domain, classes):
    workbench = load_table("a,class", [*zip("uv", classes)] * 5, f"attribute class: {domain}")
    rules = workbench.learn(learner)
    assert rules.target == workbench.knowledge.target
    assert tuple(workbench.knowledge.predict(rules).classes) == classes * 5


@pytest.mark.parametrize("make_target_value", [lambda index: index * 1.37, lambda index: f"name{index}"])
def test_non_categorical_target_is_rejected_with_suggestions(make_target_value):
    with pytest.raises(NotApplicable, match=r"likely: plan\)"):
        load_table(
            "size,plan,last", [(index * 0.7, "uv"[index % 2], make_target_value(index)) for index in range(40)]
        ).learn("aq")


@pytest.mark.parametrize("method", ["width", "frequency", "mdl", "entropy"])
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 4), st.sampled_from("pqr")), max_size=20)
)
def test_integer_weights_are_equivalent_to_repeated_rows(method, rows):
    def learn_rules(table_rows):
        declarations = "attribute x, y: number\nattribute class: {p, q, r}\nweights n"
        return load_table("x,y,n,class", table_rows, declarations).learn("id3", discretise=method)

    weighted_rows = [(0, 0, 1, "p"), *rows]
    repeated_rows = [(x, y, 1, label) for x, y, weight, label in weighted_rows for _ in range(weight)]
    assert learn_rules(weighted_rows) == learn_rules(repeated_rows)
