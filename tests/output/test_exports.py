"""Each export is run, and must give every row the class, rule and confidence that `predict` gives."""

import csv
import io
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import networkx as nx
import pandas as pd
import pytest
import sqlglot
from output.export_runners import predict_with_kbl, predict_with_python, predict_with_sql, to_typed_rows, write_csv
from output.random_knowledge import generate_sample

import kbl
from kbl.language.parser import parse_complex
from kbl.output.csv_encoding import format_csv
from kbl.output.exports import list_formats
from kbl.session.new_cases import read_cases
from kbl.support.errors import KblError

SEEDS = range(12)


def load_with_target(text):
    return kbl.loads("attribute c: {a, ...}\n" + text)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_rules_agree_on_typed_and_raw_text_cells(run_export, seed, tmp_path):
    sample = generate_sample(seed)
    workbench = kbl.loads(sample.text)
    path = write_csv(tmp_path / "cases.csv", sample.rows)
    [rules] = workbench.get_results()
    expected = predict_with_kbl(workbench, rules, path)
    assert run_export(workbench, rules, sample.rows) == expected
    assert run_export(workbench, rules, to_typed_rows(read_cases(workbench.knowledge, path, [rules]).table)) == expected


@pytest.mark.parametrize(("table", "learner"), [("labor", "aq"), ("breast-cancer", "c45"), ("iris", "cart")])
def test_learned_rules_agree_on_public_tables(run_export, data, table, learner):
    workbench = kbl.load(data / "tables" / f"{table}.parquet")
    rules = workbench.learn(learner)
    assert run_export(workbench, rules, to_typed_rows(workbench.knowledge.table)) == predict_with_kbl(workbench, rules)


@pytest.mark.parametrize(
    "formula",
    [
        *["x / y", "x ** y", "log(x)", "sqrt(x)", "min(x, y)", "max(x, y, 0)", "1 / (x * x)", "x * x - y * y"],
        *["x - (y - 1)", "x - y - 1", "x / y / 2", "-x ** 2", "(x + y) * 2", "--x", "x + 1 / 2", "[x > 0] + [y = 0]"],
        *["min(x * x, 1)", "(x * y) ** 0", "1 ** y", "x + 0.1 + 0.2 - 0.3"],
        *["coalesce(x, 1) - 2 * coalesce(y, -0.5)", "coalesce(x / y, log(x), y)", "coalesce(x, y) + x"],
        "coalesce(x ** 4, 4)",
        pytest.param("1 - (2 * (" * 45 + "x" + "))" * 45, id="deep"),
        pytest.param("abs(" * 90 + "x" + ")" * 90, id="deep calls"),
        pytest.param(" + ".join(["[x > 0]", "y"] * 150), id="long"),
    ],
)
def test_formulas_are_unknown_where_kbl_finds_them_undefined(run_export, formula, tmp_path):
    bounds = [-2, -1, 0, 0.25, 0.5, 1, 2, 4, 1e300]
    rules = "".join(f"[f < {bound}] -> a\n[f = {bound}] -> b\n" for bound in bounds)
    workbench = load_with_target(f"attribute x, y: number\nattribute f = {formula}\nrules r for c {{\n{rules}}}")
    numbers = [None, -2.0, -0.5, 0.0, 1.0, 2.0, 1e100]
    rows = [{"x": x, "y": y, "note": "filled"} for x in numbers for y in numbers]
    assert run_export(workbench, "r", rows) == predict_with_kbl(workbench, "r", write_csv(tmp_path / "cases.csv", rows))


def test_thousands_of_rules_and_a_long_chain_of_formulas_hit_no_nesting_limit(run_export, tmp_path):
    chain = "".join(f"attribute f{n + 1} = max(f{n}, 1) / 1\n" for n in range(25))
    rules = "".join(f"[f25 = {n}] -> c{n % 3}\n" for n in range(2500))
    workbench = load_with_target(f"attribute f0: number\n{chain}rules r for c {{\n{rules}}}")
    rows = [{"f0": number, "note": "filled"} for number in (7.0, 2499.0, 2500.0, None)]
    assert run_export(workbench, "r", rows) == predict_with_kbl(workbench, "r", write_csv(tmp_path / "cases.csv", rows))


