"""Translation of Prolog's terms to clauses whose goals all name their predicate, as kbl's analyses require."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from kbl.language.limits import MAX_NESTING, make_nesting_error
from kbl.language.prolog.term_parser import TermParser
from kbl.logic.checks import make_singleton_warning
from kbl.logic.unification import instantiate_clause, resolve
from kbl.model.terms import (
    CONTROL_CONSTRUCTS,
    NIL,
    Clause,
    Signature,
    Struct,
    Term,
    Var,
    append_arguments,
    as_goal,
    get_variables,
    iter_variables,
    make_conjunction,
    make_list,
    split_conjunction,
)
from kbl.support.errors import KblError, Position, Problem
lazy from kbl.language.prolog.grammar_rules import GrammarTranslator

_VARIABLE_PREFIX = "_S"  # of the variables that grammar rules and expansions introduce


@dataclass(frozen=True)
class WrittenClause:
    """A clause as the parser read it. Its goals are translated once the source's own predicates are known."""

    head: Struct
    body: Term | None
    atom_positions: Mapping[str, Position]
    variable_prefix: str = _VARIABLE_PREFIX

    @cached_property
    def fresh_variables(self) -> Iterator[Var]:
        """The variables that the expansions of its goals introduce. No two goals may share one."""
        return _iter_fresh_variables(self.variable_prefix, self.head, self.body or NIL)


def split_clause(term: Term, parser: TermParser) -> WrittenClause:
    """Return the head and the body of the clause or grammar rule that `parser` has just read."""
    body: Term | None = None
    match term:
        case Struct(":-", (head, body)):
            pass
        case Struct("-->", (Struct(",", _), _)):
            raise KblError("a grammar rule with a pushback list is not supported", parser.start)
        case Struct("-->", (head, body)):
            _check_nesting(term, parser.start)
            translator = GrammarTranslator(_iter_fresh_variables(_VARIABLE_PREFIX, term).__next__, parser.strings)
            head, body = translator.translate_rule(head, body)
        case Struct("=>", (_, _)):
            raise KblError("=> commits to a clause, which kbl does not do", term.position, "write :- instead")
        case _:
            head = term
    goal = as_goal(head)
    if goal is None or goal.signature in ((",", 2), (";", 2), ("not", 1)):
        hint = "end each fact with '.', and put ':-' before conditions"
        raise KblError(f"{head} cannot be the head of a clause", parser.start, hint)
    _check_nesting(goal, parser.start)
    return WrittenClause(replace(goal, position=parser.start), body, parser.atom_positions)


@dataclass
class ClauseBuilder:
    """Builds the clauses of one source. `specialisations` collects the definitions that their closures need."""

    defined_signatures: Container[Signature]
    specialisations: dict[tuple[Signature, Signature], list[Clause]] = field(default_factory=dict)
    expands_goals: bool = True  # false for a query, whose knowledge base may define a name such as `call`

    def build_clause(self, written: WrittenClause) -> Clause:
        if written.body is None:
            return Clause(written.head)
        goals: list[Struct] = []
        for conjunct in split_conjunction(written.body):
            _check_nesting(conjunct, written.head.position)
            goal = self._build_goal(conjunct, written)
            goals += (part for part in split_conjunction(goal) if isinstance(part, Struct))
        return Clause(written.head, tuple(goals))

    def _build_goal(self, term: Term, written: WrittenClause) -> Struct:
        goal = as_goal(term)
        if goal is None:
            position = term.position if isinstance(term, Var) else written.head.position
            raise KblError(f"{term} cannot be a goal", position, "a goal must name its predicate in the clause")
        if not goal.position:
            goal = replace(goal, position=written.atom_positions.get(goal.name, written.head.position))
        if goal.signature in self.defined_signatures:
            return goal
        if self.expands_goals and (expansion := _expand_goal(goal, written.fresh_variables.__next__)) is not None:
            return self._build_goal(expansion, written)
        if self.expands_goals and goal.signature in _read_templates():
            return self._specialise_goal(goal, written)
        arguments = list(goal.args)
        if construct := CONTROL_CONSTRUCTS.get(goal.signature):
            for index in construct.goal_indices:
                arguments[index] = self._build_goal(arguments[index], written)
        return replace(goal, args=tuple(arguments))

    def _specialise_goal(self, goal: Struct, written: WrittenClause) -> Struct:
        """Return a call of a copy of the goal's template, in which the closure's predicate is called by name."""
        closure = as_goal(goal.args[0])
        if closure is None or closure.name == ">>":
            message = f"the first argument of {goal.name}/{len(goal.args)} must name a predicate"
            raise KblError(message, goal.position, "define a predicate for it, and pass its name")
        name = f"{goal.name}_{closure.name}"
        key = goal.signature, closure.signature
        if key not in self.specialisations:
            clauses = self.specialisations[key] = []  # registered first, because the template is recursive
            parameters = (Var(f"_P{number}") for number in range(len(closure.args)))
            pattern = Struct(closure.name, tuple(parameters)) if closure.args else closure.name
            for template in _read_templates()[goal.signature]:
                bindings = dict.fromkeys(get_variables(template.head.args[0]), pattern)
                head = Struct(name, resolve(template.head, bindings).args, goal.position)
                body = template.body and resolve(template.body, bindings)
                clauses.append(self.build_clause(WrittenClause(head, body, written.atom_positions)))
        return replace(goal, name=name)


