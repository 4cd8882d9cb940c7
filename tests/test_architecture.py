"""The structural rules of the code base."""

import ast
import inspect
import re
from pathlib import Path

import grimp
import networkx as nx
import pytest

import kbl
from kbl.app.runner import make_command
from kbl.app.verb import find_verb, list_verb_names

SOURCE_FILES = sorted(Path(kbl.__file__).parent.rglob("*.py"))
VERB_LAYERS = ("app", "analysis", "evaluation", "output", "tasks", "session", "knowledge")

# The Python function behind each verb, where it is not the method of `Workbench` with the verb's name.
FUNCTIONS = {
    "learn": kbl.Workbench.learn_all,
    "query": kbl.Workbench.solve,
    "fmt": kbl.format_files,
    "gitdiff": kbl.Workbench.diff_versions,
}
INTERACTIVE_VERBS = {"repl", "lsp"}
# Options whose counterpart has another name, or is a member of the value that is returned.
COUNTERPARTS = {
    "on_encoding": {"encoding"},
    "on_header": {"header"},
    "chosen": {"result", "results", "learners", "left"},
    "arguments": {"path"},
    "rules": {"left"},  # a parameter of `Diff.format_text`
    "row": {"example"},
    "file": {"memory"},
    "output": {"output", "path"},
}
RESULT_OPTIONS = {"as_json", "everything", "confusion", "details", "steps", "listing", "forget", "capacity", "expire"}
RESULT_OPTIONS |= {"trace"}  # of `infer` and `decide`; `learn_all` has the parameter


def iter_nodes(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            yield path, node


def test_no_files_import_each_other_even_lazily():
    imports = grimp.build_graph("kbl", cache_dir=None)
    assert imports.direct_import_exists(
        importer="kbl.workbench.comparison", imported="kbl.output.report"
    )  # a lazy import
    graph = nx.DiGraph({module: imports.find_modules_directly_imported_by(module) for module in imports.modules})
    assert [component for component in nx.strongly_connected_components(graph) if len(component) > 1] == []


def test_every_import_is_at_module_level():
    nested = [
        (path.name, node.lineno)
        for path, node in iter_nodes(SOURCE_FILES)
        if isinstance(node, ast.Import | ast.ImportFrom) and node.col_offset
    ]
    assert nested == []


def test_verbs_test_for_protocols_and_never_for_model_classes():
    paths = [path for path in SOURCE_FILES if path.relative_to(Path(kbl.__file__).parent).parts[0] in VERB_LAYERS]
    class_tests = [
        (path.name, node.lineno)
        for path, node in iter_nodes(paths)
        if isinstance(node, ast.Call | ast.MatchClass)
        and re.match(r"isinstance\(.*\b(RuleSet|ClauseSet)\b|(RuleSet|ClauseSet)\(\)$", ast.unparse(node))
    ]
    assert paths and class_tests == []


@pytest.mark.parametrize("name", sorted(set(list_verb_names()) - INTERACTIVE_VERBS - {"list"}))
def test_each_option_of_a_verb_is_a_parameter_in_python(name):
    function = FUNCTIONS.get(name) or getattr(kbl.Workbench, name)
    parameters = {*inspect.signature(function).parameters, *inspect.signature(kbl.Workbench.load).parameters}
    options = {option.name for option in make_command(find_verb(name)).params} - RESULT_OPTIONS
    assert [option for option in options if parameters.isdisjoint(COUNTERPARTS.get(option, {option}))] == []
