"""Each cell of the reference's tables of verbs and export formats against model types, run through each interface."""

import json
import re
import runpy
import shlex
from importlib.metadata import entry_points
from pathlib import Path

import pytest

import kbl
from kbl.app.repl.interpreter import execute_entry
from kbl.app.verb import find_verb, list_verb_names
from kbl.workbench.capabilities import REQUIREMENTS

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = runpy.run_path(str(DOCS / "make_reference.py"))
SAMPLES = [(lesson, origin) for lesson, origin, _ in REFERENCE["MODEL_SAMPLES"]]
ROWS = {
    "tennis": "outlook,temperature,humidity,wind,play\nsunny,hot,high,weak,no\novercast,cool,normal,strong,yes\n",
    "planets": "planet,distance,period\nceres,2.77,4.6\npluto,39.5,248\n",
}

# For each verb: its options, the same call in Python, and a pattern that an answer must match.
CALLS = {
    "predict": ("--with {name} --on rows.csv", lambda kb, name: kb.predict(name, "rows.csv"), r"predicted.*\n.+\n.+"),
    "explain": ("--with {name} --row 1", lambda kb, name: kb.explain(name, 1), r"sample gives \w+ \w+ = \w"),
    "consult": ("--with {name} --json", lambda kb, name: kb.consult(name), r'"question": "\w'),
    "compare": ("--with @{name}", lambda kb, name: kb.compare(f"@{name}"), r"sample\*? +-?\d"),
    "validate": ("--with {name} --on rows.csv", lambda kb, name: kb.validate(name, "rows.csv"), "on 2 new rows"),
    "diff": ("--with {name} --with {name}", lambda kb, name: kb.diff(name, name), "agree"),
    "audit": ("--with {name}", lambda kb, name: kb.audit(name), r"sample \(.*\): "),
    "recount": ("--with {name}", lambda kb, name: kb.recount(name), r"-> .+ \(\w+: \d"),
    "infer": ("--with {name} --variable wind", lambda kb, name: kb.infer("wind", result=name), r"weak +0\.\d"),
    "decide": ("--with {name}", lambda kb, name: kb.decide(name), "expected value 22.5"),
    "map": ("--from {name} --to atom", lambda kb, name: kb.map(name, "atom"), "sun.*nucleus"),
    "draw": ("--with {name} --output -", lambda kb, name: kb.draw("picture.dot", name), r"digraph(?s:.*)label"),
}


def read_documented_cells():
    """Return the name of each model type, with its verbs and its export formats that the reference marks."""
    section = (DOCS / "reference.md").read_text("utf-8").partition("## Model types")[2].partition("## Verbs")[0]
    tables = []
    for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)[1:]:
        header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
        tables.append({row[0]: dict(zip(header[1:], map(bool, row[1:]))) for row in rows})
    verbs, formats = tables
    return [(model_type, verbs[model_type], formats[model_type]) for model_type in verbs]


@pytest.fixture(params=zip(SAMPLES, read_documented_cells(), strict=True), ids=lambda pair: pair[1][0])
def sample(request, cli, capsys):
    """A model's name, its workbench, a function that runs a verb through two interfaces, and its documented cells."""
    (lesson, origin), cells = request.param
    workbench, name = REFERENCE["load_sample"](lesson, origin)
    workbench.save("saved.kbl")
    Path("rows.csv").write_text(ROWS.get(lesson, ROWS["tennis"]))

    def run_verb(verb, options):
        """Yield the exit status, output and error text on the saved model and, in the REPL, on the learned one."""
        result = cli(verb, "saved.kbl", *shlex.split(options))
        yield result.exit_code, result.stdout, result.stderr
        capsys.readouterr()
        yield execute_entry(workbench, f"{verb} {options}"), *capsys.readouterr()

    return name, workbench, run_verb, *cells


