"""Terms and clauses, and their text.

An atom is a `str` and a number an `int` or `float`; a date, time, timestamp or duration is the atom of its text.
Goals are structures, including the control constructs. Each operator has one canonical name, so `\\+` is `not` and
`=<` is `<=`.
"""

import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import NamedTuple

from kbl.model import literals
from kbl.model.operators import ARGUMENT_PRIORITY, ARITHMETIC_OPERATORS, NEGATION_PRIORITY, PRIMARY_PRIORITY, Precedence
from kbl.support.errors import KblError, Position

type Signature = tuple[str, int]  # a predicate's name and arity

ANONYMOUS_PREFIX = "_#"  # of the name of a variable that is printed as `_`
UNKNOWN_ATOM = "?"  # an unknown cell in a table of facts


@dataclass(frozen=True, slots=True)
class Var:
    """A variable. The parser gives each `_` a unique name that starts with ANONYMOUS_PREFIX."""

    name: str
    position: Position | None = field(default=None, compare=False, repr=False)

    @property
    def is_anonymous(self) -> bool:
        return self.name.startswith(ANONYMOUS_PREFIX)

    def __str__(self) -> str:
        return "_" if self.is_anonymous else self.name


@dataclass(frozen=True, slots=True, eq=False)
class Struct:
    """A compound term. Its size, depth and hash are computed at construction, so that reading them takes O(1)."""

    name: str
    args: tuple[Term, ...] = ()
    position: Position | None = field(default=None, repr=False)
    numeral: str | None = field(default=None, repr=False)  # the source text of the last argument, if it is like `1.10`
    column_names: tuple[str, ...] = field(default=(), repr=False)  # one per argument, in `pay{account: A}`
    ground: bool = field(init=False, repr=False)  # it contains no variable
    size: int = field(init=False, repr=False)  # the number of symbols
    depth: int = field(init=False, repr=False)  # the nesting depth; a list of any length is one level
    _hash: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        ground = True
        size = 1 + len(self.args)
        depth = 1
        for index, arg in enumerate(self.args):
            if isinstance(arg, Struct):
                ground = ground and arg.ground
                size += arg.size - 1
                is_list_tail = index > 0 and self.name == CONS
                depth = max(depth, arg.depth if is_list_tail else arg.depth + 1)
            elif isinstance(arg, Var):
                ground = False
        set_field = object.__setattr__
        set_field(self, "ground", ground)
        set_field(self, "size", size)
        set_field(self, "depth", depth)
        set_field(self, "_hash", hash((self.name, self.args, self.column_names)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        pairs: list[tuple[object, object]] = [(self, other)]
        while pairs:
            left, right = pairs.pop()
            if left is right:
                continue
            if isinstance(left, Struct) and isinstance(right, Struct):
                if left._hash != right._hash or left.name != right.name or len(left.args) != len(right.args):
                    return False
                pairs += zip(left.args, right.args)
            elif isinstance(left, Struct) or isinstance(right, Struct) or left != right:
                return False
        return True

    def __reduce__(self) -> tuple[type[Struct], tuple[object, ...]]:
        # String hashes differ between processes, so unpickling must recompute `_hash`.
        return Struct, (self.name, self.args, self.position, self.numeral, self.column_names)

    @property
    def signature(self) -> Signature:
        return self.name, len(self.args)

    def __str__(self) -> str:
        return format_term(self)


Term = Var | Struct | str | int | float  # a plain union, so that isinstance accepts it


@dataclass(frozen=True, slots=True)
class Clause:
    """A Horn clause: `head` holds if every goal of `body` does."""

    head: Struct
    body: tuple[Struct, ...] = ()

    @property
    def position(self) -> Position | None:
        return self.head.position

    @property
    def is_declaration(self) -> bool:
        return len(self.body) == 1 and self.body[0] in DECLARATION_GOALS.values()

    def __str__(self) -> str:
        if self.is_declaration:
            return f"{self.body[0].name} {format_signature(self.head.signature)}."
        body = ", ".join(format_term(goal, ARGUMENT_PRIORITY) for goal in self.body)
        return f"{self.head} :- {body}." if body else f"{self.head}."


class ControlConstruct(NamedTuple):
    goal_indices: tuple[int, ...]  # of the arguments that are goals
    enclosed_indices: tuple[int, ...] = ()  # of those whose answers must be complete before the construct continues


CONS = "[|]"
NIL = Struct("[]")
COMPARISONS = ("=", "\\=", "is", "<", "<=", ">", ">=", "=:=", "=\\=", "==", "\\==", "@<", "@=<", "@>", "@>=", "=..")
POWER_SIGNATURES = (("**", 2), ("^", 2))
DECLARATION_GOALS = frozendict({keyword: Struct(f":- {keyword}") for keyword in ("table", "dynamic")})  # both fail

# The constructs that are operators, which no definition can shadow.
CONNECTIVES = frozendict(
    {
        (",", 2): ControlConstruct((0, 1)),
        (";", 2): ControlConstruct((0, 1)),
        ("not", 1): ControlConstruct((0,), (0,)),
        ("->", 2): ControlConstruct((0, 1), (0,)),
        ("->", 3): ControlConstruct((0, 1, 2), (0,)),
        ("^", 2): ControlConstruct((1,)),
        ("$once", 1): ControlConstruct((0,), (0,)),  # internal: the expansion of `once`
        ("$distinct", 2): ControlConstruct((1,)),  # internal: the expansion of `distinct`
    }
)
CONTROL_CONSTRUCTS = CONNECTIVES | {
    **{(name, 3): ControlConstruct((1,), (1,)) for name in ("findall", "aggregate_all", "aggregate", "bagof", "setof")},
    ("forall", 2): ControlConstruct((0, 1), (0, 1)),
    ("once", 1): ControlConstruct((0,), (0,)),
    ("distinct", 1): ControlConstruct((0,)),
    ("distinct", 2): ControlConstruct((1,)),
}
_CANONICAL_OPERATORS = frozendict({("=<", 2): "<=", ("\\+", 1): "not"})

# The priorities of the logical operators are Prolog's.
_MAX_PRIORITY = 1200
_PRECEDENCES: frozendict[Signature, Precedence] = frozendict(
    {
        (";", 2): Precedence(priority=1100, max_left=1099, max_right=1100),
        ("->", 3): Precedence(priority=1100, max_left=1049, max_right=1100),
        ("->", 2): Precedence(priority=1050, max_left=1049, max_right=1050),
        (",", 2): Precedence(priority=1000, max_left=999, max_right=1000),
        ("not", 1): Precedence(priority=900, max_left=PRIMARY_PRIORITY, max_right=900),
        **{(symbol, 2): Precedence(priority=700, max_left=699, max_right=699) for symbol in COMPARISONS},
        **{signature: entry.precedence for signature, entry in ARITHMETIC_OPERATORS.items() if entry.precedence},
        ("^", 2): Precedence(priority=200, max_left=199, max_right=NEGATION_PRIORITY),
    }
)
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,300})(?P<fraction>\.[0-9]+)?(?P<exponent>[eE][-+]?[0-9]+)?")


