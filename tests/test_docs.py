"""The documentation's examples print the documented output, its links resolve, and its reference is current."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest
from doc_examples import DOCTEST_FLAGS, run_examples
from doc_links import list_broken_links

import kbl
from kbl.app.verb import list_verb_names
from kbl.session.sources import get_bundled_lessons

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@parametrize_pages
def test_page_examples_print_documented_output(page, cli):
    run_examples(page, cli)


@parametrize_pages
def test_relative_links_resolve(page):
    assert list_broken_links(page) == []


def test_broken_links_include_missing_files_and_anchors(tmp_path):
    (tmp_path / "other.md").write_text("## A memory: `recall`\n\n```kbl\n# comment\n```\n", "utf-8")
    valid_links = ["#title", "other.md", "other.md#a-memory-recall", "https://example.org/#x"]
    broken_links = ["#absent", "absent.md", "other.md#title", "other.md#comment"]
    page = tmp_path / "page.md"
    page.write_text("# Title\n\n" + " ".join(f"[text]({link})" for link in valid_links + broken_links), "utf-8")
    assert list_broken_links(page) == broken_links


@pytest.mark.parametrize("name", get_bundled_lessons())
def test_commands_in_lesson_comments_run(name, cli):
    verb_pattern = "|".join(list_verb_names())
    lesson_text = get_bundled_lessons()[name].read_text("utf-8")
    commands = re.findall(rf"^# +kbl ((?:{verb_pattern}) [^#\n]*)", lesson_text, re.MULTILINE)
    assert commands
    for command in commands:
        assert cli(*shlex.split(command)).exit_code in (0, 1), command


def test_doctests_pass():
    module_names = [
        module.name for module in pkgutil.walk_packages(kbl.__path__, "kbl.") if module.name != "kbl.__main__"
    ]
    results = [
        doctest.testmod(importlib.import_module(name), optionflags=DOCTEST_FLAGS) for name in ["kbl", *module_names]
    ]
    assert sum(result.attempted for result in results)
    assert not any(result.failed for result in results)


def test_reference_matches_generated_text():
    expected = runpy.run_path(str(ROOT / "docs/make_reference.py"))["generate_reference"]()
    assert expected == (ROOT / "docs/reference.md").read_text("utf-8"), "run python docs/make_reference.py"
