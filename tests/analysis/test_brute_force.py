"""Diff, audit and explain, compared with exhaustive enumeration of the cases."""

from collections import Counter

import pytest
from analysis.reference_model import (
    CLASSES,
    Decision,
    RandomProblem,
    ReferenceRule,
    ReferenceRuleSet,
    classify_case,
    covers,
    has_unseen_value,
    satisfies_json_selectors,
)
from hypothesis import given
from hypothesis import strategies as st

RANDOM_GENERATORS = st.randoms(use_true_random=True)


@pytest.fixture(autouse=True, params=["short", "long"])
def select_code_path(request, monkeypatch):
    """Run each test again with the code paths for long rule lists."""
    if request.param == "long":
        monkeypatch.setattr("kbl.analysis.cases.decision_list._SCAN_STEPS_PER_RULE", 100)
        monkeypatch.setattr("kbl.analysis.cases.decision_list._PROBE_THRESHOLD", 0)
        monkeypatch.setattr("kbl.analysis.cases.decision_list._WITNESS_PROBE_THRESHOLD", 0)
        monkeypatch.setattr("kbl.analysis.cases.search._GREEDY_CLAUSE_THRESHOLD", 0)
        monkeypatch.setattr("kbl.analysis.region_search._MAX_OVERLAPS_TO_NARROW", 0)


def make_rule_set_pair(problem):
    """Return two rule sets that are unrelated or nearly equal, so that both verdicts occur."""
    left = problem.make_rule_set()
    if problem.rng.random() < 0.5:
        return left, problem.make_rule_set()
    rules = [*left.rules, *problem.make_rule_set(max_rules=1).rules]
    index = problem.rng.randrange(len(rules) + 1)
    rules[index : index + 2] = reversed(rules[index : index + 2])
    return left, left._replace(rules=rules)


def classify_with_both(left, right, case):
    return classify_case(left, case), classify_case(right, case)


def count_disagreements(cases, left, right):
    """Return the number of cases for each pair of decisions with different labels."""
    pairs = (classify_with_both(left, right, case) for case in cases)
    return Counter((first, second) for first, second in pairs if first.label != second.label)


def get_decisions(region):
    return Decision(region["left_rule"], region["left"]), Decision(region["right_rule"], region["right"])


def verify_witness(problem, witness):
    """Assert that `witness` is feasible and has the correct derived values, and return its full case."""
    case = problem.derive_case(witness)
    assert problem.is_feasible(case)
    assert all(case[name] == value for name, value in witness.items())
    return case


def apply_edits(problem, case, edits):
    """Return the observed values of `case` after `edits`, which are in JSON form."""
    return {name: case[name] for name in problem.observed_names} | {edit["attribute"]: edit["to"] for edit in edits}


@given(RANDOM_GENERATORS)
def test_diff_regions_match_brute_force(rng):
    problem = RandomProblem(rng)
    left, right = make_rule_set_pair(problem)
    result = problem.load_workbench(left=left, right=right).diff("left", "right").to_dict()
    ordinary_counts = count_disagreements(problem.ordinary_cases, left, right)
    all_counts = count_disagreements(problem.cases, left, right)
    example_counts = count_disagreements((case for case, _ in problem.examples), left, right)
    is_finite = not {"real", "score"} & set(problem.observed_names)

    assert result["equivalent"] == (not ordinary_counts)
    assert result["identical"] == (not all_counts)
    assert result["complete"] is True
    assert result["cases"] == (len(problem.ordinary_cases) if is_finite else None)
    assert result["disagree"] == (ordinary_counts.total() if is_finite else None)
    assert Counter(map(get_decisions, result["regions"])) == Counter(ordinary_counts.keys())
    assert Counter(map(get_decisions, result["apart"])) == Counter(all_counts.keys() - ordinary_counts.keys())
    region_weights = [region["examples"] for region in result["regions"]]
    assert region_weights == sorted(region_weights, reverse=True)
    for region in result["regions"] + result["apart"]:
        decisions = get_decisions(region)
        witness = verify_witness(problem, region["witness"])
        assert classify_with_both(left, right, witness) == decisions
        assert problem.is_ordinary(witness) == (decisions in ordinary_counts)
        assert region["cases"] == (ordinary_counts.get(decisions) if is_finite else None)
        assert region["examples"] == example_counts[decisions]
        labels = [label for case, label in problem.examples if classify_with_both(left, right, case) == decisions]
        assert region["left_correct"] == labels.count(region["left"])
        assert region["right_correct"] == labels.count(region["right"])


