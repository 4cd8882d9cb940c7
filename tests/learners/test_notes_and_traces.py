"""What learners say about their results: hints, counts, traces and the extension graph."""

import re

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.learners.base import Task
from kbl.learners.extension_matrix.graph import build_extension_graph
from kbl.learners.preprocessing.pipeline import replace_columns
from kbl.learners.registry import LearnerSpec
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column
from kbl.support.errors import LimitError

UNINFORMATIVE_TABLE = "examples {\na,y\n" + "x,p\nx,q\nz,p\nz,q\n" * 5 + "}"
WEIGHTED_TABLE = "weights w\nexamples {\na,w,y\nx,2.5,p\nx,1,p\nz,4,q\nz,3,q\n}\n"


def make_alternating_frame():
    numbers = np.arange(60)
    return pd.DataFrame({"x": numbers * 1.5 + 0.25, "y": np.where(numbers % 2, "odd", "even")})


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("aq", ["balanced=true"]),
        ("aq", ["balanced=true", "simplicity=0.5", "construct=true"]),
        ("c45", ["prune=none"]),
        ("c45", ["prune=none", "min_leaf=1", "simplify=false"]),
        ("cart", ["alpha=0"]),
    ],
)
def test_a_hint_suggests_no_option_that_is_set(learner, options):
    rules = kbl.loads(UNINFORMATIVE_TABLE).learn(f"{learner}:{','.join(options)}")
    [hint] = (note for note in rules.notes if "try " in note)
    assert [option for option in options if option in hint] == []


def test_the_work_limit_is_an_option_and_its_hint_fits_the_task(monkeypatch):
    monkeypatch.setattr("kbl.learners.covering.budget.MAX_STEPS", 200)
    workbench = kbl.load(make_alternating_frame())
    with pytest.raises(LimitError, match="discretise=mdl"):
        workbench.learn("hcv")
    with pytest.raises(LimitError) as raised:
        workbench.learn("hcv:discretise=width")
    assert "discretise" not in str(raised.value)
    assert workbench.learn("hcv:work_limit=1000000000").count_training_examples() == (60, 60)


def test_gs_separates_distinct_numbers():
    rules = kbl.load(make_alternating_frame()).learn("gs")
    assert rules.count_training_examples() == (60, 60) and "contradict" not in str(rules)


@pytest.mark.parametrize("spec", ["gs:discretise=width", "aq:exact=true,discretise=width"])
def test_examples_in_one_interval_are_not_called_contradictory(spec):
    text = str(kbl.load(make_alternating_frame()).learn(spec))
    assert "60 examples cannot be told from another class with discretise=width" in text


def test_weights_are_not_reported_as_examples():
    workbench = kbl.loads(WEIGHTED_TABLE + "rules old for y {\nelse -> q\n}")
    text = str(workbench.learn("aq:repair=old"))
    assert "from 4 examples of total weight 10.5:" in text
    assert "missed 2 examples of total weight 3.5 and" in text


@pytest.mark.parametrize("spec", ["id3:window=4", "id3:validation=0.3"])
def test_the_leaves_of_a_trace_add_up_to_its_root(spec):
    trace = kbl.load("tennis").learn(spec, trace=True).trace

    def sum_counts(line):
        return sum(map(float, re.findall(r"(?:yes|no) ([\d.]+)", line)))

    root = next(line for line in trace if "; entropy" in line)
    leaves = [trace[index - 1] for index, line in enumerate(trace) if line.startswith("  leaf:")]
    assert not root.startswith("all examples")
    assert sum(map(sum_counts, leaves)) == sum_counts(root) < 14


@pytest.mark.parametrize(
    "spec",
    [
        "id3",
        "cart:discretise=width",
        "gs",
        "hcv:discretise=width",
        "aq:discretise=width",
        "aq:discretise=width,exact=true",
    ],
)
def test_a_trace_prints_intervals_as_tests(spec):
    frame = pd.DataFrame({"x": np.arange(12) + 0.5, "y": list("ppppqqqqpppp")})
    text = "\n".join(kbl.load(frame).learn(spec, trace=True).trace)
    assert "[4 < x <= 8]" in text
    assert ".." not in text and '"' not in text


@pytest.mark.parametrize("spec", ["ae", "hcv"])
def test_the_extension_graph_marks_what_a_learned_rule_excludes(spec):
    workbench = kbl.load("pneumonia")
    rules = workbench.learn(spec)
    graph = build_extension_graph(workbench.knowledge, rules=rules)
    [rule] = (rule for rule in rules.rules if str(rule).startswith(graph.graph["rule"]))
    chosen = [node for node, is_chosen in graph.nodes(data="chosen") if is_chosen]
    assert {name for name, _ in chosen} == {selector.attribute.name for selector in rule.selectors}


def make_temporal_task():
    """Return a task with a column of each temporal kind, whose class is whether `end - start` exceeds five hours."""
    random = np.random.default_rng(0)
    hours = random.integers(1, 11, 60)
    start = 1_709_532_000 + 3_600.0 * random.integers(0, 200, 60)
    columns = [
        Column(Attribute("start", Kind.TIMESTAMP), start),
        Column(Attribute("end", Kind.TIMESTAMP), start + 3_600 * hours),
        Column(Attribute("clock", Kind.TIME), 600.0 * random.integers(20, 140, 60)),
        Column(Attribute("wait", Kind.DURATION), 3_600.0 * random.integers(3, 90, 60)),
        Column(Attribute("delay", Kind.DURATION), 3_600.0 * random.integers(3, 90, 60)),
    ]
    frame = pd.DataFrame({column.attribute.name: random.random(60) for column in columns})
    frame = frame.assign(count=hours % 2, y=np.where(hours > 5, "long", "short"))
    return replace_columns(Task.from_knowledge(kbl.load(frame).knowledge, trace=True), columns)


@pytest.mark.parametrize("spec", ["aq:exact=true", "id3", "cart:prune=none", "hcv", "gs"])
def test_times_are_not_printed_as_seconds(spec):
    rules = LearnerSpec.parse(spec).learner.learn(make_temporal_task())
    text = "\n".join([*rules.notes, *rules.trace, *map(str, rules.rules)])
    assert "2024-03" in text and not re.search(r"\d{5}", text)


def test_the_difference_of_two_timestamps_is_invented():
    rules = LearnerSpec.parse("aq:construct=true").learner.learn(make_temporal_task())
    assert [(attribute.name, attribute.kind) for attribute in rules.tested_attributes] == [
        ("start_minus_end", Kind.DURATION)
    ]
