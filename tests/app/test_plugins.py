"""Learner plugins: the OneR example of the manual, installed as a separate package with one broken entry point."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL_PATH = Path(__file__).parents[2] / "docs/extending.md"
APPENDED_TEXT = {
    "oner.py": "@dataclass(frozen=True, kw_only=True)\nclass Terse(OneR): pass\n",
    "pyproject.toml": 'faulty = "oner:Absent"\nterse = "oner:Terse"\n',
}


@pytest.fixture(scope="module")
def run_kbl(tmp_path_factory):
    source_directory = tmp_path_factory.mktemp("source")
    site_directory = tmp_path_factory.mktemp("site")
    for name, text in re.findall(r"^```\w+ (\S+)\n(.*?)^```", MANUAL_PATH.read_text("utf-8"), re.M | re.S):
        if name in APPENDED_TEXT:  # the manual's other examples are not part of this package
            (source_directory / name).write_text(text + APPENDED_TEXT[name])
    pip_arguments = [
        "install",
        "-q",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site_directory,
        source_directory,
    ]
    subprocess.run([sys.executable, "-m", "pip", *pip_arguments], check=True)

    def run_kbl(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(site_directory)} | variables
        return subprocess.run(
            [sys.executable, "-m", "kbl", *arguments], env=environment, capture_output=True, text=True
        )

    return run_kbl


def test_a_plugin_is_listed_learned_compared_and_completed(run_kbl):
    assert re.search(r"oner +Rules on the one attribute.*\n +terse +\(no docstring\)", run_kbl("list").stdout)
    learned = json.loads(run_kbl("learn", "lenses", "--with", "oner:min_examples=2", "--json").stdout)["results"][0]
    assert {selector["attribute"] for rule in learned["rules"] for selector in rule["if"]} == {"tears"}
    comparison = json.loads(run_kbl("compare", "loans", "--with", "oner", "--with", "aq", "--json").stdout)["results"]
    assert [entry["name"] for entry in comparison] == ["oner", "aq"] and comparison[0]["accuracy"] > 0.6
    completion = run_kbl(_KBL_COMPLETE="bash_complete", COMP_WORDS="kbl learn x --with oner:min", COMP_CWORD="4")
    assert completion.stdout == "plain,oner:min_examples=\n"


def test_broken_plugin_is_reported_and_other_learners_still_run(run_kbl):
    assert re.search(r"faulty +broken", run_kbl("list").stdout)
    failure = run_kbl("learn", "lenses", "--with", "faulty")
    assert failure.returncode == 2 and "failed to load" in failure.stderr and "Traceback" not in failure.stderr
    assert run_kbl("compare", "lenses").returncode == 0
