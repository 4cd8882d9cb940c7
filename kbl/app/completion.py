"""Completion of the language, for the REPL and the language server."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.predicates import get_provided_signatures
from kbl.language.domains import TYPE_NAMES
from kbl.language.keywords import BODY_KEYWORDS, INNER_KEYWORDS, KEYWORDS
from kbl.language.parser import list_expected_terminals
from kbl.logic.checks import BUILTINS
from kbl.model.attributes import Attribute
from kbl.model.formulas import FUNCTION_NAMES
from kbl.model.literals import QUOTED_TEXT, format_identifier, format_word, unquote
from kbl.model.terms import DECLARATION_GOALS, format_term, parse_constant

_MAX_CANDIDATES = 500
_NAME = rf"{QUOTED_TEXT}|[\w.-]+"
_IN_SELECTOR = re.compile(rf"\[\s*(?:(?P<attribute>{_NAME})\s*(?:[=<>!]|\s(?:not\s+)?in\b)[^\[\]]*)?$")
_IN_VALUE_ARGUMENT = re.compile(rf"(?P<attribute>{_NAME})\([^(),]*,\s*$")
_IN_RESULT_ARGUMENT = re.compile(r"\b(predicted|decided_by|mentions|posterior)\(\s*$")
_RULE_START = re.compile(r"\s*(add|edit|else)\b|[^(]*\[")  # the REPL's commands take a rule outside any block
_BLOCK_BOUNDARY = re.compile(rf"^(?:{'|'.join(KEYWORDS)})\b.*\{{.*|^[ \t]*\}}", re.MULTILINE)
# Clauses follow the other keywords.
_DECLARATION = re.compile(rf"(?!positive|negative|operational|clauses|case)({'|'.join(KEYWORDS)})\s+[^\s(]*|:-\s*$")


@dataclass(frozen=True)
class CompletionCandidate:
    text: str
    kind: str  # keyword, attribute, value, function, predicate or result


def complete_text(kb: KnowledgeBase, text: str) -> tuple[str, list[CompletionCandidate]]:
    """Return the incomplete word at the end of `text`, and the candidates that can replace it."""
    earlier_text, _, line = text.rpartition("\n")
    heading = _find_open_block(earlier_text)
    prefix = _get_incomplete_word(line)
    candidates = dict.fromkeys(_list_candidates(kb, heading, line.removesuffix(prefix)))
    matches = [candidate for candidate in candidates if candidate.text.lstrip('"').startswith(prefix.lstrip('"'))]
    return prefix, matches[:_MAX_CANDIDATES]


def _find_open_block(text: str) -> str:
    """Return the first line of the block that `text` leaves open, or an empty string."""
    *_, last_line = "", *_BLOCK_BOUNDARY.findall(text)
    return "" if "}" in last_line else last_line


def list_case_completions(kb: KnowledgeBase, text: str, include_target: bool = False) -> list[str]:
    """Return `text`, a case such as `a=x,b=`, with each name or value that can replace its last word."""
    last_pair = text.rpartition(",")[2]
    name, separator, value = last_pair.partition("=")
    if separator:
        words = kb.attributes[name].values if name in kb.attributes else ()
        return [text.removesuffix(value) + word for word in words if word == format_word(word)]
    return [
        f"{text.removesuffix(name)}{attribute.name}="
        for attribute in kb.attributes.values()
        if not kb.is_derived(attribute) and (include_target or attribute != kb.target)
    ]


def _get_incomplete_word(line: str) -> str:
    if line.count('"') % 2:  # inside a string
        pattern = r'"[^"]*$'
    elif "[" in line or "->" in line or line.startswith(KEYWORDS):  # outside clauses, a word may contain . and -
        pattern = r"(?:\w[\w.-]*)?$"
    else:
        pattern = r"\w*$"
    match = re.search(pattern, line)
    return match[0] if match else ""


def _list_candidates(kb: KnowledgeBase, heading: str, line: str) -> list[CompletionCandidate]:
    """Return every word that can follow `line`, which is in the block with the first line `heading` if there is one."""
    match heading.split()[:1]:
        case ["examples" | "payoffs" | "model" | "provenance"]:
            return []
        case [keyword] if keyword in BODY_KEYWORDS:
            attributes = _list_attributes(kb) if keyword == "network" and line.strip() else []
            return _make_candidates("keyword", BODY_KEYWORDS[keyword]) + attributes
    expected_terminals = list_expected_terminals(f"{heading}\n{line}" if heading else line)
    phrases = [*phrases for terminal, phrases in INNER_KEYWORDS.items() if terminal in expected_terminals]
    keywords = _make_candidates("keyword", phrases if heading or line.strip() else KEYWORDS)
    if expected_terminals and expected_terminals.isdisjoint(("WORD", "NAME")):
        return keywords
    if selector := _IN_SELECTOR.search(line):
        if selector["attribute"] is None:
            return _list_attributes(kb)
        return _list_values(kb.attributes.get(unquote(selector["attribute"])))
    if (heading.startswith("rules") or _RULE_START.match(line)) and "->" in line:
        target_match = re.search(rf"\sfor\s+({_NAME})", heading)
        target = kb.attributes.get(unquote(target_match[1])) if target_match else kb.target
        return _list_operands(kb) if target and target.numeric else _list_values(target)
    if heading.startswith("rules"):
        return keywords
    return keywords + (_list_declaration_words(kb, line) if _DECLARATION.match(line) else _list_goal_words(kb, line))


def _list_declaration_words(kb: KnowledgeBase, line: str) -> list[CompletionCandidate]:
    if re.match(r"(target|key|ignore|weights|immutable)\s|(rules|model)\s.*\sfor\s", line):
        return _list_attributes(kb)
    if re.match(r"attribute\s[^=]*:\s*$", line):
        return _make_candidates("keyword", TYPE_NAMES)
    if re.match(r"attribute\s.*=", line):
        return _list_operands(kb)
    if line.startswith("provenance"):
        return _make_candidates("result", map(format_word, kb.results))
    if line.startswith(":-"):
        return _make_candidates("keyword", DECLARATION_GOALS)
    return []


def _list_goal_words(kb: KnowledgeBase, line: str) -> list[CompletionCandidate]:
    if _IN_RESULT_ARGUMENT.search(line):
        return _make_candidates("result", map(format_term, kb.results))
    if call := _IN_VALUE_ARGUMENT.search(line):
        attribute = kb.attributes.get(unquote(call["attribute"]))
        values = (*attribute.groups, *attribute.values) if attribute else ()
        return _make_candidates("value", (format_term(parse_constant(value)) for value in values))
    learned_signatures = (clause.head.signature for result in kb.results.values() for clause in result.clauses)
    names = {name for name, _ in (*kb.definitions, *get_provided_signatures(kb), *learned_signatures)}
    names |= {name for name, _ in BUILTINS if name[0].isalpha()}
    return _make_candidates("predicate", map(format_term, sorted(names)))


def _list_attributes(kb: KnowledgeBase) -> list[CompletionCandidate]:
    return _make_candidates("attribute", map(format_word, kb.attributes))


def _list_operands(kb: KnowledgeBase) -> list[CompletionCandidate]:
    attributes = _make_candidates("attribute", map(format_identifier, kb.attributes))
    return attributes + _make_candidates("function", FUNCTION_NAMES)


def _list_values(attribute: Attribute | None) -> list[CompletionCandidate]:
    return _make_candidates("value", map(format_word, (*attribute.groups, *attribute.values))) if attribute else []


def _make_candidates(kind: str, texts: Iterable[str]) -> list[CompletionCandidate]:
    return [CompletionCandidate(text, kind) for text in texts]