def _expand_goal(goal: Struct, make_variable: Callable[[], Var]) -> Term | None:
    """Return the equivalent of a goal that kbl's own language does not have, or None."""
    match goal:
        case Struct("call", (closure, *arguments)):
            return append_arguments(closure, *arguments)
        case Struct(":", (str(), unqualified)):
            return unqualified
        case Struct("tnot", (negated,)):
            return Struct("not", (negated,), goal.position)
        case Struct("ignore", (optional,)):
            return Struct("->", (optional, "true", "true"), goal.position)
        case Struct("phrase", (body, items, *rest)) if len(rest) <= 1:
            return GrammarTranslator(make_variable, ()).translate_body(body, items, rest[0] if rest else NIL)
        case Struct("aggregate_all", (Struct("max" | "min", (_, _)) as aggregate, body, result)):
            return _expand_extremum(aggregate, body, result, make_variable)
    return None


def _expand_extremum(aggregate: Struct, body: Term, result: Term, make_variable: Callable[[], Var]) -> Term:
    """Return the goals for `max(Expression, Witness)` or its `min`. A tie goes to the least witness."""

    def make_term(name: str, *arguments: Term) -> Struct:
        return Struct(name, arguments, aggregate.position)

    expression, witness = aggregate.args
    value, pairs, best_value, best_witness, others = (make_variable() for _ in range(5))
    solution = make_term(",", body, make_term("is", value, expression))
    sorted_pairs = make_list([make_term("-", best_value, best_witness)], others)
    return make_conjunction(
        [
            make_term("aggregate_all", make_term("set", make_term("-", value, witness)), solution, pairs),
            make_term("sort", 1, "@>=" if aggregate.name == "max" else "@=<", pairs, sorted_pairs),
            make_term("=", result, make_term(aggregate.name, best_value, best_witness)),
        ]
    )


def rename_singletons(clause: Clause) -> tuple[Clause, list[Problem]]:
    """Return the clause with `_` before each singleton variable, and a warning for each. In kbl some are errors."""
    counts = Counter(iter_variables(clause.head, *clause.body))
    singletons = [variable for variable in counts if counts[variable] == 1 and not variable.name.startswith("_")]
    renaming: dict[Var, Term] = {}
    for variable in singletons:
        names = (Var("_" * length + variable.name, variable.position) for length in count(1))
        renaming[variable] = next(name for name in names if name not in counts)
    renamed = instantiate_clause(clause, renaming) if renaming else clause
    return renamed, [make_singleton_warning(variable, variable.position) for variable in singletons]


def _iter_fresh_variables(prefix: str, *terms: Term) -> Iterator[Var]:
    used_variables = set(iter_variables(*terms))
    return (variable for number in count() if (variable := Var(f"{prefix}{number}")) not in used_variables)


def _check_nesting(term: Term, position: Position | None) -> None:
    if isinstance(term, Struct) and term.depth > MAX_NESTING:
        raise make_nesting_error(term.position or position)


@cache
def _read_templates() -> dict[Signature, list[WrittenClause]]:
    parser = TermParser(Path(__file__).with_name("higher_order.pl").read_text("utf-8"), "library(apply)")
    templates: dict[Signature, list[WrittenClause]] = {}
    while not parser.is_at_end:
        template = split_clause(parser.read_term(), parser)
        templates.setdefault(template.head.signature, []).append(template)
    return templates