@given(RANDOM_GENERATORS)
def test_region_equals_its_selectors_minus_its_unless_rules(rng):
    problem = RandomProblem(rng)
    left, right = make_rule_set_pair(problem)
    result = problem.load_workbench(left=left, right=right).diff("left", "right").to_dict()
    ordinary_and_example_cases = problem.ordinary_cases + [case for case, _ in problem.examples]
    for regions, cases in [(result["regions"], ordinary_and_example_cases), (result["apart"], problem.cases)]:
        for region in regions:
            exceptions = [left.rules[number - 1] for number in region["unless"]["left"]]
            exceptions += [right.rules[number - 1] for number in region["unless"]["right"]]
            for case in cases:
                is_excepted = any(covers(rule.conditions, case) for rule in exceptions)
                is_described = satisfies_json_selectors(region["if"], case) and not is_excepted
                assert is_described == (classify_with_both(left, right, case) == get_decisions(region))


@given(RANDOM_GENERATORS)
def test_obeys_compares_only_the_cases_that_the_policy_answers(rng):
    problem = RandomProblem(rng)
    left, right = make_rule_set_pair(problem)
    policy = ReferenceRuleSet(right.rules[: rng.randint(1, 3)], default=None)
    result = problem.load_workbench(left=left, policy=policy).diff("left", "policy", obeys=True).to_dict()
    violations = [
        (decision, policy_decision)
        for decision, policy_decision in count_disagreements(problem.cases, left, policy)
        if policy_decision.label is not None
    ]
    assert result["obeys"] == result["equivalent"] == (not violations)
    assert Counter(map(get_decisions, result["regions"])) == Counter(violations)
    for region in result["regions"]:
        witness = verify_witness(problem, region["witness"])
        assert classify_with_both(left, policy, witness) == get_decisions(region)


@given(RANDOM_GENERATORS)
def test_results_are_sound_with_an_independent_attribute(rng):
    problem = RandomProblem(rng, with_independent=True)
    left, right = make_rule_set_pair(problem)
    workbench = problem.load_workbench(left=left, right=right)
    result = workbench.diff("left", "right").to_dict()
    regions = result["regions"] + result["apart"]
    assert count_disagreements(problem.cases, left, right).keys() <= set(map(get_decisions, regions))
    assert not (result["equivalent"] and count_disagreements(problem.ordinary_cases, left, right))
    assert (result["equivalent"] is False) == any(region["witness"] for region in result["regions"])
    for region in regions:
        if region["witness"]:
            witness = verify_witness(problem, region["witness"])
            assert classify_with_both(left, right, witness) == get_decisions(region)
    if problem.examples and (change := workbench.explain("left", "e1").change) and change.is_real:
        example, _ = problem.examples[0]
        changed_case = verify_witness(problem, apply_edits(problem, example, change.to_dict()["edits"]))
        assert classify_case(left, changed_case) == (change.rule_number, change.label)


def generate_expected_findings(problem, rule_set):
    """Yield the kind and rule number of each finding except gaps. A conflict also has the other rules' numbers."""

    def is_equivalent_with(index, replacement_rules):
        rules = [*rule_set.rules[:index], *replacement_rules, *rule_set.rules[index + 1 :]]
        return not count_disagreements(problem.cases, rule_set, rule_set._replace(rules=rules))

    for index, (conditions, label) in enumerate(rule_set.rules):
        number = index + 1
        covered_cases = [case for case in problem.cases if covers(conditions, case)]
        conflicting_numbers = [
            earlier_number
            for earlier_number, earlier_rule in enumerate(rule_set.rules[:index], 1)
            if earlier_rule.label != label and any(covers(earlier_rule.conditions, case) for case in covered_cases)
        ]
        if conflicting_numbers:
            yield "conflict", number, *conflicting_numbers
        if not covered_cases:
            yield "dead", number
        elif all(classify_case(rule_set, case).rule_number != number for case in covered_cases):
            yield "shadowed", number
        elif is_equivalent_with(index, []):
            yield "redundant", number
        else:
            for removed_condition in conditions:
                remaining = [condition for condition in conditions if condition is not removed_condition]
                if is_equivalent_with(index, [ReferenceRule(remaining, label)]):
                    yield "needless", number