def test_each_verb_answers_or_refuses_by_name_and_lists_the_verbs_that_work(sample):
    name, workbench, run_verb, model_type, is_supported, _ = sample
    supported_verbs = ", ".join(verb for verb in is_supported if is_supported[verb])
    for verb, (options, call, answer_pattern) in CALLS.items():
        refusal = f"{verb} needs .*, and {name} is a {model_type}; it works in {supported_verbs} and export"
        for status, output, error in run_verb(verb, options.format(name=name)):
            if is_supported[verb]:
                assert status != 2 and re.search(answer_pattern, output), (verb, output, error)
            else:
                assert (status, output) == (2, "") and re.search(refusal, error), (verb, error)
        if is_supported[verb]:
            call(workbench, name)
        else:
            with pytest.raises(kbl.KblError, match=refusal):
                call(workbench, name)


def test_each_format_is_written_or_refuses_by_name_and_suggests_one_that_works(sample):
    name, _, run_verb, _, _, is_supported = sample
    for export_format in is_supported:
        path = Path(f"export.{export_format}")
        for status, _, error in run_verb("export", f"--with {name} --to {export_format} --output {path}"):
            if is_supported[export_format]:
                assert status == 0 and path.stat().st_size, (export_format, error)
                path.unlink()
            else:
                message, _, hint = error.rpartition("; ")
                suggestions = is_supported.keys() & re.findall(r"\w+", hint)
                assert status == 2 and name in message and not path.exists(), (export_format, error)
                assert all(map(is_supported.get, suggestions)) and (suggestions or "it works in" in hint), error


def test_its_own_json_may_be_replaced_unless_an_entry_was_added(sample, cli):
    name, workbench, *_ = sample
    document = json.loads(cli("learn", "saved.kbl", "--with", f"@{name}", "--json").stdout)["results"][0]
    Path("model.json").write_text(json.dumps(document))
    workbench.export("json", name, output="model.json")
    Path("model.json").write_text(json.dumps(document | {"owner": "sales"}))
    with pytest.raises(kbl.KblError, match="entries or notes that kbl did not write"):
        workbench.export("json", name, output="model.json")


def test_a_query_refuses_a_result_that_cannot_answer_it(sample):
    name, workbench, _, model_type, is_supported, _ = sample
    for verb, goal in ("predict", f"predicted({name}, E, X)"), ("infer", f"posterior({name}, wind, V, [], P)"):
        if is_supported[verb]:
            assert list(workbench.query(goal))
        else:
            with pytest.raises(kbl.KblError, match=f"{name} is a {model_type}; it works in"):
                workbench.query(goal)


def test_the_tables_have_every_verb_that_takes_a_result():
    verbs = {name for name in list_verb_names() if any("--with" in option.opts for option in find_verb(name).params)}
    assert verbs - {"learn", "query", "export"} | {"map"} == set(REQUIREMENTS) == set(CALLS)


def test_the_tables_have_every_registered_model_type():
    results = (workbench.result(name) for workbench, name in (REFERENCE["load_sample"](*entry) for entry in SAMPLES))
    kinds = {entry.name for entry in entry_points(group="kbl.models") if entry.value.startswith("kbl.")}
    assert kinds and kinds <= {getattr(result, "kind", None) for result in results}


def test_without_a_choice_a_verb_takes_the_only_result_that_it_works_on(cli):
    assert "expected value 22.5" in cli("decide", "loans", "oil_well", "lawn").stdout
    workbench = kbl.load("tennis", "oil_well")
    workbench.learn("id3")
    assert workbench.predict().result.name == "id3"
    workbench.learn("bayes")
    assert workbench.audit().rules.name == "id3"
    with pytest.raises(kbl.KblError, match="needs 1 result, not 2"):
        workbench.predict()


def test_a_stored_clustering_asks_for_the_last_column(cli):
    Path("rows.csv").write_text("a,b\n" + "x,u\ny,v\n" * 5)
    Path("model.kbl").write_text(
        "attribute cluster: {c1, c2}\nprovenance m {\n  learner: clustering\n  unsupervised: true\n}\n"
        "rules m for cluster {\n  [b = u] -> c1\n  else -> c2\n}\n"
    )
    assert json.loads(cli("consult", "rows.csv", "model.kbl", "--json").stdout)["question"] == "b"
