"""Detection of the content that overwriting an existing file would lose."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fingerprints import fingerprint_definitions
from kbl.language.parser import parse_statements
from kbl.language.required_values import RequiredValues
from kbl.language.rule_json import read_rule_json
from kbl.language.statements import (
    CommentRecord,
    Derivation,
    GoalExample,
    Include,
    RoleDeclaration,
    TableBlock,
    TableFile,
    WrittenRules,
)
from kbl.model.attributes import Attribute, Kind
from kbl.model.numeric_predictions import ErrorSummary
from kbl.model.protocols import SupportsAnnotations, SupportsCounts, SupportsProve, SupportsTarget
from kbl.model.provenance import Integrity
from kbl.model.results import Result
from kbl.model.selectors import format_complex
from kbl.model.terms import format_signature
from kbl.readers.blocks import read_block, read_payoffs
from kbl.readers.text import read_text
from kbl.session.loader import Loader
from kbl.session.statement_index import StatementIndex
from kbl.session.write_log import is_unchanged_output
from kbl.support.digests import compute_digest
from kbl.support.errors import KblError, Problem

# The entries that kbl writes in JSON for some results of a model type and not for others, or only in some commands.
_OPTIONAL_JSON_KEYS = frozenset(
    {"version", "attributes", "theory", "notes", "trace", "trace_steps", "key", "provenance", "size", "accuracy"}
    | {"default_name", "default_note", "default_examples", "default_rmse"}
    | {"payoffs", "actions", "default_action", "class_actions"}
)


def find_loss(
    path: Path, kb: KnowledgeBase, results: Sequence[Result], is_loaded: bool = False, new_text: str = ""
) -> str | None:
    """Describe something that a `.kbl` or JSON file holds and that writing `results` would not put back.

    If the file `is_loaded` and the whole knowledge base is being saved, only what kbl does not keep can be lost. A
    comment is lost unless `new_text`, the content to be written, has it.
    """
    try:
        text = read_text(path)
        json_statements = read_rule_json(text, str(path))
        comments: list[CommentRecord] = []
        index = StatementIndex(
            parse_statements(text, str(path), comments) if json_statements is None else json_statements
        )
        if not is_loaded and any(line not in new_text for line in _iter_comment_lines(comments, index)):
            return "comments"
        if json_statements is not None and _has_user_entries(text, index):
            return "entries or notes that kbl did not write"
        if index[Problem]:
            return "text that is not in kbl's language"
        for statement in index.statements:
            if isinstance(statement, Include | TableFile) and not _is_loaded_fact_file(kb, statement, path.parent):
                return f"a reference to {statement.path.text}"
        return None if is_loaded else next(_iter_lost_statements(path, index, kb, results), None)
    except KblError:
        return "something that kbl cannot read"


def _is_loaded_fact_file(kb: KnowledgeBase, statement: Include | TableFile, directory: Path) -> bool:
    """Return whether `statement`, of a file in `directory`, names facts that `kb` has from the same table."""
    if not (isinstance(statement, TableFile) and statement.predicate):
        return False
    reference = statement.predicate.text, (directory / statement.path.text).resolve()
    return any((fact_file.predicate, fact_file.path) == reference for fact_file in kb.fact_files)


def _iter_lost_results(path: Path, existing: KnowledgeBase, results: Sequence[Result]) -> Iterator[str]:
    """Describe each result of `existing` that is not an earlier, unedited version of one of `results`."""
    replacements = {result.name: result for result in results}
    for name, result in existing.results.items():
        if name not in replacements:
            yield f"the result {name!r}"
        elif _get_subject(result) != _get_subject(replacements[name]):
            yield f"a result {name!r} for another target"
        elif not (
            (result.provenance and result.provenance.integrity is Integrity.INTACT)
            or result.format_block() == replacements[name].format_block()
            or is_unchanged_output(path, "results")
        ):
            yield f"a result {name!r} that may have been written or edited by hand"
        elif not (
            _get_annotations(result) <= _get_annotations(replacements[name]) or is_unchanged_output(path, "results")
        ):
            yield f"a name or a note on a rule of {name!r}"


def _iter_edited_attributes(path: Path, existing: KnowledgeBase, kb: KnowledgeBase) -> Iterator[str]:
    """Describe each attribute of a result whose declaration differs in `kb` and may be the user's own."""
    if is_unchanged_output(path, "results"):
        return
    has_learned_definitions = all(
        result.provenance and result.provenance.definitions_fingerprint == fingerprint_definitions(existing, result)
        for result in existing.results.values()
    )
    for result in existing.results.values():
        for attribute in existing.attach_dependencies(result).attributes:
            if str(attribute) != str(kb.attributes.get(attribute.name)):
                is_generated = has_learned_definitions if attribute.formula else _may_be_inferred(attribute)
                if not is_generated:
                    yield f"another declaration of the attribute {attribute.name!r}"


