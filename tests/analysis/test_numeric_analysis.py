"""`explain`, `diff` and `audit` of rule sets that conclude formulas."""

import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.analysis.cases.formula_bounds import FormulaBounds
from kbl.analysis.cases.formula_trends import TrendAnalysis
from kbl.model.columns import Column

DECLARATIONS = """
attribute x, z: integer 0..4
attribute soil: {clay, sand}
attribute wet: boolean
attribute y: number
target y
"""
CARS = """
attribute mpg: number
examples {
  car, weight, origin, power, mpg
  fiat, 2000, europe, 70, 31
  ford, 2500, usa, 90, 24
  jeep, 4000, usa, ?, 15
  tank, 9000, usa, 900, 5
}
key car
target mpg
rules old for mpg {
  light: [weight <= 2800] -> 50 - 0.01 * weight - 2 * [origin = usa]
  else -> max(20 - 0.04 * coalesce(power, 100), 4)
}
rules new for mpg {
  light: [weight <= 2800] -> 51 - 0.01 * weight - 2 * [origin = usa]
  else -> max(20 - 0.04 * coalesce(power, 100), 4)
}
"""
ALL_CASES = pd.DataFrame(
    itertools.product([*range(5), None], [*range(5), None], ["clay", "sand", None], [True, False, None]),
    columns=["x", "z", "soil", "wet"],
).assign(unused=0)
IS_ORDINARY = ALL_CASES.notna().all(axis=1).to_numpy()
CONDITIONS = ["[x <= 1]", "[x > 2]", "[z > 1 or unknown]", "[soil = clay]", "[wet = true]", "[x > 0][z <= 2]"]
FORMULAS = [
    *["x + z", "z + x", "2 * (x + 1)", "2 + x * 2", "coalesce(x, 2) + z", "1.5", "0.5 + [soil = clay]", "0.5 + wet"],
    *["x - z", "1.5 + 0 * x"],
]


def load_rules(**bodies):
    blocks = (f"rules {name} for y {{\n{body.replace(';', '\n')}\n}}\n" for name, body in bodies.items())
    return kbl.loads(DECLARATIONS + "".join(blocks))


def generate_body(rng):
    lines = [f"{rng.choice(CONDITIONS)} -> {rng.choice(FORMULAS)}" for _ in range(rng.randint(1, 3))]
    return lines + [f"else -> {rng.choice(FORMULAS)}"] * (rng.random() < 0.8)


def test_terms_add_up_to_the_value():
    explanation = kbl.loads(CARS).explain("old", "ford")
    document = explanation.to_dict()
    assert (document["value"], document["recorded"], document["rule"], document["rule_name"]) == (23, 24, 1, "light")
    assert document["terms"] == [
        {"term": "50", "value": 50},
        {"term": "- 0.01 * weight", "value": -25},
        {"term": "- 2 * [origin = usa]", "value": -2},
    ]
    assert "old gives ford mpg = 23, and 24 is recorded." in str(explanation)


def test_a_limit_that_applies_is_a_term():
    workbench = kbl.loads(CARS)
    assert [term.value for term in workbench.explain("old", "jeep").terms] == [20, -4]
    explanation = workbench.explain("old", "tank")
    assert [(term.term, term.value) for term in explanation.terms][1:] == [
        ("- 0.04 * coalesce(power, 100)", -36),
        ("(at least 4)", 20),
    ]
    assert "rule 1 needs [weight <= 2800], but weight = 9000" in str(explanation)


def test_the_undefined_term_is_named():
    explanation = load_rules(a="else -> 1 + sqrt(x - 3)").explain(case="x=1")
    assert (explanation.value, [term.value for term in explanation.terms]) == (None, [1, None])
    assert "undefined  + sqrt(x - 3)  x = 1" in str(explanation)


@pytest.mark.parametrize("verb", ["explain", "predict"])
def test_a_case_may_lack_only_attributes_that_cannot_change_its_value(verb):
    run_verb = getattr(kbl.loads(CARS), verb)
    assert "30" in str(run_verb("old", case="weight=2000,origin=europe").to_dict())
    with pytest.raises(kbl.KblError, match="lacks origin, and its value may depend on that"):
        run_verb("old", case="weight=2000")
    with pytest.raises(kbl.KblError, match="lacks weight,"):
        run_verb("old", case="origin=usa,power=100")


