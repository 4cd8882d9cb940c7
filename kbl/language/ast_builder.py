"""Transformation of parse trees into statements, with one method for each grammar rule."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched, count
from typing import Any

from lark import Token, Tree
from lark.visitors import Transformer_NonRecursive

from kbl.language import domains
from kbl.language.limits import MAX_ARITY, MAX_DIGITS, MAX_NESTING, make_nesting_error
from kbl.language.statements import (
    FORMAT_VERSION,
    READABLE_FORMAT_VERSIONS,
    Derivation,
    Expression,
    FormulaCall,
    FormulaConstant,
    GoalExample,
    ImmutableDeclaration,
    Include,
    NeverConstraint,
    OperationalDeclaration,
    ProvenanceBlock,
    RoleDeclaration,
    SourceWord,
    TableBlock,
    TableFile,
    WrittenBlock,
    WrittenModel,
    WrittenRule,
    WrittenRules,
    WrittenSelector,
)
from kbl.model.attributes import Attribute, Kind
from kbl.model.block_lines import iter_block_lines
from kbl.model.literals import QUOTED_TEXT, unquote
from kbl.model.results import ClauseSet
from kbl.model.terms import (
    CONS,
    DECLARATION_GOALS,
    NIL,
    POWER_SIGNATURES,
    Clause,
    Struct,
    Term,
    Var,
    as_goal,
    get_variables,
    make_declaration,
    make_list,
    make_structure,
    parse_constant,
    parse_numeral,
    split_conjunction,
)
from kbl.readers.options import NO_HEADER, ReadOptions, make_read_options
from kbl.support.errors import KblError, LimitError, Position, check_distinct
lazy from kbl.language.rule_conclusions import convert_to_expression, has_statistics
lazy from kbl.logic.temporal import format_quantity, parse_temporal_atom
lazy from kbl.model.situations import Situation

# In a source of more characters, equal selectors are one object, and an error in them is reported only at the first.
_MIN_SHARING_LENGTH = 100_000
_PRINTED_WORD = re.compile(r"[^ ,:(){}]+")

_RELATIONS = {"=": "in", "!=": "not in"}
_MIRRORED_OPERATORS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CONTROL_SIGNATURES = {(",", 2), (";", 2), ("not", 1), ("->", 2), ("->", 3)}
_QUOTED_TEXT_OR_COMMENT = re.compile(rf"{QUOTED_TEXT}|#.*")


class UnsupportedFormatError(KblError):
    """The file declares an unsupported format version, so the rest of it is not parsed."""


class AstBuilder(Transformer_NonRecursive[Token, Any]):
    """Transforms each parse tree of one source into a statement, or a list of statements, with positions."""

    def __init__(self, source: str, text: str) -> None:
        super().__init__(visit_tokens=False)
        self.source = source
        self.text = text
        self._anonymous_variable_ids = count()
        self._shared_selectors: dict[str, WrittenSelector] = {}
        # Children are transformed just before their parent, so these describe a node's last child.
        self._last_numeral = ""
        self._last_power_offset = 0

    def _call_userfunc(self, tree: Tree[Token], new_children: Any = None) -> Any:
        """Pass the children as arguments, and let errors propagate without Lark's `VisitError` around them."""
        return getattr(self, tree.data)(*new_children)

    def _get_position(self, token: Token) -> Position:
        return self._get_substring_position(token, 0, token)

    def _get_substring_position(self, token: Token, offset: int, substring: str) -> Position:
        return Position(self.source, token.line or 0, (token.column or 0) + offset, len(substring), self.text)

    def _make_word(self, token: Token) -> SourceWord:
        return SourceWord(unquote(token), self._get_position(token))

    def _make_path(self, token: Token) -> SourceWord:
        """Return a quoted path, in which a backslash is a separator and never an escape."""
        return SourceWord(re.sub(r"\\+", "/", token[1:-1]), self._get_position(token))

    # Declarations

    def version(self, number: Token) -> list[Any]:
        if number not in map(str, READABLE_FORMAT_VERSIONS):
            message = f"this file has format version {number}, and this kbl reads versions 1 to {FORMAT_VERSION}"
            raise UnsupportedFormatError(
                message, self._get_position(number), "a newer file needs a newer kbl" if number > "1" else None
            )
        return []

    def include(self, path: Token) -> Include:
        return Include(self._make_path(path))

    def attribute_declaration(self, *children: Any) -> list[Attribute]:
        *names, domain, format_options = children
        if format_options:
            domain = domains.apply_cell_format(domain, format_options)
        return [replace(domain, name=unquote(name), position=self._get_position(name)) for name in names]

    def derivation(self, name: Token, expression: Expression) -> Derivation:
        _check_depth(expression, self._get_position(name))
        return Derivation(self._make_word(name), expression)

    def role(self, role: Token, *names: Token) -> list[RoleDeclaration]:
        if len(names) > 1 and role != "ignore":
            raise KblError(f"{role} takes one column, got {len(names)}", self._get_position(names[1]))
        return [RoleDeclaration(str(role), self._make_word(name)) for name in names]

    def immutable(self, *names: Token) -> list[ImmutableDeclaration]:
        return [ImmutableDeclaration(self._make_word(name)) for name in names]

    def examples_from(self, path: Token, options: ReadOptions) -> TableFile:
        return TableFile(self._make_path(path), options)

    def facts_from(self, name: Token, path: Token, options: ReadOptions) -> TableFile:
        return TableFile(self._make_path(path), options, self._make_word(name))

    def instances_from(self, kind: Token, name: Token, path: Token, options: ReadOptions) -> TableFile:
        return TableFile(self._make_path(path), options, self._make_word(name), polarity=kind == "positive")

    def read_options(self, sheet: Token | None, encoding: Token | None, header: Token | None) -> ReadOptions:
        header_row = None if header is None else self._parse_header_row(header)
        try:
            return make_read_options(sheet and unquote(sheet), encoding and unquote(encoding), header_row)
        except KblError as error:
            assert encoding is not None
            hint = "give a name such as utf-8, windows-1250, gbk or shift_jis"
            raise KblError(f"unknown encoding {unquote(encoding)!r}", self._get_position(encoding), hint) from error

    def _parse_header_row(self, token: Token) -> int:
        if token.type == "NO_HEADER":
            return NO_HEADER
        if not re.fullmatch("[1-9][0-9]{0,8}", token):
            raise KblError(f"header must be a row number from 1, got {str(token)!r}", self._get_position(token))
        return int(token)

    def operational(self, *signatures: OperationalDeclaration) -> list[OperationalDeclaration]:
        return list(signatures)

    def signature(self, name: Token, arity: Token) -> OperationalDeclaration:
        if not (arity.isdecimal() and len(arity) <= len(str(MAX_ARITY))):
            raise KblError(
                f"expected the number of arguments, got {str(arity)!r}",
                self._get_position(arity),
                "write it like parent/2",
            )
        return OperationalDeclaration((unquote(name), int(arity)), self._get_position(name))

    def never(self, selectors: tuple[WrittenSelector, ...]) -> NeverConstraint:
        return NeverConstraint(selectors)

    def examples(self, table: Token) -> TableBlock:
        return TableBlock("examples", *self._get_table_body(table))

    def payoffs(self, table: Token) -> TableBlock:
        return TableBlock("payoffs", *self._get_table_body(table))

    def _get_table_body(self, table: Token) -> tuple[str, Position]:
        """Return the lines between the braces of a TABLE token, and the position of the first."""
        first_line = Position(self.source, (table.line or 0) + 1, 0, 1, self.text)
        return table[table.index("\n") + 1 : table.rindex("\n") + 1], first_line

    # Domains

    def listed_domain(self, members: list[Any] | None) -> Attribute:
        members = members or []
        is_open = bool(members) and isinstance(members[-1], Token)
        if is_open:
            members = members[:-1]
        return domains.make_listed_domain(self._reject_ellipsis(members), is_open)

    def cell_format(self, *tokens: Token) -> list[tuple[SourceWord, ...]]:
        return list(batched(map(self._make_word, tokens), 2, strict=True))

    def members(self, *members: Any) -> list[Any]:
        return list(members)

    def member(self, name: Token, members: list[Any] | None = None) -> domains.DomainMember | Token:
        return name if name.type == "OPEN" else (self._make_word(name), members and self._reject_ellipsis(members))

    def _reject_ellipsis(self, members: list[Any]) -> list[domains.DomainMember]:
        """Return `members`, or raise if one of them is the `...` token."""
        if ellipsis := next((member for member in members if isinstance(member, Token)), None):
            raise KblError("'...' can only end a plain list of values", self._get_position(ellipsis))
        return members

    def ordered_domain(self, *values: Token) -> Attribute:
        return domains.make_ordered_domain([self._make_word(value) for value in values])

    def typed_domain(self, kind: Token, low: Token | None, high: Token | None) -> Attribute:
        return domains.make_typed_domain(
            self._make_word(kind), *(self._make_word(bound) if bound else None for bound in (low, high))
        )

    def open_integer_domain(self, kind: Token, ellipsis: Token) -> Attribute:
        if kind != Kind.INTEGER:
            raise KblError(f"only the type integer can be open, got {str(kind)!r}", self._get_position(ellipsis))
        return Attribute("", Kind.INTEGER, may_widen=True)

    # Rules

    def rules(self, name: Token, target: Token, *rules: WrittenRule) -> WrittenRules:
        return WrittenRules(self._make_word(name), self._make_word(target), rules)

    def rule(
        self,
        name: Token | None,
        condition: Token | tuple[WrittenSelector, ...],
        conclusion: Token | Expression,
        counts: Any,
        note: Token | None,
    ) -> WrittenRule:
        formula = None
        if isinstance(conclusion, Token):
            label = self._make_word(conclusion)
            if has_statistics(counts or (), label):
                formula = convert_to_expression(label, is_quoted=conclusion.startswith('"'))
        else:
            _check_depth(conclusion, Position(self.source))
            formula, label = conclusion, _get_first_word(conclusion)
        return WrittenRule(
            None if isinstance(condition, Token) else condition,
            label,
            counts or (),
            self._make_word(name) if name else None,
            unquote(note) if note else None,
            formula,
        )

    def counts(self, *tokens: Token) -> tuple[tuple[SourceWord, float], ...]:
        return _parse_counts(map(self._make_word, tokens))

    def printed_counts(self, token: Token) -> tuple[tuple[SourceWord, float], ...]:
        return _parse_counts(self._split_words(token, 0, token))

    def complex(self, *parts: WrittenSelector | Token) -> tuple[WrittenSelector, ...]:
        return tuple([*(self._split_selectors(part) if isinstance(part, Token) else [part]) for part in parts])

    def comparison_selector(self, name: Token, operator: Token, value: Token, unknown: Token | None) -> WrittenSelector:
        return WrittenSelector(
            self._make_word(name),
            ((_RELATIONS.get(operator, str(operator)), (self._make_word(value),)),),
            bool(unknown),
        )

    def _split_selectors(self, token: Token) -> Iterator[WrittenSelector]:
        """Yield the selectors of a SELECTORS token."""
        offset = 0
        for spelling in token[1:-1].split("]["):
            if (selector := self._shared_selectors.get(spelling)) is None:
                selector = self._parse_printed_selector(token, offset + 1, spelling)
                if len(self.text) > _MIN_SHARING_LENGTH:
                    self._shared_selectors[spelling] = selector
            yield selector
            offset += len(spelling) + len("][")

    def _parse_printed_selector(self, token: Token, offset: int, spelling: str) -> WrittenSelector:
        words = self._split_words(token, offset, spelling)
        if spelling.endswith("}"):
            relation = spelling.partition(" {")[0].partition(" ")[2]
            return WrittenSelector(words[0], ((relation, tuple(words[2 + relation.count(" ") :])),))
        if len(words) == 3:
            name, operator, value = words
            return WrittenSelector(name, ((_RELATIONS.get(operator.text, operator.text), (value,)),))
        low, low_operator, name, high_operator, high = words
        return WrittenSelector(name, ((_MIRRORED_OPERATORS[low_operator.text], (low,)), (high_operator.text, (high,))))

    def _split_words(self, token: Token, offset: int, text: str) -> list[SourceWord]:
        """Return the words and operators of `text`, which starts at `offset` in `token`."""
        return [
            SourceWord(match[0], self._get_substring_position(token, offset + match.start(), match[0]))
            for match in _PRINTED_WORD.finditer(text)
        ]

    def interval_selector(
        self, left: Token, left_operator: Token, name: Token, right_operator: Token, right: Token, unknown: Token | None
    ) -> WrittenSelector:
        if left_operator not in _MIRRORED_OPERATORS or left_operator[0] != right_operator[0]:
            raise KblError(
                "the two signs must point the same way",
                self._get_position(right_operator),
                "write it like [1 < x <= 5]",
            )
        relations = (
            (_MIRRORED_OPERATORS[left_operator], (self._make_word(left),)),
            (str(right_operator), (self._make_word(right),)),
        )
        return WrittenSelector(self._make_word(name), relations, bool(unknown))

    def membership_selector(
        self, name: Token, operator: Token, values: tuple[SourceWord, ...], unknown: Token | None
    ) -> WrittenSelector:
        return WrittenSelector(self._make_word(name), ((" ".join(operator.split()), values),), bool(unknown))

    def known_selector(self, name: Token, phrase: Token) -> WrittenSelector:
        unknown = phrase.endswith("unknown")
        return WrittenSelector(self._make_word(name), (("in" if unknown else "not in", ()),), unknown)

    def values(self, *values: Token) -> tuple[SourceWord, ...]:
        return tuple(map(self._make_word, values))

    # Formulas and terms

    def infix(self, left: Any, operator: Token, right: Any) -> FormulaCall | Struct:
        """Return a term in a clause, or a call in a formula, where `a - b + c` is one sum of `a`, `-b` and `c`."""
        if not isinstance(left, Expression):
            left_position = None if operator.type == "COMPARISON" else getattr(left, "position", None)
            if operator.type == "POWER":
                self._last_power_offset = operator.start_pos or 0
            return make_structure(str(operator), (left, right), left_position or self._get_position(operator))
        if operator == "^":
            raise KblError("a formula has no operator ^", self._get_position(operator), "write a power with **")
        word = self._make_word(operator)
        if isinstance(left, FormulaCall) and len(left.operands) > 1:
            if left.operator.text == operator != "**":
                return FormulaCall(word, (*left.operands, right))
            if (left.operator.text, operator) == ("+", "-"):
                return FormulaCall(left.operator, (*left.operands, FormulaCall(word, (right,))))
            if (left.operator.text, operator) == ("-", "+"):
                negated_terms = (FormulaCall(left.operator, (term,)) for term in left.operands[1:])
                return FormulaCall(word, (left.operands[0], *negated_terms, right))
        return FormulaCall(word, (left, right))

    def unary_minus(self, operator: Token, operand: Any) -> Any:
        if isinstance(operand, Expression):
            return FormulaCall(self._make_word(operator), (operand,))
        if isinstance(operand, Struct) and operand.signature in POWER_SIGNATURES and self._is_sign_of_base(operator):
            base, exponent = operand.args
            return replace(operand, args=(self._negate_term(operator, base), exponent))
        return self._negate_term(operator, operand)

    def _negate_term(self, minus: Token, term: Term) -> Term:
        return -term if isinstance(term, int | float) else Struct("-", (term,), self._get_position(minus))

    def _is_sign_of_base(self, minus: Token) -> bool:
        """Return whether `minus` is part of the last power's base, as Prolog reads `-2 ** 2` and `-(A + B) ** 2`."""
        base_text = _QUOTED_TEXT_OR_COMMENT.sub("text", self.text[minus.end_pos : self._last_power_offset])
        if base_text.startswith("("):
            return base_text.count("(") == base_text.count(")")  # otherwise the parentheses enclose the whole power
        return base_text[:1].isdigit()

    def formula_leaf(self, token: Token) -> Expression:
        return self._make_word(token) if token.type == "NAME" else FormulaConstant(self._make_word(token))

    def function_call(self, name: Token, *operands: Expression) -> FormulaCall:
        return FormulaCall(self._make_word(name), operands)

    def atomic(self, token: Token) -> Term:
        if token.type == "NAME" and (token[0] == "_" or token[0].isupper()):
            return Var(
                f"_#{next(self._anonymous_variable_ids)}" if token == "_" else str(token), self._get_position(token)
            )
        if token.type == "NUMBER" and (len(token) > MAX_DIGITS or float(token) == float("inf")):
            raise LimitError(f"a number may have {MAX_DIGITS} digits at most", self._get_position(token))
        if token.type == "NUMBER":
            self._last_numeral = str(token)
            return parse_numeral(self._last_numeral)
        self._last_numeral = ""
        if token.type in ("TIME", "DURATION"):
            if (quantity := parse_temporal_atom(str(token))) is None:
                raise KblError(f"{token} is not a valid {token.type.lower()}", self._get_position(token))
            return format_quantity(quantity)
        return parse_constant(unquote(token))

    def structure(self, name: Token, arguments: tuple[Term, ...]) -> Struct:
        return Struct(unquote(name), arguments, self._get_position(name), self._get_numeral(arguments[-1]))

    def _get_numeral(self, last_argument: Term) -> str | None:
        """Return the source text of `last_argument` if it is a number that prints differently, such as `1.10`."""
        if isinstance(last_argument, int | float) and isinstance(parse_constant(self._last_numeral), str):
            sign = "-" if last_argument < 0 else ""
            return sign + self._last_numeral if self._last_numeral else None
        return None

    def arguments(self, *terms: Term) -> tuple[Term, ...]:
        return terms

    def named_structure(self, name: Token, *pairs: tuple[str, Term]) -> Struct:
        column_names, arguments = zip(*pairs)
        return Struct(unquote(name), arguments, self._get_position(name), column_names=column_names)

    def named_argument(self, name: Token, value: Term) -> tuple[str, Term]:
        return unquote(name), value

    def if_then(self, condition: Term, then: Term) -> Struct:
        return Struct("->", (condition, then), getattr(condition, "position", None))

    def negation(self, operator: Token, goal: Term) -> Struct:
        return Struct("not", (goal,), self._get_position(operator))

    # Other model types, and provenance

    def model(self, kind: Token, name: Token, target: Token, *children: Token | None) -> WrittenModel:
        *tested_names, body = children
        assert body is not None
        lines = tuple(line.removeprefix("  ") for line in body.split("\n")[1:-1])
        tested_attributes = tuple(self._make_word(token) for token in tested_names if token)
        _, position = self._get_table_body(body)
        return WrittenModel(
            self._make_word(name), self._make_word(target), self._make_word(kind), tested_attributes, lines, position
        )

    def block_model(self, keyword: Token, name: Token, body: Token) -> WrittenBlock:
        return WrittenBlock(self._make_word(name), str(keyword), tuple(iter_block_lines(*self._get_table_body(body))))

    def provenance(self, name: Token, *entries: tuple[str, list[str]]) -> ProvenanceBlock:
        return ProvenanceBlock(unquote(name), dict(entries))

    def entry(self, key: Token, *values: Token) -> tuple[str, list[str]]:
        return unquote(key), [unquote(value) for value in values]

    # Clauses

    def clauses(self, name: Token, *clauses: Clause) -> ClauseSet:
        return ClauseSet(clauses, name=unquote(name), position=self._get_position(name))

    def case(self, name: Token, *clauses: Clause) -> Situation:
        for clause in clauses:
            if clause.body or not clause.head.ground:
                hint = "a capital starts a variable, so write such a name in quotes"
                raise KblError("a case holds only facts without variables", clause.head.position, hint)
        facts = tuple(clause.head for clause in clauses)
        return Situation(facts, name=unquote(name), position=self._get_position(name))

    def clause(self, head: Term, body: Term | None, full_stop: Token) -> Clause:
        goal = self._make_goal(head, self._get_position(full_stop))
        if goal.signature in _CONTROL_SIGNATURES:
            raise KblError(
                "a clause has one head", goal.position, "end each fact with '.', and put ':-' before conditions"
            )
        return Clause(goal, () if body is None else self._make_goals(body, goal.position))

    def directive(self, keyword: Token, *children: Any) -> list[Clause]:
        if keyword not in DECLARATION_GOALS:
            hint = "the directives are table and dynamic; a file named *.pl may have Prolog's others"
            raise KblError(f"unknown directive {keyword}", self._get_position(keyword), hint)
        *declarations, _ = children
        return [make_declaration(keyword, entry.signature, entry.position) for entry in declarations]

    def fact(self, token: Token) -> Clause:
        name, _, argument_text = token[:-2].partition("(")
        position = self._get_substring_position(token, 0, name)
        return Clause(Struct(name, tuple(parse_constant(part.strip()) for part in argument_text.split(",")), position))

    def instance(self, kind: Token, term: Term, full_stop: Token) -> GoalExample:
        goal = self._make_goal(term, self._get_position(kind))
        for variable in get_variables(goal):
            hint = f'a capital starts a variable, so write "{variable}" in quotes'
            raise KblError(f"an example cannot hold the variable {variable}", variable.position, hint)
        return GoalExample(goal, kind == "positive")

    def query(self, term: Term, full_stop: Token | None = None) -> tuple[Struct, ...]:
        return self._make_goals(term, Position(self.source, 1, 1, 1, self.text))

    def _make_goals(self, term: Term, fallback_position: Position | None) -> tuple[Struct, ...]:
        return tuple(self._make_goal(part, fallback_position) for part in split_conjunction(term))

    def _make_goal(self, term: Term, fallback_position: Position | None) -> Struct:
        """Convert `term` to a goal. A bare atom becomes a call, also inside a control construct."""
        goal = as_goal(term)
        if goal is None:
            hint = "a capital starts a variable, so quote such a name" if isinstance(term, Var) else None
            raise KblError(f"{term} cannot be a goal", getattr(term, "position", fallback_position), hint)
        _check_depth(goal, goal.position or fallback_position)
        if goal.signature in _CONTROL_SIGNATURES:
            return replace(
                goal, args=tuple(self._make_goal(part, goal.position or fallback_position) for part in goal.args)
            )
        return goal if goal.position else replace(goal, position=fallback_position)

    def list_term(self, items: tuple[Term, ...] | None, tail: Term | None) -> Term:
        return make_list(items or (), NIL if tail is None else tail)