def _iter_added_values(
    path: Path, existing: KnowledgeBase, kb: KnowledgeBase, results: Sequence[Result]
) -> Iterator[str]:
    """Describe each value of an open domain that kbl would write neither for the existing results nor for `results`."""
    if not existing.results or is_unchanged_output(path, "results"):
        return
    existing_results = list(map(existing.attach_dependencies, existing.results.values()))
    generated_values = _find_required_values(existing, existing_results)
    written_values = _find_required_values(kb, list(map(kb.attach_dependencies, results)))
    # A format 1 file lists every value of its training data.
    is_trimmed = all(
        result.provenance and result.provenance.integrity is not Integrity.UNVERIFIED for result in existing_results
    )
    current_attributes = [*kb.attributes.values(), *[*result.attributes for result in results]]
    for attribute in existing.attributes.values():
        if not attribute.open or attribute.numeric:
            continue
        # A target's domain is written whole, so only the rules show which of its values were learned.
        classes = set(_iter_classes(existing_results, attribute.name))
        known_values = classes or set(generated_values.trim_domain(attribute).values)
        for current in current_attributes:
            if current.name == attribute.name:
                known_values.update((written_values.trim_domain(current) if is_trimmed else current).values)
        for value in attribute.values:
            if value not in known_values:
                yield f"the value {value!r} of the attribute {attribute.name!r}"


def _find_required_values(kb: KnowledgeBase, results: Sequence[Result]) -> RequiredValues:
    return RequiredValues(results, [*selectors for selectors in kb.never], kb.roles.target)


def _iter_classes(results: Sequence[Result], target_name: str) -> Iterator[str]:
    """Yield the classes of `target_name` that the counts of `results` name."""
    for result in results:
        if isinstance(result, SupportsCounts) and result.target.name == target_name:
            yield from chain.from_iterable(result.get_outcome_counts())


def _may_be_inferred(attribute: Attribute) -> bool:
    """Return whether a table could have given `attribute` its domain, which then has no range and is not closed."""
    if attribute.numeric:
        return attribute.low is None and attribute.high is None
    return attribute.open or attribute.kind is Kind.BOOLEAN


def _has_user_entries(text: str, index: StatementIndex) -> bool:
    """Return whether rule JSON has an entry that kbl does not write, or notes that their checksum does not cover."""
    document = json.loads(text)
    if "results" in document and len(document) > 1:
        return True
    results = Loader().load(index.statements).results.values()
    generated_keys = _OPTIONAL_JSON_KEYS.union(ErrorSummary().to_dict(), *(result.to_dict() for result in results))
    return any(
        not entry.keys() <= generated_keys or _has_edited_notes(entry) for entry in document.get("results", [document])
    )


def _has_edited_notes(entry: dict[str, Any]) -> bool:
    recorded = entry.get("provenance", {}).get("notes")
    return recorded is not None and recorded != [compute_digest(entry.get("notes", []))]


def _get_subject(result: Result) -> set[str]:
    """Return the name of the target that `result` predicts, or the names of the predicates that it defines."""
    if isinstance(result, SupportsProve):
        return {name for name, _ in result.defined_predicates}
    return {result.target.name} if isinstance(result, SupportsTarget) else set()


def _iter_lost_statements(
    path: Path, index: StatementIndex, kb: KnowledgeBase, results: Sequence[Result]
) -> Iterator[str]:
    """Describe each statement in `index` that neither `kb` has nor the replaced results depend on."""
    blocks = index[TableBlock]
    if index[GoalExample] or any(block.table_kind == "examples" for block in blocks):
        yield "examples"
    if any(read_payoffs(read_block(block.text, block.position)) != kb.payoffs for block in blocks):
        yield "another payoffs table"
    existing = Loader().load(index.statements)
    for derivation in index[Derivation]:
        is_invented = any(
            result.provenance and derivation.name.text in result.provenance.invented_attributes
            for result in index.results
        )
        if derivation.name.text not in existing.attributes and not is_invented:
            yield f"the attribute {derivation.name.text!r}"
    yield from _iter_lost_results(path, existing, results)
    theory = set(kb.theory)
    never = set(map(format_complex, kb.never))
    yield from (f"the clause {clause}" for clause in existing.theory if clause not in theory)
    yield from (f"never {text}" for text in map(format_complex, existing.never) if text not in never)
    yield from (
        f"operational {format_signature(signature)}"
        for signature in existing.operational
        if signature not in kb.operational
    )
    yield from (f"immutable {name}" for name in existing.immutable if name not in kb.immutable)
    result_attribute_names = {
        attribute.name
        for result in existing.results.values()
        for attribute in existing.attach_dependencies(result).attributes
    }
    yield from _iter_edited_attributes(path, existing, kb)
    for name, attribute in existing.attributes.items():
        if name not in result_attribute_names and not _has_same_declaration(kb, attribute):
            yield f"the attribute {name!r}"
    yield from _iter_added_values(path, existing, kb, results)
    retained_columns = {
        kb.roles.target,
        kb.roles.key,
        kb.roles.weights,
        *kb.roles.ignored,
        *kb.withheld_names,
        *result_attribute_names,
    }
    yield from (
        f"{role.role} {role.column.text}" for role in index[RoleDeclaration] if role.column.text not in retained_columns
    )


def _has_same_declaration(kb: KnowledgeBase, attribute: Attribute) -> bool:
    """Return whether `kb` declares `attribute` identically, except for the values that saving omits."""
    current = kb.attributes.get(attribute.name)
    if current is not None and current.open and set(attribute.values) <= set(current.values):
        current = replace(current, values=attribute.values)
    return attribute == current


def _iter_comment_lines(records: Sequence[CommentRecord], index: StatementIndex) -> Iterator[str]:
    """Yield each line of the user's comments, whether on a statement or on a rule."""
    yield from (*record.comments.lines for record in records)
    for result in index.results:
        if isinstance(result, WrittenRules):
            yield from (*rule.comments.lines for rule in result.rules)


def _get_annotations(result: Result) -> set[tuple[str, str]]:
    rules = result.rules_with_default if isinstance(result, SupportsAnnotations) else ()
    return {*rule.annotations.items() for rule in rules}
