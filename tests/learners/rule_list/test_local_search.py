"""Moves on a whole decision list."""

import itertools

import pandas as pd
import pytest
from learners.covering.helpers import make_noisy_frame

import kbl


def test_order_independent_rules_are_grouped_by_class():
    cells = itertools.product("abcdef", repeat=2)
    diagonal_labels = dict(zip("abcdef", "qpqpqp"))
    rows = [(x, y, diagonal_labels[x] if x == y else "r") for x, y in cells]
    frame = pd.DataFrame(rows * 10, columns=[*"xyc"])
    labels = [rule.label for rule in kbl.load(frame).learn("aq").rules]
    assert len(labels) == 6 and len(list(itertools.groupby(labels))) == 2


@pytest.mark.parametrize("options", ["", ":max_selectors=1", ":max_rules=2,min_rule_examples=30", ":balanced=true"])
def test_plain_compiled_and_threaded_searches_give_the_same_rules(options, monkeypatch):
    frame = make_noisy_frame(900)
    frame.iloc[::7, 0] = None
    workbench = kbl.load(pd.concat([frame, frame[:200]], ignore_index=True))
    monkeypatch.setenv("KBL_KERNELS", "plain")
    expected = workbench.learn(f"aq{options}")
    assert expected.rules
    monkeypatch.setenv("KBL_KERNELS", "compiled")
    assert workbench.learn(f"aq{options}").format_block() == expected.format_block()

    monkeypatch.setattr("kbl.support.threads._MIN_PARALLEL_STEPS", 1)
    assert workbench.learn(f"aq{options}").format_block() == expected.format_block()