@given(RANDOM_GENERATORS)
def test_audit_findings_match_brute_force(rng):
    problem = RandomProblem(rng)
    rule_set = problem.make_rule_set(max_rules=7)
    findings = problem.load_workbench(set=rule_set).audit("set").to_dict()["findings"]
    gaps = [finding for finding in findings if finding["kind"] == "gap"]
    conflicts = [finding for finding in findings if finding["kind"] == "conflict"]
    actual = [(finding["kind"], finding["rule"]) for finding in findings if finding["kind"] not in ("gap", "conflict")]
    actual += [("conflict", conflict["rule"], *conflict["others"]) for conflict in conflicts]
    assert sorted(actual) == sorted(generate_expected_findings(problem, rule_set))
    for case in problem.ordinary_cases:
        is_in_gap = any(satisfies_json_selectors(gap["if"], case) for gap in gaps)
        assert is_in_gap == (classify_case(rule_set, case).label is None)
    for gap in gaps:
        assert classify_case(rule_set, verify_witness(problem, gap["witness"])).label is None
    for conflict in conflicts:
        witness = verify_witness(problem, conflict["witness"])
        for number in (conflict["rule"], conflict["others"][0]):
            assert covers(rule_set.rules[number - 1].conditions, witness)


@given(RANDOM_GENERATORS)
def test_cleaned_rule_set_is_equivalent_and_has_no_redundancy(rng):
    problem = RandomProblem(rng)
    rule_set = problem.make_rule_set(max_rules=7)
    workbench = problem.load_workbench(set=rule_set)
    cleaned = workbench.audit("set").cleaned
    cleaned_json = cleaned.to_dict()
    for case in problem.cases:
        labels = (rule["then"] for rule in cleaned_json["rules"] if satisfies_json_selectors(rule["if"], case))
        assert next(labels, cleaned_json["default"]) == classify_case(rule_set, case).label
    assert {finding.kind for finding in workbench.audit(cleaned).findings} <= {"conflict", "gap"}


def compute_min_edit_count(problem, rule_set, example, target_labels):
    """Return the fewest changes to ordinary values that give `example` a target label, or None."""
    edit_counts = []
    for case in problem.cases:
        if classify_case(rule_set, case).label in target_labels:
            new_values = {name: case[name] for name in problem.observed_names if case[name] != example[name]}
            if None not in new_values.values() and not has_unseen_value(new_values):
                edit_counts.append(len(new_values))
    return min(edit_counts, default=None)


@given(RANDOM_GENERATORS)
def test_explain_finds_a_counterfactual_with_the_fewest_edits(rng):
    problem = RandomProblem(rng, example_count=1)
    rule_set = problem.make_rule_set(max_rules=7)
    requested_class = rng.choice([None, *CLASSES])
    for example, _ in problem.examples:
        result = problem.load_workbench(set=rule_set).explain("set", "e1", as_class=requested_class).to_dict()
        assert (result["rule"], result["class"]) == classify_case(rule_set, example)
        target_labels = ({requested_class} if requested_class else set(CLASSES)) - {result["class"]}
        change = result["change"]
        edit_count = None if change is None else len(change["edits"])
        assert edit_count == compute_min_edit_count(problem, rule_set, example, target_labels)
        if change:
            changed_case = verify_witness(problem, apply_edits(problem, example, change["edits"]))
            assert classify_case(rule_set, changed_case) == (change["rule"], change["class"])
            assert change["class"] in target_labels and change["least"] and change["real"]
