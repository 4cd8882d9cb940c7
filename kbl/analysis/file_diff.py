"""The comparison of two versions of one file: what its rules now do differently, and then its changed lines."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from kbl.analysis.diff import diff
from kbl.analysis.line_wrapping import wrap_line
from kbl.analysis.rule_changes import find_rule_changes
from kbl.knowledge.base import KnowledgeBase
from kbl.language.printer import format_results
from kbl.model.literals import format_word
from kbl.model.protocols import SupportsDiff, SupportsNumericRules
from kbl.model.results import Result
from kbl.model.text_format import join_paragraphs
from kbl.readers.text import decode_text
from kbl.session.sources import SourceText
from kbl.session.state import Session
from kbl.support.diagnostics import suppress_diagnostics
from kbl.support.errors import KblError

_NO_FILE = "/dev/null"  # in the header of a unified diff, on every platform


@dataclass(frozen=True)
class _Version:
    """One version of a file, with the results that the file itself holds."""

    text: str
    kb: KnowledgeBase = field(default_factory=KnowledgeBase)
    results: dict[str, Result] = field(default_factory=dict)
    reads_other_files: bool = False


def diff_versions(
    path: Path,
    old_content: bytes | None,
    new_content: bytes | None,
    width: int | None = None,
    old_path: Path | None = None,
) -> str:
    """Return the comparison of two contents of the file at `path`, where None is no file. Prose is wrapped to `width`.

    Invalid content raises no error, and its lines are still compared. `old_path` is the name before a rename.
    """
    old_path = old_path or path
    old_text, new_text = (_decode_content(content, path) for content in (old_content, new_content))
    try:
        with suppress_diagnostics():
            paragraphs = list(
                _iter_result_changes(path, _load_version(old_path, old_text), _load_version(path, new_text))
            )
    except KblError as error:
        paragraphs = [[f"The rules were not compared: {error.problems[0].format_message()}"]]
    line_changes = difflib.unified_diff(
        _split_lines(old_text),
        _split_lines(new_text),
        _NO_FILE if old_content is None else f"a/{old_path.as_posix()}",
        _NO_FILE if new_content is None else f"b/{path.as_posix()}",
        lineterm="",
    )
    wrapped_paragraphs = ([*wrap_line(line, width) for line in lines] for lines in paragraphs)
    title = f"kbl diff a/{old_path.as_posix()} b/{path.as_posix()}"
    changed_lines = list(line_changes) or ["No line has changed: only the name, mode, encoding or line endings differ."]
    return join_paragraphs([[title], *wrapped_paragraphs, changed_lines])


def _decode_content(content: bytes | None, path: Path) -> str:
    try:
        return decode_text(content, str(path))[0] if content else ""
    except KblError:
        return (content or b"").decode("utf-8", "backslashreplace")


def _split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _load_version(path: Path, text: str) -> _Version:
    if not text.strip():
        return _Version(text)
    session = Session()
    session.load([SourceText(path, text)])
    kb = session.state.knowledge
    return _Version(text, kb, _get_declared_results(kb, path), bool(session.loaded_files))


def _get_declared_results(kb: KnowledgeBase, path: Path) -> dict[str, Result]:
    """Return the results of the file at `path` by their declared names, which the loader may have qualified."""
    results = {}
    for name, result in kb.results.items():
        if result.position and result.position.source == str(path):
            unqualified_name = name.removeprefix(f"{path.stem}.")
            results[unqualified_name if kb.find_qualified_names(unqualified_name) else name] = result
    return results


def _iter_result_changes(path: Path, old: _Version, new: _Version) -> Iterator[list[str]]:
    """Yield the paragraphs on each result that was added, removed, or changed in its text or its definitions."""
    for name in dict.fromkeys([*new.results, *old.results]):
        title = format_word(name)
        if name not in old.results:
            yield [f"{title} was added: {new.results[name].describe_size()}."]
        elif name not in new.results:
            yield [f"{title} was removed: {old.results[name].describe_size()}."]
        elif (old_model := _format_model(old, name, path)) != _format_model(new, name, path):
            yield [f"{title}:"]
            yield _compare_result(path, name, old_model, old, new)
            if old.reads_other_files or new.reads_other_files:
                yield ["Both versions were read with the files that they refer to as those are now."]


def _format_model(version: _Version, name: str, path: Path) -> str:
    """Return the result `name` as a file of its own, without the provenance and the comments."""
    result = replace(version.results[name], name=name, notes=(), trace=(), provenance=None)
    return format_results(version.kb, [result], path.parent)


def _compare_result(path: Path, name: str, old_model: str, old: _Version, new: _Version) -> list[str]:
    """Return the lines of the exact diff, on the examples of `new`. If that is impossible, list the changed rules."""
    old_path, new_path = path.with_name("old.kbl"), path.with_name(f"new{path.suffix}")
    session = Session()
    try:
        session.load([SourceText(old_path, old_model), SourceText(new_path, new.text)])
        kb = session.state.knowledge
        left, right = (_get_declared_results(kb, version_path)[name] for version_path in (old_path, new_path))
        return diff(kb, left, right).format_text(rules=True).split("\n")
    except KblError as error:
        lines = [f"The cases were not compared: {error.problems[0].message}."]
    left, right = old.results[name], new.results[name]
    if isinstance(left, SupportsDiff) and isinstance(right, SupportsDiff):
        return [*find_rule_changes(left.to_rule_set(), right.to_rule_set()).format_lines(None), "", *lines]
    if isinstance(left, SupportsNumericRules) and isinstance(right, SupportsNumericRules):
        return [*find_rule_changes(left.to_numeric_rules(), right.to_numeric_rules()).format_lines(None), "", *lines]
    return lines