def parse_constant(text: str) -> str | int | float:
    """Return the constant for a name or a symbolic value: the number that prints as `text`, or else an atom.

    Different texts give different constants.

    >>> parse_constant("7"), parse_constant("1.1"), parse_constant("007"), parse_constant("1.10")
    (7, 1.1, '007', '1.10')
    """
    number = parse_numeral(text)
    if isinstance(number, float) and number.is_integer():
        return text  # `1e+16` prints as itself, but equals the constant of `10000000000000000`
    return number if str(number) == text else text


def parse_numeral(text: str) -> str | int | float:
    """Return the value of `text` if it is a numeral without leading zeros, or else `text`.

    >>> parse_numeral("1.10"), parse_numeral("1e3"), parse_numeral("007")
    (1.1, 1000, '007')
    """
    match = _NUMERAL.fullmatch(text)
    if not match:
        return text
    if not (match["fraction"] or match["exponent"]):
        return int(text)
    number = float(text)
    return literals.normalize_number(number) if math.isfinite(number) else text


def make_list(items: Iterable[Term], tail: Term = NIL) -> Term:
    for item in reversed(list(items)):
        tail = Struct(CONS, (item, tail))
    return tail


def split_list(term: Term) -> tuple[list[Term], Term]:
    """Return the leading items of a list and its tail, which is NIL for a proper list."""
    items = []
    while isinstance(term, Struct) and term.signature == (CONS, 2):
        item, term = term.args
        items.append(item)
    return items, term


def iter_subterms(*terms: Term) -> Iterator[Term]:
    """Yield the terms and all their subterms in preorder."""
    stack = list(reversed(terms))
    while stack:
        term = stack.pop()
        yield term
        if isinstance(term, Struct):
            stack.extend(reversed(term.args))


def iter_variables(*terms: Term) -> Iterator[Var]:
    """Yield every occurrence of a variable, from left to right."""
    stack = list(reversed(terms))
    while stack:
        term = stack.pop()
        if isinstance(term, Var):
            yield term
        elif isinstance(term, Struct) and not term.ground:
            stack.extend(reversed(term.args))


