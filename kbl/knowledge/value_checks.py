"""Checks for the constants that can never match the value that they were meant for."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from kbl.knowledge.view import KnowledgeView
from kbl.logic.arithmetic import format_literal_hint
from kbl.logic.builtins import AGGREGATIONS, ARITHMETIC_SIGNATURES
from kbl.logic.temporal import format_quantity, parse_temporal_atom
from kbl.model.attributes import Attribute
from kbl.model.fact_files import FactFile
from kbl.model.literals import quote
from kbl.model.operators import ARITHMETIC_OPERATORS
from kbl.model.protocols import SupportsTarget
from kbl.model.terms import (
    UNKNOWN_ATOM,
    Clause,
    Struct,
    Term,
    Var,
    format_term,
    format_term_truncated,
    iter_called_goals,
    iter_subterms,
    parse_constant,
    parse_numeral,
)
from kbl.support.errors import Problem, suggest_name
lazy from kbl.knowledge.solutions import is_numeric_constant


def check_values(kb: KnowledgeView, clauses: Sequence[Clause]) -> list[Problem]:
    """Return a problem for each goal or head of `clauses` that has a value that cannot match."""
    checker = _ValueChecker(kb)
    value_predicates = {*kb.attributes, "cell", "labelled", "predicted"}
    problems: list[Problem] = []
    for clause in clauses:
        if isinstance(clause, FactFile):
            problems += checker.check_fact_file(clause)
            continue
        if not clause.body and clause.head.depth == 1 and clause.head.name not in value_predicates:
            continue  # most of a large file
        goals = [clause.head, *(goal for part in clause.body for goal, _ in iter_called_goals(part))]
        for goal in goals:
            if problem := checker.check_unquoted_names(goal) or checker.check_value(goal):
                problems.append(problem)
        if clause.body:
            problems += checker.check_joins(goals[1:])
    return problems


class _ValueChecker:
    def __init__(self, kb: KnowledgeView) -> None:
        self._kb = kb
        self._respelled_cache: dict[str, dict[Term, str]] = {}

    @cached_property
    def _known_names(self) -> set[str]:
        """The texts of the values, attributes, results and keys, and the atoms in facts."""
        kb = self._kb
        names = {*(attribute.name, *attribute.values, *attribute.groups) for attribute in kb.attributes.values()}
        if kb.source.head.keys is not None:
            names.update(kb.source.head.row_names)
        for entry in kb.theory:
            arguments = entry.head.args
            if isinstance(entry, FactFile):
                arguments = (*(*(column.constants or ()) for column in entry.table.columns),)
            names.update(argument for argument in arguments if isinstance(argument, str))
        return names | kb.results.keys()

    def check_unquoted_names(self, goal: Struct) -> Problem | None:
        """Return a problem if `goal` has an expression, such as `pre-presbyopic`, that spells a known name."""
        if goal.size == 1 + len(goal.args) or goal.signature in ARITHMETIC_SIGNATURES:
            return None
        arguments = goal.args[::2] if goal.signature in AGGREGATIONS else goal.args  # its inner goals are checked apart
        for term in iter_subterms(*arguments):
            if isinstance(term, Struct) and term.signature in ARITHMETIC_OPERATORS:
                text = _spell_expression(term)
                if text in self._known_names:
                    message = f"{text} is read as the expression {term}, which does not match the name {quote(text)}"
                    return Problem(message, goal.position, f"write it in quotes: {quote(text)}")
        return None

    def _find_attribute(self, goal: Struct) -> Attribute | None:
        """Return the attribute whose value is the last argument of `goal`, if there is one."""
        kb = self._kb
        if len(goal.args) == 2 and goal.name in kb.attributes:
            return kb.attributes[goal.name]
        if goal.signature in kb.definitions:
            return None
        match goal.name, goal.args:
            case "cell", (_, str(name), _):
                return kb.attributes.get(name)
            case "labelled", (_, _):
                return kb.target
            case "predicted", (str(name), _, _):
                result = kb.results.get(name)
                return result.target if isinstance(result, SupportsTarget) else kb.target
        return None

    def check_fact_file(self, file: FactFile) -> Iterator[Problem]:
        """Yield a problem for each distinct value that `file` gives an attribute, and that is not one of its values."""
        attribute = self._find_attribute(file.head)
        if attribute and not attribute.numeric:
            for value in file.table.columns[-1].factorize()[1]:
                if problem := self.check_value(Struct(file.predicate, (*file.head.args[:-1], value), file.position)):
                    yield problem

    def check_value(self, goal: Struct) -> Problem | None:
        """Return a problem if `goal` tests an attribute for a term that is not one of its values."""
        attribute = self._find_attribute(goal)
        if attribute is None or isinstance(value := goal.args[-1], Var) or value == UNKNOWN_ATOM:
            return None
        is_defined = goal.signature in self._kb.definitions  # then the theory may give it any term
        if attribute.numeric:
            return None if is_defined else _check_numeric_value(attribute, goal)
        if isinstance(value, Struct):
            if is_defined and (attribute.open or not value.ground):
                return None
            text = _spell_expression(value)
            return _make_problem(attribute, goal, suggest_name(text, attribute.values) or _format_quoting_hint(text))
        if goal.numeral and _is_value(attribute, goal.numeral):
            message = f"{goal.numeral} is read as the number {format_term(value)}, not as a value of {attribute.name}"
            return Problem(message, goal.position, f"write it in quotes: {quote(goal.numeral)}")
        text = value if isinstance(value, str) else format_term(value)
        if _is_value(attribute, text):
            return None
        if spelling := self._get_respelled_values(attribute).get(value):
            return _make_problem(attribute, goal, f"write {quote(spelling)}, in quotes")
        if attribute.open:
            return None
        return _make_problem(attribute, goal, suggest_name(text, (*attribute.values, *attribute.groups)))

    def _get_respelled_values(self, attribute: Attribute) -> dict[Term, str]:
        """Return the values such as `1.0` by their numbers, which do not match them or any other value."""
        if attribute.name not in self._respelled_cache:
            numbers = {parse_numeral(text): text for text in attribute.values}
            self._respelled_cache[attribute.name] = {
                number: text
                for number, text in numbers.items()
                if number != parse_constant(text) and not _is_value(attribute, format_term(number))
            }
        return self._respelled_cache[attribute.name]

    def check_joins(self, goals: Sequence[Struct]) -> Iterator[Problem]:
        """Yield a problem where a value such as `1.0` is looked up in facts that hold its number and not its text."""
        for cell_goal in goals:
            attribute = self._find_attribute(cell_goal)
            if attribute is None or not isinstance(variable := cell_goal.args[-1], Var):
                continue
            if not (respelled := self._get_respelled_values(attribute)):
                continue
            for goal in goals:
                if goal is cell_goal or variable not in goal.args:
                    continue
                index = goal.args.index(variable)
                heads = (clause.head for clause in self._kb.definitions.get(goal.signature, ()))
                if head := next((head for head in heads if head.args[index] in respelled), None):
                    text = quote(respelled[head.args[index]])
                    message = f"the number {head.args[index]} here does not match the value {text} of {attribute.name}"
                    yield Problem(message, head.position, f"write {text}, or declare {attribute.name} a number")


def _is_value(attribute: Attribute, text: str) -> bool:
    return text in attribute.codes or text in attribute.groups


def _check_numeric_value(attribute: Attribute, goal: Struct) -> Problem | None:
    value = goal.args[-1]
    if is_numeric_constant(attribute, value):
        return None
    if isinstance(value, Struct):
        return _make_problem(attribute, goal, "an argument is not evaluated, so compare a variable with =:=")
    if not attribute.temporal:
        return _make_problem(attribute, goal, "write a number, without quotes")
    quantity = parse_temporal_atom(value) if isinstance(value, str) else None
    if quantity and quantity.kind is attribute.kind:
        return _make_problem(attribute, goal, f"write {quote(format_quantity(quantity))}")
    return _make_problem(attribute, goal, format_literal_hint(attribute.kind))


def _make_problem(attribute: Attribute, goal: Struct, hint: str | None) -> Problem:
    return Problem(f"{format_term_truncated(goal.args[-1])} is not a value of {attribute.name}", goal.position, hint)


def _spell_expression(term: Struct) -> str:
    """Return `term` as it is written without spaces."""
    return format_term_truncated(term).replace(" ", "")


def _format_quoting_hint(text: str) -> str:
    return f"for the text, write it in quotes: {quote(text)}"
