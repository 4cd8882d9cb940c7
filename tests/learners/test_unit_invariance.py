"""A model depends neither on the unit of a column nor on copies of it."""

import numpy as np
import pandas as pd
import pytest

import kbl

SPECS = ["aq", "aq:exact=true", "c45", "cart", "cart:candidates=64", "cart:prune=reduced-error", "id3:window=20", "hcv"]


def make_frame():
    """Return noisy examples on a grid, whose evenly spaced values often lie on the midpoint of a gap."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(1, 40, (120, 3)) / 10, columns=["a", "b", "c"])
    frame["colour"] = random.choice(["red", "green", "blue"], len(frame))
    is_high = (frame["a"] + frame["b"] > 4) ^ (random.random(len(frame)) < 0.1)
    return frame.assign(y=np.where(is_high, "high", "low"))


def find_deciding_rules(frame, spec):
    workbench = kbl.load(frame)
    rules = workbench.learn(spec)
    return rules.size, rules.find_deciding_rules(workbench.knowledge.table).tolist()


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize(("factor", "offset"), [(2, 0), (0.0037, 0), (1.8, 32)])
def test_a_change_of_unit_changes_no_decision(spec, factor, offset):
    frame = make_frame()
    converted = frame.assign(a=frame["a"] * factor + offset, b=frame["b"] / factor)
    assert find_deciding_rules(converted, spec) == find_deciding_rules(frame, spec)


@pytest.mark.parametrize("spec", [spec for spec in SPECS if "candidates" not in spec] + ["c45:select=gain"])
def test_copies_of_columns_change_no_rule(spec):
    frame = make_frame()
    copies = pd.DataFrame({"a2": frame["a"], "b2": frame["b"] * 2.54, "colour2": frame["colour"]})
    extended = pd.concat([frame.drop(columns="y"), copies, frame["y"]], axis=1)
    assert kbl.load(extended).learn(spec).format_block() == kbl.load(frame).learn(spec).format_block()


def test_the_trace_names_a_copy_but_not_a_nonlinear_function():
    frame = make_frame()
    frame.insert(3, "copy", frame["a"] * 3)
    frame.insert(3, "square", frame["a"] ** 2)
    trace = kbl.load(frame).learn("c45", trace=True).trace
    assert [line for line in trace if "repeats" in line] == ["copy repeats a, so it is not tested"]


def test_a_cheaper_copy_is_used():
    workbench = kbl.loads("examples {\na,b,y\nx,x,p\nz,z,q\n}")
    assert [attribute.name for attribute in workbench.learn("aq:costs=a:5").tested_attributes] == ["b"]
