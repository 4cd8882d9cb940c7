"""Parsing of a Prolog source into statements: its clauses, and the effects of its directives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from kbl.language.limits import MAX_ARITY, MAX_SYNTAX_ERRORS
from kbl.language.prolog.clauses import ClauseBuilder, WrittenClause, rename_singletons, split_clause
from kbl.language.prolog.operators import MAX_PRIORITY, OPERATOR_TYPES
from kbl.language.prolog.term_parser import TermParser
from kbl.language.statements import Include, InvalidStatement, SourceWord, Statement
from kbl.model.terms import (
    CONS,
    NIL,
    Clause,
    Signature,
    Struct,
    Term,
    as_goal,
    iter_called_goals,
    make_declaration,
    split_conjunction,
    split_list,
)
from kbl.support.errors import KblError, Position, Problem, collect_problems
lazy from kbl.logic.refusals import find_refusal

_IGNORED_DIRECTIVES = ("discontiguous", "multifile", "style_check", "encoding", "meta_predicate", "public")
_LOAD_DIRECTIVES = ("use_module", "ensure_loaded", "consult", "include")
_CONSTRAINT_LIBRARIES = ("clpfd", "clpb", "clpr", "clpq", "chr")


def parse_prolog(text: str, source: str) -> list[Statement]:
    """Return the statements of a `.pl` source, with a `Problem` for each clause or directive that is refused."""
    reader = _SourceReader(TermParser(text, source))
    reader.read_terms()
    return reader.build_statements()


def parse_prolog_goal(text: str, source: str) -> tuple[Struct, ...]:
    """Return the conjuncts of a query in Prolog's syntax. Its `?-` and its full stop are optional."""
    parser = TermParser(text if text.rstrip().endswith(".") else f"{text}\n.", source)
    term = parser.read_term()
    if not parser.is_at_end:
        raise KblError("a query is one term", parser.start)
    body = term.args[0] if isinstance(term, Struct) and term.signature == ("?-", 1) else term
    query = WrittenClause(Struct("query", (), parser.start), body, parser.atom_positions)
    return ClauseBuilder(defined_signatures=(), expands_goals=False).build_clause(query).body


@dataclass
class _SourceReader:
    parser: TermParser
    items: list[Statement | WrittenClause] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    declared: dict[Signature, Position] = field(default_factory=dict)  # predicates that need no clause

    def read_terms(self) -> None:
        while len(self.problems) < MAX_SYNTAX_ERRORS:
            self.items += map(Clause, self.parser.read_simple_facts())
            if self.parser.is_at_end:
                return
            with collect_problems(self.problems):
                match term := self.parser.read_term():
                    case Struct(":-" | "?-", (directives,)):
                        for directive in split_conjunction(directives):
                            self._apply_directive(directive)
                    case "end_of_file":
                        return
                    case _:
                        self.items.append(split_clause(term, self.parser))
        source = Position(self.parser.start.source)
        self.problems.append(Problem(f"stopped parsing after {MAX_SYNTAX_ERRORS} syntax errors", source))

    def build_statements(self) -> list[Statement]:
        defined = {item.head.signature for item in self.items if isinstance(item, Clause | WrittenClause)}
        builder = ClauseBuilder(defined)
        statements: list[Statement] = []
        for item in self.items:
            if not isinstance(item, WrittenClause):
                statements.append(item)
                continue
            with collect_problems(self.problems, item.head.position):
                clause, warnings = rename_singletons(builder.build_clause(item))
                statements += [clause, *warnings]
        statements += (*clauses for clauses in builder.specialisations.values())
        statements += (
            make_declaration("dynamic", signature, position)
            for signature, position in self.declared.items()
            if signature not in defined
        )
        if self.problems:  # they suppress the checks of the clauses, so the refusals among those are reported here
            statements += [*self.problems, *_iter_refusals(statements, defined), InvalidStatement(None)]
        return statements

    def _apply_directive(self, directive: Term) -> None:
        position = self.parser.start
        match as_goal(directive):
            case Struct("dynamic" | "table" as name, (indicators,)):
                for signature in _iter_signatures(indicators, position):
                    self.declared[signature] = position
                    if name == "table":
                        self.items.append(make_declaration("table", signature, position))
            case Struct("op", (int(priority), str(operator_type), names)) if (
                operator_type in OPERATOR_TYPES and 0 <= priority <= MAX_PRIORITY
            ):
                for symbol in _split_items(names):
                    self.parser.operators.define_operator(priority, operator_type, str(symbol))
            case Struct("module", (_, exports)):
                for export in _split_items(exports):
                    if isinstance(export, Struct) and export.signature == ("op", 3):
                        self._apply_directive(export)
            case Struct("set_prolog_flag", (flag, value)):
                if flag == "double_quotes" and value not in ("atom", "string"):
                    raise KblError("text in double quotes is always an atom", position, "use atom_chars/2 on it")
            case Struct(name, (files, *_)) if name in _LOAD_DIRECTIVES:
                self.items += _iter_includes(files, position)
            case Struct(name) if name == CONS:
                self.items += _iter_includes(directive, position)
            case Struct(name) if name in _IGNORED_DIRECTIVES:
                pass
            case _:
                hint = "remove the directive, and ask its goal as a query"
                raise KblError(f"kbl runs no goal while it loads a file, so it cannot run {directive}", position, hint)


def _iter_refusals(statements: list[Statement], defined: set[Signature]) -> Iterator[Problem]:
    bodies = (*statement.body for statement in statements if isinstance(statement, Clause))
    for goal, _ in (*iter_called_goals(body_goal, defined) for body_goal in bodies):
        if goal.signature not in defined and (refusal := find_refusal(goal, goal.position)):
            yield replace(refusal, pending=False)


def _split_items(term: Term) -> list[Term]:
    """Return the items of a list or of a sequence with commas."""
    items, tail = split_list(term)
    return items if tail == NIL else split_conjunction(term)


def _iter_signatures(indicators: Term, position: Position) -> Iterator[Signature]:
    for indicator in _split_items(indicators):
        match indicator:
            case Struct("as", (inner, _)):
                yield from _iter_signatures(inner, position)
            case Struct("/" | "//" as separator, (str(name), int(arity))) if 0 <= arity <= MAX_ARITY:
                yield name, arity + 2 if separator == "//" else arity
            case _:
                hint = "write name/arity. In place of a table with modes, use aggregate_all over the predicate"
                raise KblError(f"{indicator} is not a predicate indicator", position, hint)


def _iter_includes(files: Term, position: Position) -> Iterator[Include]:
    """Yield the files that a directive loads. A library needs no loading: its pure predicates are built in."""
    for file in _split_items(files):
        match file:
            case Struct("library", (library,)) if library in _CONSTRAINT_LIBRARIES:
                hint = "enumerate values with between/3 or select/3, and test them with is and =:="
                raise KblError(f"kbl has no constraint solver, so it cannot load {file}", position, hint)
            case Struct("library", _):
                pass
            case str(path):
                yield Include(SourceWord(path if PurePath(path).suffix else f"{path}.pl", position))
            case _:
                raise KblError(f"{file} is not a file name", position, "put the path in quotes")