def test_unicode_variants_match_the_same_value(run_export, tmp_path):
    workbench = load_with_target(
        'attribute a: {"Crème brûlée", tarte, ...}\nrules r for c {\n[a = "Crème brûlée"] -> yes\n}'
    )
    rows = [{"a": cell} for cell in ("CRE\u0300ME BRU\u0302LE\u0301E", "crème\u00a0brûlée", "creme brulee")]
    expected = predict_with_kbl(workbench, "r", write_csv(tmp_path / "cases.csv", rows))
    assert [label for label, _, _ in expected] == ["yes", "yes", None]
    assert run_export(workbench, "r", rows) == expected


@pytest.mark.parametrize("others", ["", ", Aa, AA"])
def test_case_and_padding_are_normalised_in_any_script(run_export, others, tmp_path):
    values = ["été", "Нижний Новгород", "Щёлково-Фрязево", "Οδός Αθηνάς", "İzmir", "Straße", "Երևան", "Hà Nội", "北京"]
    rules = "".join(f'[a = "{value}"] -> yes\n' for value in values)
    domain = ", ".join(f'"{value}"' for value in values)
    workbench = load_with_target(f"attribute a: {{{domain}{others}, ...}}\nrules r for c {{\n{rules}}}")
    mixed_case_values = ["".join(c.upper() if n % 2 else c for n, c in enumerate(value)) for value in values]
    cells = [
        convert_case(value)
        for value in values + mixed_case_values
        for convert_case in (str, str.upper, str.lower, str.swapcase)
    ]
    cells += [f"{whitespace}été{whitespace}" for whitespace in "\t\v\xa0\u2003\u202f\u3000"] + ["izmir", "aa"]
    rows = [{"a": cell} for cell in cells]
    expected = predict_with_kbl(workbench, "r", write_csv(tmp_path / "cases.csv", rows))
    assert {rule for _, rule, _ in expected} == {None, *range(1, len(values) + 1)}
    assert run_export(workbench, "r", rows) == expected


@pytest.mark.parametrize("domain", ["yes, no", "Yes, No, ...", "t, f", "t, n, ...", "TRUE, FALSE", "no, maybe, ..."])
@pytest.mark.parametrize("as_text", [False, True])
def test_values_loaded_as_booleans_match_their_domain_values(domain, as_text, tmp_path):
    first = domain.split(",")[0]
    other = {"yes": "no", "no": "yes", "t": "f", "true": "false"}[first.lower()]
    workbench = load_with_target(
        f"attribute a: {{{domain}}}\nrules r for c {{\n[a = {first}] -> p\n[a != {first}] -> q\n}}"
    )
    path = tmp_path / "cases.csv"
    path.write_text(f"n,a\n1,{first}\n2,{other}\n3,\n", "utf-8")
    expected = predict_with_kbl(workbench, "r", path)
    assert [rule for _, rule, _ in expected] == [1, 2, None]
    with duckdb.connect() as duckdb_connection, closing(sqlite3.connect(":memory:")) as sqlite_connection:
        duckdb_connection.read_csv(str(path), all_varchar=as_text).create("examples")
        pd.read_csv(path, dtype=str if as_text else None).to_sql("examples", sqlite_connection, index=False)
        for dialect, database in (("duckdb", duckdb_connection), ("sqlite", sqlite_connection)):
            actual = database.execute(workbench.export("sql", "r", dialect=dialect)).fetchall()
            assert [row[-3:] for row in actual] == expected, dialect


@pytest.mark.parametrize("rules", ["else -> yes (yes: 1)", "[] -> yes", ""])
def test_rules_without_conditions_agree(run_export, rules):
    workbench = kbl.loads(f"examples {{\na, c\nx, yes\n}}\nrules r for c {{\n{rules}\n}}")
    assert run_export(workbench, "r", [{"a": "x"}]) == predict_with_kbl(workbench, "r")