def get_variables(*terms: Term) -> list[Var]:
    """Return the distinct variables, in order of first occurrence."""
    return list(dict.fromkeys(iter_variables(*terms)))


def is_ground(term: Term) -> bool:
    return term.ground if isinstance(term, Struct) else not isinstance(term, Var)


def as_goal(term: Term) -> Struct | None:
    """Return the term as a goal, or None if it is not callable. An atom calls the predicate of arity 0."""
    if isinstance(term, str):
        return Struct(term)
    return term if isinstance(term, Struct) else None


def split_conjunction(term: Term) -> list[Term]:
    return _flatten_operands(term, ",")


def split_disjunction(term: Term) -> list[Term]:
    return _flatten_operands(term, ";")


def _flatten_operands(term: Term, operator: str) -> list[Term]:
    """Return the operands of nested applications of a binary operator, from left to right."""
    operands = []
    stack = [term]
    while stack:
        subterm = stack.pop()
        if isinstance(subterm, Struct) and subterm.signature == (operator, 2):
            stack.extend(reversed(subterm.args))
        else:
            operands.append(subterm)
    return operands


def to_goals(*terms: Term) -> tuple[Struct, ...]:
    """Flatten conjunctions into a clause body. Raise KblError if a conjunct is a variable or a number."""
    goals = []
    for conjunct in (*split_conjunction(term) for term in terms):
        goal = as_goal(conjunct)
        if goal is None:
            position = conjunct.position if isinstance(conjunct, Var) else None
            raise KblError(f"{format_term(conjunct)} cannot be a goal", position, "name a predicate")
        goals.append(goal)
    return tuple(goals)


def make_conjunction(goals: Sequence[Struct]) -> Struct:
    """Return the right-nested conjunction of the goals, or `true` if there are none."""
    if not goals:
        return Struct("true")
    return reduce(lambda rest, goal: Struct(",", (goal, rest)), reversed(goals))


def make_structure(name: str, arguments: tuple[Term, ...], position: Position | None = None) -> Struct:
    """Return the term that a parser has read, with its operator's canonical name. An if-then-else is `->`/3."""
    match name, arguments:
        case ";", (Struct("->", (condition, then)), otherwise):
            return Struct("->", (condition, then, otherwise), position)
    return Struct(_CANONICAL_OPERATORS.get((name, len(arguments)), name), arguments, position)


def append_arguments(closure: Term, *arguments: Term) -> Struct:
    """Return the goal that Prolog's `call` makes. Raise KblError if `closure` is not callable."""
    (goal,) = [closure] if isinstance(closure, Struct) else to_goals(closure)
    return Struct(goal.name, (*goal.args, *arguments), goal.position)


def split_conditional(goal: Struct) -> tuple[Term, Term, Term]:
    """Return the condition and the two branches of `->`. Without an else branch, it fails if its condition does."""
    condition, then, otherwise, *_ = *goal.args, "fail"
    return condition, then, otherwise


def iter_called_goals(goal: Term, defined: Container[Signature] = ()) -> Iterator[tuple[Struct, bool]]:
    """Yield the goals of `iter_goal_tree` that are not connectives."""
    return (entry for entry in iter_goal_tree(goal, defined) if entry[0].signature not in CONNECTIVES)


def iter_goal_tree(goal: Term, defined: Container[Signature] = ()) -> Iterator[tuple[Struct, bool]]:
    """Yield the goal and the goals inside its control constructs, each with whether a construct encloses it.

    A construct that a predicate in `defined` shadows is not entered.
    """
    stack = [(goal, False)]
    while stack:
        term, is_enclosed = stack.pop()
        subgoal = as_goal(term)
        if subgoal is None:
            continue
        yield subgoal, is_enclosed
        signature = subgoal.signature
        if (construct := CONTROL_CONSTRUCTS.get(signature)) and (signature in CONNECTIVES or signature not in defined):
            for index in reversed(construct.goal_indices):
                stack.append((subgoal.args[index], is_enclosed or index in construct.enclosed_indices))


def make_declaration(keyword: str, signature: Signature, position: Position | None = None) -> Clause:
    """Return `:- table` or `:- dynamic` as a clause of its predicate, so that it is saved and renamed with the rest."""
    name, arity = signature
    arguments = tuple(Var(f"{ANONYMOUS_PREFIX}{index}") for index in range(arity))
    return Clause(Struct(name, arguments, position), (DECLARATION_GOALS[keyword],))


def format_signature(signature: Signature) -> str:
    name, arity = signature
    return f"{format_term(name)}/{arity}"


def format_term(term: Term, max_priority: int = _MAX_PRIORITY) -> str:
    """Return the term's source text, in parentheses if its operator's priority exceeds `max_priority`."""
    return "".join(_iter_tokens(term, max_priority))


