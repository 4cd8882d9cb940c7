"""Serialisation of a knowledge base, or of results with their dependencies, as a `.kbl` file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.graphs import find_attribute_theory, find_immutable_names
from kbl.language.comment_index import CommentIndex, get_result_key
from kbl.language.domains import merge_declarations
from kbl.language.provenance_blocks import format_preamble
from kbl.language.required_values import RequiredValues
from kbl.language.statements import FORMAT_VERSION
from kbl.model.attributes import Attribute, Roles
from kbl.model.fact_files import CURRENT_DIRECTORY, format_entries
from kbl.model.literals import format_number, format_word
from kbl.model.payoffs import Payoffs
from kbl.model.results import Result
from kbl.model.rules import include_operands
from kbl.model.selectors import Complex, format_complex
from kbl.model.terms import Clause, Signature, Struct
from kbl.probability.protocols import is_unsupervised
from kbl.readers.block_cells import format_block_cell
from kbl.readers.blocks import align_block, is_excluded_without_declaration, write_block
lazy from kbl.tasks.unsupervised.examples import drop_default_target


def format_knowledge(
    kb: KnowledgeBase, directory: Path = CURRENT_DIRECTORY, comments: CommentIndex | None = None
) -> str:
    """Return the text of `kb` for a file in `directory`, with the examples and includes inlined."""
    comments = comments or CommentIndex()
    results = list(kb.results.values())
    required_attributes = [*result.attributes for result in results]
    # An excluded column is saved as declared and ignored if something reads it, and is otherwise not declared.
    required_names = {attribute.name for attribute in required_attributes}
    excluded_inputs = [
        name
        for name in kb.excluded_columns
        if name != kb.roles.target and (name in required_names or _is_used(kb, name))
    ]
    undeclared_columns = kb.excluded_columns.keys() - required_names - set(excluded_inputs)
    attributes = [attribute for attribute in kb.attributes.values() if attribute.name not in undeclared_columns]
    unused_columns = (name for name in kb.table.columns if name in undeclared_columns and not _is_used(kb, name))
    ignored_columns = (
        *kb.roles.ignored,
        *(name for name in unused_columns if not is_excluded_without_declaration(kb.table[name])),
        *excluded_inputs,
        *sorted(kb.withheld_names),
    )
    declared_attributes = _list_declared_attributes(kb, [*attributes, *required_attributes])
    sections = [
        _format_declarations(declared_attributes, replace(kb.roles, ignored=ignored_columns), kb.immutable),
        [f"examples {{\n{write_block(kb.table, kb.roles).rstrip()}\n}}"] if kb.table.columns else [],
        format_entries(kb.theory, directory),
        [
            *(format_example(goal, is_positive=True) for goal in kb.positives),
            *(format_example(goal, is_positive=False) for goal in kb.negatives),
            *map(format_operational, kb.operational),
        ],
        *_format_constraints(kb.never, kb.payoffs),
    ]
    sections = [comments.attach_all(statements) for statements in sections]
    sections += ([format_stored_result(kb, result, comments)] for result in results)
    header = "".join(f"{line}\n" for line in comments.header.lines)
    return header + _join_sections(*sections, comments.take_footer())


def format_example(goal: Struct, is_positive: bool) -> str:
    return f"{'positive' if is_positive else 'negative'} {goal}."


def format_operational(signature: Signature) -> str:
    return f"operational {format_word(signature[0])}/{signature[1]}"


def format_never(selectors: Complex) -> str:
    return f"never {format_complex(selectors)}"


def _is_used(kb: KnowledgeBase, name: str) -> bool:
    constrained_names = {selector.attribute.name for selectors in kb.never for selector in selectors}
    return name in {kb.roles.target, *constrained_names} or kb.dependencies.in_degree(("attribute", name)) > 0


def format_stored_result(kb: KnowledgeBase, result: Result, comments: CommentIndex | None = None) -> str:
    """Return the text of a stored result, with its provenance and without its trace."""
    return _format_result(kb, replace(result, trace=()), comments)


def _format_result(kb: KnowledgeBase, result: Result, comments: CommentIndex | None) -> str:
    preamble = format_preamble(result, is_stale=_is_stored_and_stale(kb, result))
    if comments is None or kb.results.get(result.name) != result:
        comments = CommentIndex()
    return comments.attach(get_result_key(result.name), result.format_block(), preamble)


def format_results(
    kb: KnowledgeBase,
    results: Sequence[Result],
    directory: Path = CURRENT_DIRECTORY,
    comments: CommentIndex | None = None,
) -> str:
    """Return the text of `results` for a file in `directory`, with the declarations and theory that they need.

    Of `comments`, it has only those on the stored results.
    """
    if results and all(map(is_unsupervised, results)):
        kb = drop_default_target(kb)
    results = [kb.attach_dependencies(result) for result in results]
    required_attributes = [*result.attributes for result in results]
    # Without the examples, nothing would show that they refute a constraint.
    never = [selectors for selectors in kb.never if not kb.has_matching_row(selectors)]
    never_selectors = [*selectors for selectors in never]
    immutable = [name for name in kb.immutable if name in kb.attributes]
    constrained = [*(selector.attribute for selector in never_selectors), *(kb.attributes[name] for name in immutable)]
    constraint_theory, constraint_attributes = find_attribute_theory(kb, constrained)
    required_attributes += [*constrained, *constraint_attributes]
    declared_attributes = _list_declared_attributes(kb, [*required_attributes, *filter(None, [kb.target])])
    required_values = RequiredValues(results, never_selectors, kb.roles.target)
    theory = {*result.theory for result in results} | set(constraint_theory)
    roles = Roles(kb.roles.target, kb.roles.key, ignored=_list_ignored_names(kb, declared_attributes, theory))
    return _join_sections(
        _format_declarations(list(map(required_values.trim_domain, declared_attributes)), roles, immutable),
        format_entries([clause for clause in kb.theory if clause in theory], directory),
        *_format_constraints(never, kb.payoffs),
        *([_format_result(kb, result, comments)] for result in results),
    )


def to_saved_dict(
    kb: KnowledgeBase, result: Result, directory: Path = CURRENT_DIRECTORY, file_results: Sequence[Result] = ()
) -> dict[str, Any]:
    """Return the JSON document of `result` for a file in `directory`, with the values and theory that it needs.

    `file_results` are all results of that file. They list the same values, so that loading keeps their order.
    """
    is_stale = _is_stored_and_stale(kb, result)
    result = kb.attach_dependencies(result)
    if is_stale and result.provenance:
        result = replace(result, provenance=replace(result.provenance, is_stale=True))
    required_values = RequiredValues([result, *map(kb.attach_dependencies, file_results)], target_name=kb.roles.target)
    attributes = [required_values.trim_domain(attribute).to_dict() for attribute in result.attributes]
    document = result.to_dict(directory) | {"attributes": attributes}
    if (result.theory or result.clauses) and not result.provenance:  # nothing else tells it from format 1
        document["version"] = FORMAT_VERSION
    if kb.roles.key:
        document["key"] = kb.roles.key
    if ignored_names := _list_ignored_names(kb, result.attributes, result.theory):
        document["theory"] = [*document.get("theory", ()), _format_ignore(ignored_names)]
    fixed_names = find_immutable_names(kb)
    if immutable := [attribute.name for attribute in result.attributes if attribute.name in fixed_names]:
        document["theory"] = [*document.get("theory", ()), _format_immutable(immutable)]
    return document


def _list_ignored_names(
    kb: KnowledgeBase, attributes: Iterable[Attribute], theory: Iterable[Clause]
) -> tuple[str, ...]:
    """Return the names of those of `attributes`, and of the predicates of `theory`, that learners must not use."""
    names = {*(attribute.name for attribute in attributes), *(clause.head.name for clause in theory)}
    return tuple(sorted(names & {*kb.withheld_names, *kb.excluded_columns} - {kb.roles.target}))


def _format_ignore(names: Iterable[str]) -> str:
    return f"ignore {', '.join(map(format_word, names))}"


def _format_immutable(names: Iterable[str]) -> str:
    return f"immutable {', '.join(map(format_word, names))}"


def _is_stored_and_stale(kb: KnowledgeBase, result: Result) -> bool:
    return result.name in kb.stale and kb.results[result.name] == result


def _join_sections(*sections: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in ([f"kbl {FORMAT_VERSION}"], *sections) if lines) + "\n"


def _list_declared_attributes(kb: KnowledgeBase, attributes: Sequence[Attribute]) -> list[Attribute]:
    """Return `attributes` and their operands in the order of `kb`, and then the constructed ones."""
    with_operands = include_operands(attributes)
    names = {attribute.name for attribute in with_operands}
    declared = {name: attribute for name, attribute in kb.attributes.items() if name in names}
    if kb.source.is_partitioned:  # the domains of `kb` cover only the first rows; those of the results cover all
        declared |= {attribute.name: attribute for attribute in reversed(with_operands)}
    for attribute in [*with_operands, *attributes]:
        if attribute.name not in kb.attributes:
            declared[attribute.name] = merge_declarations(declared.get(attribute.name, attribute), attribute)
    return list(declared.values())


def _format_declarations(attributes: Sequence[Attribute], roles: Roles, immutable: Sequence[str]) -> list[str]:
    lines = [str(attribute) for attribute in attributes]
    columns_by_role = {"target": roles.target, "key": roles.key, "weights": roles.weights}
    lines += [f"{role} {format_word(column)}" for role, column in columns_by_role.items() if column is not None]
    if roles.ignored:
        lines.append(_format_ignore(roles.ignored))
    if immutable:
        lines.append(_format_immutable(immutable))
    return lines


def _format_constraints(never: Iterable[Complex], payoffs: Payoffs | None) -> list[list[str]]:
    return [
        list(map(format_never, never)),
        _format_payoffs(payoffs) if payoffs else [],
    ]


def _format_payoffs(payoffs: Payoffs) -> list[str]:
    rows = [["action", *map(format_block_cell, payoffs.classes)]]
    rows += [
        [format_block_cell(action), *map(format_number, amounts)]
        for action, amounts in zip(payoffs.actions, payoffs.amounts)
    ]
    return ["payoffs {", align_block("".join(", ".join(row) + "\n" for row in rows)).rstrip(), "}"]