def test_arithmetic_in_clauses_is_translated(run_export):
    workbench = kbl.load("loans")
    workbench.tell(
        """
        attribute stretched: boolean
        stretched(A) :- debt(A, D), income(A, I), D * 3 > I - 1000, not secure(A).
        rules r for decision {
          [stretched = true] -> refuse
        }
        clauses policy {
          decision(A, approve) :- affordable(A), reliable(A).
        }
        """
    )
    for name in ("r", "policy"):
        assert run_export(workbench, name, to_typed_rows(workbench.knowledge.table)) == predict_with_kbl(
            workbench, name
        )


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *[("x", "12 kg"), ("x", "7%"), ("x", "inf"), ("x", "-1e999"), ("s", "c"), ("b", "maybe")],
        *[("n", "999"), ("n", "-1"), ("n", "5.5"), ("d", "03/04/2022"), ("d", "2022-02-30"), ("d", "2031-01-01")],
    ],
)
def test_invalid_cell_raises_in_python_and_is_null_in_sql(column, cell):
    workbench = load_with_target(
        "attribute x: number\nattribute n: integer 0..120\nattribute d: date 2000-01-01..2030-12-31\n"
        "attribute s: {a, b}\nattribute b: boolean\n"
        "rules r for c {\n[x > 1][n > 1][d > 2021-01-01][s = a][b = true] -> yes\nelse -> no\n}"
    )
    valid_row = {"x": "2", "n": "120", "d": "2022-01-01", "s": "a", "b": "Y"}
    rows = [valid_row, valid_row | {column: cell}, valid_row | {column: " ? "}, valid_row | {column: None}]
    with pytest.raises(ValueError, match=cell):
        predict_with_python(workbench, "r", rows)
    for dialect in ("sqlite", "duckdb"):
        assert [label for label, _, _ in predict_with_sql(dialect, workbench, "r", rows)] == ["yes", None, "no", "no"]


def test_an_open_integer_takes_fractions(run_export):
    workbench = load_with_target("attribute n: integer ...\nrules r for c {\n[n > 5] -> yes\nelse -> no\n}")
    assert [label for label, _, _ in run_export(workbench, "r", [{"n": 4.5}, {"n": 5.5}])] == ["no", "yes"]


def test_a_missing_column_is_an_error(run_export):
    with pytest.raises(Exception, match="humidity"):
        run_export(kbl.load("tennis"), "id3", [{"outlook": "overcast", "wind": "weak"}])


def test_column_names_are_case_insensitive(run_export):
    assert run_export(kbl.load("tennis"), "id3", [{"WIND": "strong", "Outlook": "rain", "humidity": "?"}])[0][0] == "no"


@pytest.mark.parametrize("to", ["sql", "python"])
def test_relational_clauses_are_rejected_by_name(to):
    workbench = load_with_target(
        "attribute vip: boolean\nfriend(e1, e2).\nvip(E) :- friend(E, _).\nrules r for c {\n[vip = true] -> a\n}"
    )
    with pytest.raises(KblError, match=f"{to} cannot express .*vip"):
        workbench.export(to)
    with pytest.raises(KblError, match=f"{to} cannot express the clauses of 'ebg'"):
        kbl.load("cup").export(to, "ebg")


def test_the_python_module_runs_without_any_package(cli):
    assert cli("export", "tennis", "--with", "id3", "--to", "python", "--output", "model.py").exit_code == 0
    script = "import model; print(model.predict({'outlook': 'sunny', 'humidity': 'high', 'wind': None}))"
    assert subprocess.run([sys.executable, "-S", "-c", script], capture_output=True, text=True).stdout == "no\n"


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_sql_reads_a_table_of_any_name(dialect):
    workbench = kbl.load("tennis")
    rows = to_typed_rows(workbench.knowledge.table)
    assert predict_with_sql(dialect, workbench, "id3", rows, table='my "days"; --') == predict_with_kbl(
        workbench, "id3"
    )


def test_sql_can_be_a_view_over_a_view_in_a_schema():
    database = sqlite3.connect(":memory:")
    database.execute("create view days as select 'rain' outlook, null humidity, 'strong' wind")
    database.execute("create view scored as " + kbl.load("tennis").export("sql", "id3", table="main.days"))
    assert database.execute("select predicted, confidence from scored").fetchall() == [("no", 1.0)]
    database.close()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "mysql", "bigquery", "snowflake", "tsql", "spark"])
def test_sql_is_one_select_in_any_dialect(dialect):
    [statement] = sqlglot.parse(kbl.load("loans").export("sql", dialect=dialect), dialect)
    assert statement.named_selects == ["*", "predicted", "rule", "confidence"]


@pytest.mark.parametrize("seed", SEEDS)
def test_json_and_csv_read_back_as_the_same_rules(seed, tmp_path):
    sample = generate_sample(seed)
    workbench = kbl.loads(sample.text)
    path = write_csv(tmp_path / "cases.csv", sample.rows)
    [rules] = workbench.get_results()
    (tmp_path / "rules.json").write_text(workbench.export("json"), encoding="utf-8")
    reloaded = kbl.load(tmp_path / "rules.json")
    assert predict_with_kbl(reloaded, reloaded.get_results()[0], path) == predict_with_kbl(workbench, rules, path)

    rows = list(csv.DictReader(io.StringIO(workbench.export("csv"), newline="")))
    parsed_rules = [
        (parse_complex(row["if"], workbench.knowledge.attributes), row["then"].replace("'=", "=")) for row in rows
    ]
    assert parsed_rules == [(rule.selectors, rule.label) for rule in (*rules.rules, rules.default_rule) if rule]


