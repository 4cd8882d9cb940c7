"""The PMML export is valid under the schema, and JPMML gives every row the decision that `predict` gives."""

import pytest
from output.export_runners import to_typed_rows, write_csv
from output.random_knowledge import generate_sample
from output.test_export_actions import KNOWLEDGE as PAYOFF_KNOWLEDGE
from output.test_export_actions import RESULT_NAMES

import kbl
from kbl.session.new_cases import read_cases

OUTPUT_NAMES = ("predicted", "rule", "confidence", "action", "rule_name", "rule_note")
NO_ANSWER = (None, None, None)


@pytest.fixture
def run_pmml(evaluate_pmml):
    """A function of a workbench, a result and rows, which returns a tuple of `OUTPUT_NAMES` for each row."""

    def run_export(workbench, result, rows):
        columns = evaluate_pmml(workbench.export("pmml", result), rows)
        names = list(columns)
        del names[1]  # the id of the rule
        assert {name.removesuffix("_2") for name in names} <= set(OUTPUT_NAMES)
        return list(zip(*(columns[name] for name in names)))

    return run_export


def predict_with_actions(workbench, result, on=None):
    predictions = workbench.predict(result, on)
    columns = [predictions.classes, predictions.rules, predictions.confidence]
    return list(zip(*columns, *([predictions.actions] if workbench.knowledge.payoffs else [])))


def load_with_target(text):
    return kbl.loads("attribute c: {a, b}\ntarget c\n" + text)


@pytest.mark.parametrize("seed", range(16))
def test_random_rules_agree_on_typed_cells_and_irregular_spellings(run_pmml, seed, tmp_path):
    sample = generate_sample(seed)
    workbench = kbl.loads(sample.text)
    if seed % 2:
        classes = ", ".join('"' + label.replace('"', '""') + '"' for label in workbench.knowledge.target.values)
        workbench.tell(f'payoffs {{\naction, {classes}\n"<act & go>", 9, -2, 1\nwait, 1, 1, 2\n}}')
    [rules] = workbench.get_results()
    path = write_csv(tmp_path / "cases.csv", sample.rows)
    expected = predict_with_actions(workbench, rules, path)
    table = read_cases(workbench.knowledge, path, [rules]).table
    typed_rows = to_typed_rows(table)
    symbolic_names = [name for name, column in table.columns.items() if not column.attribute.numeric]
    mixed_rows = [typed | {name: raw[name] for name in symbolic_names} for typed, raw in zip(typed_rows, sample.rows)]
    assert run_pmml(workbench, rules, typed_rows + mixed_rows) == expected * 2


@pytest.mark.parametrize(("table", "learner"), [("labor", "aq"), ("soybean", "c45"), ("iris", "cart")])
def test_learned_rules_agree_on_public_tables(run_pmml, data, table, learner):
    workbench = kbl.load(data / "tables" / f"{table}.parquet")
    rules = workbench.learn(learner)
    assert run_pmml(workbench, rules, to_typed_rows(workbench.knowledge.table)) == predict_with_actions(
        workbench, rules
    )


@pytest.mark.parametrize(
    "formula",
    [
        *["x / y", "x ** y", "log(x)", "sqrt(x)", "min(x, y)", "max(x, y, 0)", "1 / (x * x)", "x * x - y * y"],
        *["x - (y - 1)", "-x ** 2", "-x", "x * y", "[x > 0] + [y = 0 or unknown]", "(x * y) ** 0", "1 ** y", "abs(x)"],
        *["coalesce(x, 1) - 2 * coalesce(y, -0.5)", "coalesce(x / y, log(x), y)", "coalesce(x * x, 4)", "1 / 2"],
        pytest.param("1 - (2 * (" * 45 + "x" + "))" * 45, id="deep"),
        pytest.param(" + ".join(["[x > 0]", "y"] * 150), id="long"),
    ],
)
def test_formulas_are_unknown_where_kbl_finds_them_undefined(run_pmml, formula, tmp_path):
    rules = "".join(f"[f < {bound}] -> a\n[f = {bound}] -> b\n" for bound in [-2, -1, 0, 0.25, 0.5, 1, 2, 4, 1e300])
    workbench = load_with_target(
        f"attribute x, y: number\nattribute f = {formula}\nrules r for c {{\n{rules}[f is known] -> a\n}}"
    )
    numbers = [None, -2.0, -0.5, 0.0, -0.0, 1.0, 2.0, 1e200]
    rows = [{"x": x, "y": y, "note": "filled"} for x in numbers for y in numbers]
    assert run_pmml(workbench, "r", rows) == predict_with_actions(workbench, "r", write_csv(tmp_path / "f.csv", rows))


@pytest.mark.parametrize("name", RESULT_NAMES)
def test_actions_and_clause_numbers_agree(run_pmml, name):
    workbench = kbl.loads(PAYOFF_KNOWLEDGE)
    assert run_pmml(workbench, name, to_typed_rows(workbench.knowledge.table)) == predict_with_actions(workbench, name)


