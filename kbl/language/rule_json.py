"""Deserialisation of the JSON that `learn --json` and `export --to json` write."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from kbl.language import domains
from kbl.language.limits import MAX_NESTING, make_nesting_error
from kbl.language.migration import migrate_format_1_notes, migrate_format_1_statement
from kbl.language.parser import parse_rule, parse_statements
from kbl.language.provenance_blocks import ResultMetadata
from kbl.language.statements import (
    RoleDeclaration,
    SourceWord,
    Statement,
    WrittenModel,
    WrittenResult,
    WrittenRule,
    WrittenRules,
    WrittenSelector,
)
from kbl.model.literals import format_word, normalize_number
from kbl.model.numeric_rules import STATISTIC_NAMES
from kbl.model.payoffs import Payoffs
from kbl.model.provenance import Provenance
from kbl.model.results import Result, compute_json_checksum
from kbl.support.errors import KblError, Position

_RELATIONS = {"in": "in", "not_in": "not in", ">": ">", ">=": ">=", "<": "<", "<=": "<="}
_SURROGATE = re.compile("[\ud800-\udfff]")
# Those of `else` are entries of the result, with the prefix `default_`.
_RULE_DETAILS = ("counts", *STATISTIC_NAMES, "name", "note")


def read_rule_json(text: str, source: str) -> list[Statement] | None:
    """Return the statements of rule JSON, or None if `text` is any other JSON, such as a table."""
    try:
        document = json.loads(text)
    except RecursionError:
        raise make_nesting_error(Position(source)) from None
    except ValueError:
        return None
    if not (isinstance(document, dict) and ("results" in document or ("name" in document and _is_result(document)))):
        return None
    _check_values(document, Position(source))
    try:
        results = document.get("results", [document])
        return [*_ResultReader(Position(source)).iter_statements(result) for result in results]
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else "a field has the wrong type"
        raise KblError(f"this is not kbl's rule JSON: {reason}", Position(source)) from error


def _check_values(document: dict[str, Any], position: Position) -> None:
    """Raise `KblError` for what JSON permits and the language does not: deep nesting, huge numbers and surrogates."""
    values: list[Any] = [document]
    for _ in range(MAX_NESTING + 1):
        containers = [value for value in values if isinstance(value, dict | list)]
        for value in values:
            if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
                raise KblError(f"the string {value[:40]!a} has an escape that is not a character", position)
            if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
                raise KblError(f"{str(value)[:40]} is not a finite 64-bit number", position)
        if not containers:
            return
        values = [*(chain(*entry.items()) if isinstance(entry, dict) else entry) for entry in containers]
    raise make_nesting_error(position)


def _is_result(document: dict[str, Any]) -> bool:
    has_model_block = {"kind", "tested"} <= document.keys() or {"block", "body"} <= document.keys()
    return has_model_block or isinstance(document.get("rules", document.get("clauses")), list)


def _read_metadata(document: dict[str, Any]) -> ResultMetadata:
    notes = tuple(map(str, document.get("notes", ())))
    if "provenance" not in document:
        return migrate_format_1_notes(notes)
    entries = {key: [str(value) for value in values] for key, values in document["provenance"].items()}
    return ResultMetadata(Provenance.from_entries(entries, compute_json_checksum(document)), notes)


class _ResultReader:
    """Converts the JSON object of one result to statements, all at `position`."""

    def __init__(self, position: Position) -> None:
        self.position = position

    def _make_word(self, value: Any) -> SourceWord:
        return SourceWord(value if isinstance(value, str) else json.dumps(value), Position(self.position.source))

    def iter_statements(self, document: dict[str, Any]) -> Iterator[Statement]:
        statements = self._iter_written_statements(document)
        is_format_1 = "provenance" not in document and "version" not in document
        return map(migrate_format_1_statement, statements) if is_format_1 else statements

    def _iter_written_statements(self, document: dict[str, Any]) -> Iterator[Statement]:
        for attribute in document.get("attributes", ()):
            yield from self._read_attribute(attribute)
        yield from parse_statements("\n".join(document.get("theory", ())), self.position.source)
        if "key" in document:
            yield RoleDeclaration("key", self._make_word(document["key"]))
        if "payoffs" in document:
            yield self._read_payoffs(document["payoffs"])
        metadata = _read_metadata(document)
        for statement in self._read_model(document):
            yield metadata.attach_to(statement) if isinstance(statement, Result | WrittenResult) else statement

    def _read_payoffs(self, amounts_by_action: dict[str, dict[str, float]]) -> Payoffs:
        rows = list(amounts_by_action.values())
        classes = tuple(rows[0])
        # Unlike float(), adding 0.0 raises TypeError for an amount that is text.
        amounts = tuple(tuple(normalize_number(row[label] + 0.0) for label in classes) for row in rows)
        return Payoffs(tuple(amounts_by_action), classes, amounts)

    def _read_model(self, document: dict[str, Any]) -> list[Statement]:
        name = self._make_word(document["name"])
        if "block" in document:
            heading = f"{format_word(document['block'])} {format_word(document['name'])} {{"
            return parse_statements("\n".join([heading, *document["body"], "}"]), self.position.source)
        if "body" in document:
            tested_attributes = tuple(map(self._make_word, document["tested"]))
            body = tuple(map(str, document["body"]))
            return [
                WrittenModel(
                    name,
                    self._make_word(document["target"]),
                    self._make_word(document["kind"]),
                    tested_attributes,
                    body,
                )
            ]
        if "rules" not in document:
            lines = [f"clauses {format_word(document['name'])} {{", *document["clauses"], "}"]
            return parse_statements("\n".join(lines), self.position.source)
        read_rule = self._read_numeric_rule if document.get("numeric") else self._read_rule
        rules = [read_rule(rule["if"], rule) for rule in document["rules"]]
        if document.get("default") is not None:
            entry = {key: document[f"default_{key}"] for key in _RULE_DETAILS if f"default_{key}" in document}
            rules.append(read_rule(None, {"then": document["default"], **entry}))
        return [WrittenRules(name, self._make_word(document["target"]), tuple(rules))]

    def _read_attribute(self, entry: dict[str, Any]) -> Iterator[Statement]:
        if "formula" in entry:
            yield from parse_statements(
                f"attribute {format_word(entry['name'])} = {entry['formula']}", self.position.source
            )
            return
        values = [self._make_word(value) for value in entry.get("values", ())]
        if entry["kind"] == "ordered":
            domain = domains.make_ordered_domain(values)
        elif entry["kind"] == "hierarchy":
            children = defaultdict(list)
            for node, parent in entry["parents"].items():
                children[parent].append(node)
            domain = domains.make_listed_domain(self._read_members(children, group=None, depth=0), is_open=False)
        elif entry["kind"] == "nominal":
            domain = domains.make_listed_domain(
                [(value, None) for value in values], bool(entry.get("open", not values))
            )
        else:
            bounds = (self._make_word(entry[key]) if key in entry else None for key in ("min", "max"))
            domain = domains.make_typed_domain(self._make_word(entry["kind"]), *bounds)
        format_options = [tuple(map(self._make_word, option)) for option in entry.get("format", {}).items()]
        domain = domains.apply_cell_format(domain, format_options)
        is_open_integer = entry["kind"] == "integer" and bool(entry.get("open"))
        yield replace(
            domain, name=self._make_word(entry["name"]).text, may_widen=is_open_integer, position=self.position
        )

    def _read_members(
        self, children: dict[str | None, list[str]], group: str | None, depth: int
    ) -> list[domains.DomainMember]:
        """Return the subtree of a hierarchy below `group`, which is None for the root."""
        if depth > MAX_NESTING:
            raise make_nesting_error(self.position)
        return [
            (self._make_word(node), self._read_members(children, node, depth + 1) if node in children else None)
            for node in children[group]
        ]

    def _read_rule(self, conditions: list[dict[str, Any]] | None, entry: dict[str, Any]) -> WrittenRule:
        """Return a rule, which is the default rule if `conditions` is None."""
        selectors = None if conditions is None else tuple([*self._read_selectors(test) for test in conditions])
        # Unlike float(), adding 0.0 raises TypeError for a count that is text.
        class_counts = tuple((self._make_word(name), count + 0.0) for name, count in entry.get("counts", {}).items())
        rule_name = None if entry.get("name") is None else self._make_word(entry["name"])
        note = self._make_word(entry["note"]).text if entry.get("note") else None
        return WrittenRule(selectors, self._make_word(entry["then"]), class_counts, rule_name, note)

    def _read_numeric_rule(self, conditions: list[dict[str, Any]] | None, entry: dict[str, Any]) -> WrittenRule:
        statistics = {key: entry[key] for key in STATISTIC_NAMES if key in entry}
        rule = self._read_rule(conditions, entry | {"counts": statistics})
        return replace(rule, formula=parse_rule(f"else -> ({rule.label.text})", self.position.source).formula)

    def _read_selectors(self, selector: dict[str, Any]) -> Iterator[WrittenSelector]:
        name = self._make_word(selector["attribute"])
        unknown = bool(selector.get("unknown"))
        if unknown_fields := selector.keys() - {"attribute", "unknown", *_RELATIONS}:
            raise KblError(f"a selector on {name.text} has the unknown field {min(unknown_fields)!r}", self.position)
        for key in ("in", "not_in"):
            if key in selector:
                values = [] + selector[key]  # raises TypeError unless the field is a list
                yield WrittenSelector(name, ((_RELATIONS[key], tuple(map(self._make_word, values))),), unknown)
        if bounds := tuple(
            (relation, (self._make_word(selector[relation]),))
            for relation in _RELATIONS
            if relation[0] in "<>" and relation in selector
        ):
            yield WrittenSelector(name, bounds, unknown)