def test_json_wraps_only_multiple_results_in_a_list():
    workbench = kbl.load("tennis")
    assert json.loads(workbench.export("json", "id3")) == workbench.result("id3").to_dict()
    assert [entry["name"] for entry in json.loads(workbench.export("json", "id3", "aq"))["results"]] == ["id3", "aq"]


@pytest.mark.parametrize("character", [",", ";", "\t", "\r", "\n", '"'])
def test_csv_quotes_a_cell_that_a_spreadsheet_could_split(character):
    escaped = character.replace('"', '""')
    assert format_csv(["a", "b"], [[f"x{character}y", None]]) == f'a,b\n"x{escaped}y",\n'


def test_csv_escapes_spreadsheet_formulas():
    text = load_with_target('rules "=cmd()" for c {\nelse -> "=1+1"\n}').export("csv")
    assert text.splitlines()[1] == "'=cmd(),else,[],'=1+1,0,0,,0"


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_graphml_contains_every_rule_and_its_conditions(seed):
    workbench = kbl.loads(generate_sample(seed).text)
    [rules] = workbench.get_results()
    graph = nx.parse_graphml(workbench.export("graphml"))
    actual = [properties for _, properties in graph.nodes(data=True) if properties["kind"] == "rule"]
    assert [json.loads(properties["if"]) for properties in actual] == [rule.to_dict()["if"] for rule in rules.rules]
    expected_graph = workbench.knowledge.with_results(rules).graph
    assert (len(graph), graph.size()) == (len(expected_graph), expected_graph.size())


@pytest.mark.parametrize(("source", "learner", "kind"), [("tennis", "id3", "tree"), ("cup", "ebg", "proof")])
def test_graphml_contains_trees_and_proofs(source, learner, kind):
    graph = nx.parse_graphml(kbl.load(source).export("graphml", learner))
    assert kind in nx.get_node_attributes(graph, "kind").values()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to sql", "no result to export"),
        ("--to python --with aq --with id3", "python holds one result, and there are aq, id3"),
        ("--to sql --with id3 --dialect postgress", "did you mean 'postgres'"),
        ("--to sql --with id3 --table .", "not a table's name"),
    ],
)
def test_invalid_arguments_are_reported(cli, arguments, message):
    result = cli("export", "tennis", *arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_export_never_replaces_a_source(cli, tmp_path):
    source = write_csv(tmp_path / "days.csv", [{"a": "x", "c": "yes"}])
    before = source.read_bytes()
    assert cli("export", source, "--with", "id3", "--to", "csv", "--output", source).exit_code == 2
    assert source.read_bytes() == before


def test_an_export_replaces_an_earlier_one_but_no_other_table(cli, tmp_path):
    write_csv(tmp_path / "out.csv", [{"a": "x", "c": "yes"}])
    command = ["export", "tennis", "--with", "id3", "--to", "csv", "--output", "out.csv"]
    assert [cli(*command, *flags).exit_code for flags in ([], ["--force"], [])] == [2, 0, 0]


def test_output_is_the_same_under_any_hash_seed_and_locale(tmp_path):
    (tmp_path / "sample.kbl").write_text(generate_sample(1).text, encoding="utf-8")
    script = (
        "import hashlib, sys, kbl; from kbl.output.pictures import draw\n"
        "workbench = kbl.load('sample.kbl'); outputs = [ascii(workbench.export(to)).encode() for to in sys.argv[1:]]\n"
        "outputs += [draw(workbench.knowledge), draw(workbench.knowledge, workbench.get_results()[0])]\n"
        "print([hashlib.sha1(output).hexdigest() for output in outputs])"
    )
    environments = [{"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2", "LC_ALL": "C", "PYTHONUTF8": "0"}]
    rule_formats = [name for name in list_formats() if name not in ("bif", "latex")]
    first_output, second_output = (
        subprocess.check_output(
            [sys.executable, "-c", script, *rule_formats], cwd=tmp_path, env=os.environ | environment
        )
        for environment in environments
    )
    assert first_output == second_output
