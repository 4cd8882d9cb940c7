"""Constructive induction on concepts that have no short description in selectors."""

import numpy as np
import pytest
from learners.covering.helpers import compute_accuracy

import kbl
from kbl.learners.registry import LearnerSpec

MONKS_DECLARATIONS = """
attribute a1, a2, a4: {1, 2, 3}
attribute a3, a6: {1, 2}
attribute a5: {1, 2, 3, 4}
attribute class: {0, 1}
target class
"""


def load_columns(columns, is_positive):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), np.where(is_positive, "yes", "no")))
    return kbl.loads("examples {\n" + ",".join([*columns, "class"]) + "\n" + "\n".join(rows) + "\n}")


@pytest.mark.parametrize("problem", [1, 2])
def test_saved_rules_solve_the_monks_problems(problem, data, tmp_path):
    declarations_path = tmp_path / "monks.kbl"
    rules_path = tmp_path / "rules.kbl"
    declarations_path.write_text(MONKS_DECLARATIONS)
    train_path, test_path = (data / "theory" / "monks" / f"monks-{problem}-{part}.csv" for part in ("train", "test"))
    workbench = kbl.load(declarations_path, train_path)
    workbench.learn("aq", construct=True)
    workbench.save(rules_path, ["aq"])
    reloaded = kbl.load(rules_path, test_path)
    assert compute_accuracy(reloaded, reloaded.knowledge.get_result("aq")) == 1


def test_a_product_of_numbers_is_found():
    def load_sample(seed):
        width, height, noise = np.random.default_rng(seed).uniform(1, 10, (3, 200)).round(2)
        return load_columns({"width": width, "height": height, "noise": noise}, width * height > 25)

    rules = load_sample(0).learn("aq", construct=True)
    assert [str(attribute.formula) for attribute in rules.tested_attributes] == ["width * height"]
    assert compute_accuracy(load_sample(1), rules) > 0.97


def test_three_of_five_is_found_among_irrelevant_attributes():
    def load_sample(seed):
        bits = np.random.default_rng(seed).integers(0, 2, (8, 200))
        match_counts = bits[:3].sum(axis=0) + (1 - bits[3:5]).sum(axis=0)
        return load_columns(
            {f"b{index}": np.where(column, "on", "off") for index, column in enumerate(bits)}, match_counts >= 3
        )

    assert compute_accuracy(load_sample(1), load_sample(0).learn("aq", construct=True)) == 1


def test_an_invented_attribute_gets_a_unique_name():
    x, y, other = np.random.default_rng(0).uniform(-9, 9, (3, 90)).round(2)
    rules = load_columns({"x": x, "y": y, "x_minus_y": other}, x > y).learn("aq", construct=True)
    assert [attribute.name for attribute in rules.tested_attributes] == ["x_minus_y_2"]


def test_nothing_is_invented_if_one_selector_suffices():
    x, y = np.random.default_rng(0).uniform(0, 9, (2, 90)).round(2)
    rules = load_columns({"x": x, "y": y}, x > 4).learn("aq", construct=True)
    assert not any(attribute.formula for attribute in rules.attributes)


def test_equal_fractional_weights_score_like_unit_weights():
    rows = [(a, b, "left" if a > b else "right") for a in range(1, 7) for b in range(1, 7)]

    def learn_trace(weight):
        lines = "".join(f"{a},{b},{weight},{label}\n" for a, b, label in rows)
        workbench = kbl.loads(f"weights w\nexamples {{\na,b,w,class\n{lines}}}")
        return LearnerSpec.parse("aq:construct=true").run(workbench.knowledge, trace=True).trace

    assert learn_trace(0.001) == learn_trace(1)