def test_names_notes_and_group_conclusions_are_carried(run_pmml):
    workbench = kbl.loads(
        r"""
        attribute size: number
        attribute kind: {pet: {cat, dog}, wolf}
        target kind
        rules r for kind {
          small: [size < 5] -> pet (cat: 2, dog: 1, wolf: 1) note "p. 41 <b>&\r\n\"x\""
          else -> wolf
        }
        """
    )
    assert run_pmml(workbench, "r", [{"size": 1.0}, {"size": 9.0}]) == [
        ("pet", 1, 0.75, "small", 'p. 41 <b>&\r\n"x"'),
        ("wolf", None, None, None, None),
    ]


def test_times_and_timestamps_agree_to_the_second(run_pmml, tmp_path):
    workbench = load_with_target(
        """
        attribute start, end: timestamp
        attribute clock: time
        attribute wait = end - start
        attribute due = start + wait / 4 + 1h
        rules r for c {
          [wait > 40d] -> a
          [due = 1969-12-31T21:00:00.25] -> a
          [start = 2071-03-04T09:15:01] -> b
          [clock >= 09:30] -> b
        }
        """
    )
    cells = [
        ("2024-03-04T09:15:00", "2024-04-20T10:00:00", "08:00:00"),
        ("1969-12-31T20:00:00", "1969-12-31T20:00:01", "08:00:00"),
        ("2071-03-04T09:15:01", None, None),
        (None, None, "09:30:00"),
        (None, None, "09:29:59"),
    ]
    rows = [dict(zip(("start", "end", "clock"), row)) for row in cells]
    expected = predict_with_actions(workbench, "r", write_csv(tmp_path / "cases.csv", rows))
    assert [rule for _, rule, _ in expected] == [1, 2, 3, 4, None]
    with pytest.warns(kbl.KblWarning, match="drops any fraction of a second"):
        assert run_pmml(workbench, "r", rows) == expected


def test_typed_cells_stand_for_codes_and_words(run_pmml):
    workbench = load_with_target(
        'attribute zip: {"02134", "10001", ...} (digits: 5)\nattribute member: {yes, no}\nattribute x: number\n'
        'rules r for c {\n[zip = "02134"][member = yes][x is unknown] -> a\nelse -> b\n}'
    )
    cells = [(2134, True, ""), (2134.0, "YES", "?"), ("02134", 1, "NA"), (21340, True, None), (2134, False, None)]
    decisions = run_pmml(workbench, "r", [dict(zip(("zip", "member", "x"), row)) for row in cells])
    assert [label for label, _, _ in decisions] == ["a", "a", "a", "b", "b"]


@pytest.mark.parametrize(
    "row",
    [{"x": 6.0}, {"x": 0.25}, {"x": -20.0}, {"colour": "mauve"}, {"count": 1.5}, {"count": 10.0}],
    ids=["two values", "derived fraction", "derived range", "closed domain", "fraction", "range"],
)
def test_a_row_that_kbl_rejects_gets_no_class(run_pmml, row):
    workbench = load_with_target(
        "attribute x: number\nattribute colour: {red, blue}\nattribute count: integer 0..9\n"
        "attribute f: integer -9..99\nf(E, V) :- x(E, X), V is X * 2.\nf(E, 20) :- x(E, X), X > 5.\n"
        "rules r for c {\n[f > 1][colour = red][count < 5] -> a\nelse -> b\n}"
    )
    valid_row = {"x": 10.0, "colour": "red", "count": 1.0}
    with pytest.raises(kbl.KblError):
        workbench.predict("r", [valid_row | row]).classes.tolist()
    assert run_pmml(workbench, "r", [valid_row, valid_row | row]) == [("a", 1, None), NO_ANSWER]


@pytest.mark.parametrize(("rules", "expected"), [("else -> a", ("a", None, None)), ("", NO_ANSWER)])
def test_a_rule_set_without_conditions(run_pmml, rules, expected):
    assert run_pmml(load_with_target(f"rules r for c {{\n{rules}\n}}"), "r", [{"x": 1}]) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('attribute x: {"a\\u0001b", d}\nrules r for c {\n[x = "a\\u0001b"] -> a\n}', r"the character U\+0001"),
        (
            "attribute x: {p, q}\nattribute far: boolean\nlink(p, q).\nreach(A, B) :- link(A, B).\n"
            "reach(A, C) :- reach(A, B), link(B, C).\nfar(E) :- example(E), reach(E, q).\n"
            "rules r for c {\n[far = true] -> a\n}",
            "the attribute 'far'",
        ),
    ],
)
def test_what_pmml_cannot_express_is_refused_by_name(text, expected):
    with pytest.raises(kbl.KblError, match=f"pmml cannot express .*{expected}"):
        load_with_target(text).export("pmml")
