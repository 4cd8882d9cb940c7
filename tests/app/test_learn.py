"""The `learn` verb, and the behaviour of the command line as a whole."""

import json
import os
import re
import subprocess
import sys

import pytest

import kbl


def get_result_names(result):
    return [entry["name"] for entry in json.loads(result.stdout)["results"]]


def test_piped_output_is_a_knowledge_base_with_the_same_rules(cli):
    output = cli("learn", "loans", "--with", "aq", "--with", "id3", "--trace", "--tree").stdout
    learned = kbl.load("loans")
    for name in ("aq", "id3"):
        assert kbl.loads(output).result(name).format_block() == learned.learn(name).format_block()


def test_results_are_named_after_learners_and_numbered_when_repeated(cli):
    specs = ["aq", "aq:max_rules=1", "short=c45:max_depth=1,prune=none", "expert"]
    result = cli("learn", "loans", "--json", *[*("--with", spec) for spec in specs])
    assert get_result_names(result) == ["aq", "aq_2", "short", "expert"]


def test_default_learner_depends_on_the_kind_of_examples(cli):
    assert get_result_names(cli("learn", "tennis", "--json")) == ["aq"]
    assert get_result_names(cli("learn", "cup", "--json")) == ["ebg"]


def test_bare_name_selects_the_learner_in_learn_and_the_stored_result_in_export(cli, tmp_path):
    (tmp_path / "s.kbl").write_text("rules aq for play {\n  else -> no\n}")
    assert "else -> no\n" not in cli("learn", "tennis", "s.kbl", "--with", "aq").stdout
    assert "else -> no\n" in cli("learn", "tennis", "s.kbl", "--with", "@aq").stdout
    assert json.loads(cli("export", "tennis", "s.kbl", "--with", "aq", "--to", "json").stdout)["rules"] == []
    comparison = json.loads(cli("compare", "tennis", "s.kbl", "--with", "aq", "--with", "@aq", "--json").stdout)
    assert [(entry["name"], entry["validated"]) for entry in comparison["results"]] == [("aq", True), ("@aq", False)]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("learn lense", "did you mean 'lenses'"),
        ("lern lenses", "did you mean 'learn'"),
        ("learn", "Give a source"),
        ("learn lenses --with c54", "unknown learner"),
        ("learn lenses --with aq:maxstars=3", "did you mean 'maxstar'"),
        ("learn lenses --with aq:maxstar=many", "takes a whole number"),
        ("learn lenses --with c45:max_depth=-1", "takes a whole number"),
        ("learn lenses --target lense", "did you mean 'lenses'"),
        ("learn lenses --save absent/rules.kbl", "cannot write"),
        ("learn .", "error"),
    ],
)
def test_bad_input_exits_with_status_2_and_an_error_message(cli, arguments, expected_message):
    result = cli(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr


def test_saved_rules_reproduce_the_printed_accuracy(cli, data):
    adult = data / "large/adult.parquet"
    output = cli("learn", adult, "--with", "aq", "--with", "c45", "--save", "rules.kbl").stdout
    for name, accuracy in zip(("aq", "c45"), re.findall(r"training accuracy ([\d.]+%)", output), strict=True):
        assert accuracy in cli("predict", "rules.kbl", "--with", name, "--on", adult).stderr


def run_python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, check=True).stdout


def test_small_inputs_import_no_slow_dependency():
    code = (
        "import sys, kbl; assert 'numpy' not in sys.modules\n"
        "import time; time.process_time = lambda: 0.0  # only the estimates of the jobs count\n"
        "kb = kbl.load('lenses'); kb.learn('aq'); kb.learn('id3'); assert 'numba' not in sys.modules\n"
        "kbl.load('loans').compare()\n"
        "print(sorted({'pandas', 'pyarrow', 'sklearn'} & sys.modules.keys()))"
    )
    assert run_python("-c", code).strip() == b"[]"


def test_output_is_independent_of_hash_seed_and_locale(tmp_path):
    (tmp_path / "x.kbl").write_text("attribute 余额 = income - debt", "utf-8")
    command = ["-m", "kbl", "learn", "loans", tmp_path / "x.kbl", "--trace"]
    command += [*("--with", name) for name in ("aq", "c45", "cart", "ebg", "rote")]
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run_python(*command, PYTHONHASHSEED="1") == run_python(*command, PYTHONHASHSEED="2", **ascii_locale)


def test_the_shell_completes_verbs_sources_and_learner_options():
    def get_completions(line):
        environment = {"_KBL_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return [entry.partition(",")[2] for entry in run_python("-m", "kbl", **environment).decode().split()]

    assert get_completions("kbl le") == ["learn"]
    assert get_completions("kbl learn len") == ["lenses"]
    assert get_completions("kbl learn lenses --with aq:maxst") == ["aq:maxstar="]


@pytest.mark.parametrize("options", ["--tree", "--trace", "--tree --trace"])
def test_the_tree_is_shown_once(cli, options):
    output = cli("learn", "tennis", "--with", "id3", *options.split()).stdout
    assert output.count("# [outlook = overcast] -> yes") == 1


def test_help_does_not_truncate_verb_summaries(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]