def test_the_proof_of_a_value_has_the_rule_and_the_cells_of_its_formula():
    [text] = map(str, kbl.loads(CARS).why("predicted(old, ford, V)"))
    assert "by rule 1, light: [weight <= 2800] -> 50 - 0.01 * weight" in text
    assert "origin(ford, usa)" in text


def test_verbs_for_classes_refuse_a_numeric_model_by_name():
    workbench = kbl.loads(CARS)
    calls = [
        lambda: workbench.explain("old", "ford", as_class="high"),
        lambda: workbench.audit("old", monotonic_increasing="weight", as_class="high"),
        lambda: workbench.validate("old", pd.DataFrame({"weight": [1]}), as_class="high"),
    ]
    for call in calls:
        with pytest.raises(kbl.KblError, match="needs a model of classes, and old predicts a number"):
            call()


def test_diff_gives_the_difference_and_its_size_on_the_examples():
    difference = kbl.loads(CARS).diff("old", "new")
    [region] = difference.to_dict()["regions"]
    assert (region["if"], region["difference"], region["examples"]) == ([{"attribute": "weight", "<=": 2800}], "1", 2)
    assert region["gap"] == {"mean": 1, "mean_absolute": 1, "max_absolute": 1, "left_rmse": 1, "right_rmse": 0}
    assert (difference.equivalent, difference.examples_disagree, difference.gap.mean) == (False, 2, 0.5)
    assert "changed rule 1 (formula):" in str(difference)
    assert "for instance fiat: weight = 2000, origin = europe gives 30 against 31" in str(difference)


@pytest.mark.parametrize(
    ("left", "right", "equivalent", "identical"),
    [
        ("else -> 0.1 * x + 0.2 * x + z / 4", "else -> 0.25 * z + x * 0.3", True, True),
        ("else -> x ** 2 / sqrt(z + 1)", "else -> x / sqrt(1 + z) * x", True, True),
        ("else -> 1.5 + [soil = clay]", "[soil = clay] -> 2.5; else -> 1.5", True, True),
        ("else -> 0.5 * coalesce(x, 2)", "[x is known] -> 0.5 * x; else -> 1.0", True, True),
        ("else -> 0.5 * coalesce(x, 2)", "else -> 0.5 * x", True, False),
        ("else -> x - x", "else -> 0.0", True, False),
        ("else -> 2 * x", "else -> 3 * x", False, False),
        ("else -> x / x", "else -> 1.0", False, False),
        ("else -> 1.0 * x", "else -> 1.000001 * x", False, False),
        ("else -> sin(x) ** 2 + cos(x) ** 2", "[x is known] -> 1.0", None, None),
    ],
)
def test_diff_compares_values_and_not_text(left, right, equivalent, identical):
    difference = load_rules(a=left, b=right).diff("a", "b")
    assert (difference.equivalent, difference.identical) == (equivalent, identical)


@pytest.mark.parametrize("seed", range(30))
def test_diff_finds_the_pairs_of_rules_that_brute_force_finds(seed):
    rng = random.Random(seed)
    left = generate_body(rng)
    right = [line if rng.random() < 0.7 else f"{line.partition('->')[0]}-> {rng.choice(FORMULAS)}" for line in left]
    workbench = load_rules(a=";".join(left), b=";".join(generate_body(rng) if seed % 3 == 0 else right))
    first, second = (workbench.predict(name, ALL_CASES) for name in "ab")
    differs = ~np.isclose(first.values, second.values, equal_nan=True)
    for obeys, mask in ((False, differs), (True, differs & second.answered)):
        difference = workbench.diff("a", "b", obeys)
        regions = [*difference.regions, *difference.apart]
        expected_pairs = set(zip(first.rules[mask], second.rules[mask]))
        assert {(region.left_rule, region.right_rule) for region in regions if region.witness.is_real} == expected_pairs
        assert difference.identical in (None, not mask.any())
    assert workbench.diff("a", "b").equivalent in (None, not (differs & IS_ORDINARY).any())


def test_diff_refuses_a_model_of_classes():
    workbench = kbl.loads(CARS + "rules makers for origin {\nelse -> usa\n}")
    with pytest.raises(kbl.KblError, match="makers has none"):
        workbench.diff("old", "makers")


