"""Backgrounds in which a later fact or a copy predicts the labels, beside definitions that only look so."""

import random
from datetime import date, timedelta

import pytest

import kbl

NUMBERS = range(40)
# Nothing but the labels themselves tells the classes apart.
LABELS = "".join(f"thing(x{n}). {'positive' if n % 2 else 'negative'} good(x{n}).\n" for n in NUMBERS)


def format_list(name, numbers):
    return "".join(f"{name}(x{n}).\n" for n in numbers)


def format_day(number):
    return f'"{date(2024, 1, 1) + timedelta(number)}"'


def learn_clauses(source, **options):
    return [str(clause) for clause in kbl.loads(source).learn("ilp", effort=0.3, **options).clauses]


@pytest.mark.parametrize(
    "facts",
    [
        format_list("marked", NUMBERS[1::2]),
        format_list("marked", NUMBERS[3::2]),
        "".join(f"marked(x{n}, {'up' if n % 2 else 'down'}).\n" for n in NUMBERS),
    ],
)
def test_copy_of_the_labels_is_called_only_on_request(facts):
    result = kbl.loads(LABELS + facts).learn()
    assert list(map(str, result.clauses)) == ["good(_) :- false."]
    assert "allow=marked" in result.notes[-1]
    assert "marked(A" in learn_clauses(LABELS + facts, allow="marked")[0]


def test_predicate_that_depends_on_a_copy_is_left_out():
    source = f"{LABELS}{format_list('marked', NUMBERS[1::2])}alias(X) :- marked(X)."
    assert learn_clauses(source) == ["good(_) :- false."]


def test_copy_is_left_out_of_every_fold():
    comparison = kbl.loads(LABELS + format_list("marked", NUMBERS[1::2])).compare("ilp:effort=0.1", folds=2)
    assert comparison.scores[0].recall == 0


@pytest.mark.parametrize(("name", "start"), [("confirmed_good", 1), ("not_good", 0)])
def test_copy_under_the_name_of_the_target_may_list_further_things(name, start):
    assert learn_clauses(LABELS + format_list(name, range(start, 50, 2))) == ["good(_) :- false."]


@pytest.mark.parametrize(
    "background",
    [
        format_list("red", range(1, 50, 2)),
        format_list("red", NUMBERS[1::2]) + format_list("green", NUMBERS[::4]) + format_list("blue", NUMBERS[2::4]),
        "".join(f"hue(x{n}, {n % 2 or n + 2}).\n" for n in NUMBERS) + "red(X) :- hue(X, H), H < 2.",
    ],
)
def test_definition_in_one_literal_is_kept(background):
    assert learn_clauses(LABELS + background) == ["good(A) :- red(A)."]


def test_converse_of_a_relation_is_kept():
    source = "".join(
        f"parent(x{n}, x{n + 1}). positive child(x{n + 1}, x{n}). negative child(x{n}, x{n + 1}).\n" for n in NUMBERS
    )
    assert learn_clauses(source) == ["child(A, B) :- parent(B, A)."]


def make_cases(is_dated_by_head=False, needs_absence=False):
    """Return cases that are fraud if the card has an earlier online payment, or has none. A refund follows each."""
    rng = random.Random(0)
    lines, expected = [], set()
    for n in range(90):
        day, is_fraud = rng.randrange(100, 200), n % 3 == 0
        goal = f"fraud(c{n}, {format_day(day)})" if is_dated_by_head else f"fraud(k{n})"
        lines.append(f"{'positive' if is_fraud else 'negative'} {goal}.")
        if not is_dated_by_head:
            lines.append(f"case(k{n}, c{n}, {format_day(day)}).")
        payments = [(-rng.randrange(1, 90), "shop"), (rng.randrange(1, 90), "online")]
        if is_fraud:
            payments.append((5, "refund"))
            expected.add(goal)
        if is_fraud != needs_absence:
            payments.append((-rng.randrange(1, 90), "online"))
        lines += (f"pay(c{n}, {format_day(day + offset)}, {kind})." for offset, kind in payments)
    return "\n".join(lines) + "\n", expected


@pytest.mark.parametrize(
    ("options", "clause"),
    [
        ({}, "fraud(A) :- case(A, B, C), pay(B, D, online), D < C."),
        ({"needs_absence": True}, "fraud(A) :- case(A, B, C), not (pay(B, D, online), D < C)."),
        ({"is_dated_by_head": True}, "fraud(A, B) :- pay(A, C, online), C <= B."),
    ],
)
def test_clause_reads_only_earlier_facts_and_says_so(options, clause):
    source, expected = make_cases(**options)
    workbench = kbl.loads(source)
    assert list(map(str, workbench.learn("ilp", effort=0.3).clauses)) == [clause]
    goals = map(str, (*workbench.knowledge.positives, *workbench.knowledge.negatives))
    assert {goal for goal in goals if workbench.solve(goal).rows} == expected
    assert "refund" in learn_clauses(source, cutoff="none")[0]


def test_undated_events_are_left_out_if_the_examples_are_dated():
    source = make_cases()[0] + "".join(f"chargeback(c{n}).\n" for n in range(0, 75, 3))
    assert "allow=chargeback" in "\n".join(kbl.loads(source).learn("ilp", effort=0.3).notes)


@pytest.mark.parametrize("name", ["godo", "god", "goods", "gold"])
def test_misspelt_predicate_is_reported_and_not_learned(name):
    with pytest.warns(kbl.KblWarning, match=f"{name}/1; did you mean 'good/1'"):
        workbench = kbl.loads(f"{LABELS}positive {name}(x1).")
    result = workbench.learn("ilp", effort=0.1)
    assert result.defined_predicates == {("good", 1)}
    assert f"goal={name}/1 learns it" in result.notes[-1]


def test_predicates_of_a_series_are_all_learned():
    result = kbl.loads(f"{LABELS.replace('good', 'good1')}positive good2(x1).").learn("ilp", effort=0.1)
    assert len(result.defined_predicates) == 2