def _parse_counts(words: Iterable[SourceWord]) -> tuple[tuple[SourceWord, float], ...]:
    """Return the pairs of `words`, in which labels and numbers alternate."""
    pairs = list(batched(words, 2, strict=True))
    check_distinct(label for label, _ in pairs)
    return tuple((label, domains.parse_magnitude(number, Kind.NUMBER)) for label, number in pairs)


def _get_first_word(expression: Expression) -> SourceWord:
    match expression:
        case FormulaCall(operator, operands):
            return _get_first_word(operands[0]) if operands else operator
        case WrittenSelector():
            return expression.attribute
        case FormulaConstant(word):
            return word
    return expression


def _check_depth(root: Expression | Term, position: Position | None) -> None:
    """Raise if `root` is nested deeper than `MAX_NESTING`. The tail of a list adds no depth."""
    stack = [(root, 0)]
    while stack:
        node, depth = stack.pop()
        if depth > MAX_NESTING:
            raise make_nesting_error(position)
        if isinstance(node, FormulaCall):
            stack.extend((operand, depth + 1) for operand in node.operands)
        elif isinstance(node, Struct):
            for index, argument in enumerate(node.args):
                is_list_tail = node.name == CONS and index > 0
                stack.append((argument, depth if is_list_tail else depth + 1))