def test_audit_finds_defects_and_removes_them():
    workbench = load_rules(a="[x <= 2] -> 2 * z; [x <= 1] -> 0.5; [x = 3][soil = clay] -> 1.5; [x = 3] -> 1.5")
    audit = workbench.audit()
    assert {(finding.kind, finding.rule) for finding in audit.findings} >= {
        ("shadowed", 2),
        ("redundant", 3),
        ("gap", None),
    }
    assert "A formula gives no answer where one of these is unknown: z." in audit.notes
    assert list(map(str, audit.cleaned.rules)) == ["[x <= 2] -> 2 * z", "[x = 3] -> 1.5"]


@pytest.mark.parametrize(
    ("body", "increasing", "independent"),
    [
        ("else -> min(max(2 * x + z, 0), 5)", "proved", "violated"),
        ("else -> 1 - exp(x)", "violated", "violated"),
        ("[x <= 1] -> 0.5; [x <= 3] -> 1.5; else -> 2.5", "proved", "violated"),
        ("[x <= 1] -> 0.5; [x <= 3] -> 3.5; else -> 2.5", "violated", "violated"),
        ("[x <= 1] -> 2 * x; else -> x - 1", "violated", "violated"),
        ("[x <= 1] -> 1.0 * x; else -> 2 * x", "undecided", "violated"),
        ("[z >= 0 or unknown] -> 0.5 * z; else -> -x", "proved", "proved"),
    ],
)
def test_audit_proves_or_refutes_properties_of_the_value(body, increasing, independent):
    workbench = load_rules(a=body)
    checks = workbench.audit(monotonic_increasing="x", independent_of="x").properties
    assert [check.verdict for check in checks] == [increasing, independent]
    for entry in (check.to_dict() for check in checks if check.counterexample):
        assert workbench.predict("a", pd.DataFrame(entry["witnesses"])).to_dict()["predictions"] == [
            {"value": value, "rule": rule} for value, rule in zip(entry["values"], entry["rules"])
        ]


@pytest.mark.parametrize("seed", range(30))
def test_no_verdict_on_monotonicity_contradicts_brute_force(seed):
    workbench = load_rules(a=";".join(generate_body(random.Random(seed))))
    values = workbench.predict("a", ALL_CASES).values.reshape(6, -1)[:5]  # by the known values of x
    steps = np.concatenate([values[high] - values[low] for low, high in itertools.combinations(range(5), 2)])
    checks = workbench.audit(monotonic_increasing="x", monotonic_decreasing="x").properties
    for check, is_violated in zip(checks, [(steps < 0).any(), (steps > 0).any()]):
        assert check.verdict in ("undecided", "violated" if is_violated else "proved")


@pytest.mark.parametrize(
    ("formula", "bounds", "direction", "may_become_unknown"),
    [
        ("exp(v)", (1, math.e**3), 1, False),
        ("tanh(-v)", (math.tanh(-3), 0), -1, False),
        ("asin(v)", (0, math.pi / 2), 1, True),
        ("cos(v)", (math.cos(3), 1), -1, False),
        ("sin(v)", (-1, 1), None, False),
        ("sin(v / 2)", (0, math.sin(1.5)), 1, False),
        ("year(2023-12-30 + v)", (2023, 2024), 1, False),
        ("month(2023-12-30 + v)", (1, 12), None, True),
    ],
)
def test_bounds_and_trends_of_functions(formula, bounds, direction, may_become_unknown):
    knowledge = kbl.loads(f"attribute v: number 0..3\nattribute f = {formula}").knowledge
    attribute = knowledge.attributes["f"]
    assert FormulaBounds().compute_interval(attribute) == pytest.approx(bounds)
    assert TrendAnalysis(knowledge, "v").compute_trend(attribute) == (direction, may_become_unknown)
    values = attribute.formula.evaluate(lambda operand: Column(operand, np.linspace(0, 3, 301)))
    assert bounds[0] - 1e-12 <= np.nanmin(values) <= np.nanmax(values) <= bounds[1] + 1e-12


@pytest.mark.parametrize(("dip", "expected"), [(0, "proved"), (2, "violated")])
def test_monotonicity_of_a_long_step_function_is_decided_within_a_small_budget(dip, expected):
    rules = "\n".join(f"[x < {step}] -> {step - dip * (step == 250)}" for step in range(300))
    workbench = kbl.loads(f"attribute x, y: number\ntarget y\nrules steps for y {{\n{rules}\nelse -> 300\n}}")
    [check] = workbench.audit(monotonic_increasing="x", budget=1).properties
    assert check.verdict == expected