def format_term_truncated(term: Term, width: int = 200) -> str:
    """Return the term's source text, truncated with `...` at the first token boundary past `width` characters."""
    text = ""
    for token in _iter_tokens(term, _MAX_PRIORITY):
        if len(text) > width:
            return text + "..."
        text += token
    return text


@lru_cache(maxsize=1 << 16)
def format_atom(atom: str) -> str:
    """Return the atom's source text, quoted if it would otherwise parse as a variable or as `not`."""
    if atom[:1] == "_" or atom[:1].isupper() or atom == "not":
        return literals.quote(atom)
    return literals.format_identifier(atom)


type _Fragment = str | tuple[Term, int]  # a token, or a subterm to expand with its maximum priority


def _iter_tokens(term: Term, max_priority: int) -> Iterator[str]:
    """Yield the term's text lazily and without recursion, so that its size and depth are unrestricted."""
    stack = [_expand_term(term, max_priority)]
    while stack:
        fragment = next(stack[-1], None)
        if fragment is None:
            stack.pop()
        elif isinstance(fragment, str):
            yield fragment
        else:
            stack.append(_expand_term(*fragment))


def _expand_term(term: Term, max_priority: int) -> Iterator[_Fragment]:
    """Return the fragments of the term's top level."""
    if isinstance(term, str):
        return iter([format_atom(term)])
    if isinstance(term, Var):
        return iter([str(term)])
    fragments: list[_Fragment]
    if not isinstance(term, Struct):
        fragments = [literals.format_number(term)]
        priority = NEGATION_PRIORITY if term < 0 else PRIMARY_PRIORITY
    elif term.column_names:
        return iter(_expand_named_call(term))
    elif term.signature in ((CONS, 2), NIL.signature):
        return _expand_list(term)
    elif precedence := _PRECEDENCES.get(term.signature):
        fragments = _expand_operation(term, precedence)
        priority = precedence.priority
    else:
        fragments = _expand_call(term)
        priority = PRIMARY_PRIORITY
    return iter(["(", *fragments, ")"] if priority > max_priority else fragments)


def _expand_operation(term: Struct, precedence: Precedence) -> list[_Fragment]:
    right_operand = (term.args[-1], precedence.max_right)
    if term.signature == ("-", 1) and _is_power_of_non_variable(term.args[0]):
        return ["-(", (term.args[0], _MAX_PRIORITY), ")"]
    if len(term.args) == 1:
        return ["not " if term.name == "not" else term.name, right_operand]
    if len(term.args) == 3:
        then_priority = _PRECEDENCES["->", 2].max_right
        return [(term.args[0], precedence.max_left), " -> ", (term.args[1], then_priority), " ; ", right_operand]
    separator = ", " if term.name == "," else f" {term.name} "
    return [(term.args[0], precedence.max_left), separator, right_operand]


def _is_power_of_non_variable(term: Term) -> bool:
    """Return whether `term` is a power whose base may absorb a minus sign, as in `-2 ** 2` and `-(A + B) ** 2`."""
    return isinstance(term, Struct) and term.signature in POWER_SIGNATURES and not isinstance(term.args[0], Var)


def _expand_call(term: Struct) -> list[_Fragment]:
    is_skolem_constant = not term.args and term.name.startswith(ANONYMOUS_PREFIX)
    fragments: list[_Fragment] = ["_" if is_skolem_constant else format_atom(term.name)]
    for index, arg in enumerate(term.args):
        fragments += [", " if index else "(", (arg, ARGUMENT_PRIORITY)]
    if term.args:
        fragments.append(")")
    return fragments


def _expand_named_call(term: Struct) -> list[_Fragment]:
    """Return the fragments of `pay{account: A}`, without the columns that match anything."""
    pairs = list(zip(term.column_names, term.args))
    pairs = [(name, arg) for name, arg in pairs if not (isinstance(arg, Var) and arg.is_anonymous)] or pairs[:1]
    fragments: list[_Fragment] = [format_atom(term.name)]
    for index, (name, arg) in enumerate(pairs):
        fragments += [", " if index else "{", literals.format_identifier(name), ": ", (arg, ARGUMENT_PRIORITY)]
    return [*fragments, "}"]


def _expand_list(term: Term) -> Iterator[_Fragment]:
    yield "["
    separator = ""
    while isinstance(term, Struct) and term.signature == (CONS, 2):
        item, term = term.args
        yield from (separator, (item, ARGUMENT_PRIORITY))
        separator = ", "
    if term != NIL:
        yield from (" | ", (term, ARGUMENT_PRIORITY))
    yield "]"
