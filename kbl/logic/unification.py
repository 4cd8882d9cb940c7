"""Unification, substitution and renaming. No function here recurses, so terms may have any depth."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from kbl.model.terms import Clause, Signature, Struct, Term, Var, get_variables, is_ground

type Bindings = dict[Var, Term]


def rewrite_term[T: (Struct, Term)](
    term: T, get_replacement: Callable[[Term], Term | None], rewrite_replacements: bool = False
) -> T:
    """Replace each outermost subterm for which `get_replacement` returns a term. Ground terms are not entered."""
    results: list[Any] = []
    stack: list[tuple[Term, bool]] = [(term, False)]
    while stack:
        subterm, args_rewritten = stack.pop()
        if args_rewritten:
            assert isinstance(subterm, Struct)
            arity = len(subterm.args)
            results[-arity:] = [Struct(subterm.name, tuple(results[-arity:]), subterm.position)]
        elif (replacement := get_replacement(subterm)) is not None:
            if rewrite_replacements:
                stack.append((replacement, False))
            else:
                results.append(replacement)
        elif isinstance(subterm, Struct) and not subterm.ground:
            stack.append((subterm, True))
            stack.extend([(arg, False) for arg in reversed(subterm.args)])
        else:
            results.append(subterm)
    return results[0]


def substitute[T: (Struct, Term)](term: T, mapping: Mapping[Var, Term]) -> T:
    """Replace the variables in `mapping` simultaneously."""
    return rewrite_term(term, lambda subterm: mapping.get(subterm) if isinstance(subterm, Var) else None)


def resolve[T: (Struct, Term)](term: T, bindings: Mapping[Var, Term]) -> T:
    """Apply a unifier transitively: a variable's value may itself contain bound variables."""
    return rewrite_term(
        term, lambda subterm: bindings.get(subterm) if isinstance(subterm, Var) else None, rewrite_replacements=True
    )


def unify(left: Term, right: Term, bindings: Mapping[Var, Term] | None = None) -> Bindings | None:
    """Return the most general unifier that extends `bindings`, or None. Of two variables, the left is bound.

    >>> x = Var("X")
    >>> str(resolve(x, unify(Struct("f", (x, 1)), Struct("f", ("a", 1)))))
    'a'
    """
    unifier = dict(bindings or {})
    return unifier if unify_in_place(left, right, unifier) else None


def unify_in_place(left: Term, right: Term, bindings: Bindings) -> bool:
    """Extend `bindings` to a unifier, with the occurs check. If it returns False, `bindings` must be discarded."""
    pairs = [(left, right)]
    while pairs:
        left, right = (_dereference(term, bindings) for term in pairs.pop())
        if isinstance(right, Var) and not isinstance(left, Var):
            left, right = right, left
        if left == right:
            continue
        if isinstance(left, Var) and not _occurs_in(left, right, bindings):
            bindings[left] = right
        elif isinstance(left, Struct) and isinstance(right, Struct) and left.signature == right.signature:
            pairs += zip(reversed(left.args), reversed(right.args))
        else:
            return False
    return True


def _dereference(term: Term, bindings: Bindings) -> Term:
    while isinstance(term, Var) and term in bindings:
        term = bindings[term]
    return term


def _occurs_in(variable: Var, term: Term, bindings: Bindings) -> bool:
    visited = set()
    stack = get_variables(term)
    while stack:
        candidate = stack.pop()
        if candidate == variable:
            return True
        if candidate in bindings and candidate not in visited:
            visited.add(candidate)
            stack += get_variables(bindings[candidate])
    return False


def match_pattern(pattern: Term, term: Term, bindings: Mapping[Var, Term] | None = None) -> Bindings | None:
    """Return the substitution that extends `bindings` and maps `pattern` to `term`, or None (one-way unification)."""
    substitution = dict(bindings or {})
    pairs = [(pattern, term)]
    while pairs:
        pattern, term = pairs.pop()
        if isinstance(pattern, Var):
            pattern = substitution.setdefault(pattern, term)
        elif isinstance(pattern, Struct) and isinstance(term, Struct) and not is_ground(pattern):
            if pattern.signature != term.signature:
                return None
            pairs += zip(pattern.args, term.args)
            continue
        if pattern != term:
            return None
    return substitution


def instantiate_clause(clause: Clause, mapping: Mapping[Var, Term]) -> Clause:
    """Return the clause with the variables in `mapping` replaced."""
    return Clause(substitute(clause.head, mapping), tuple(substitute(goal, mapping) for goal in clause.body))


def rename_apart(clause: Clause, suffix: object) -> Clause:
    """Return a variant of the clause that is standardised apart: `X` becomes `X#suffix`."""
    variables = get_variables(clause.head, *clause.body)
    return instantiate_clause(
        clause, {variable: Var(f"{variable.name}#{suffix}", variable.position) for variable in variables}
    )


def make_general_goal(signature: Signature) -> Struct:
    """Return the goal of a predicate that has a distinct variable for each argument."""
    name, arity = signature
    return Struct(name, tuple(Var(f"X{index}") for index in range(arity)))


def get_source_name(variable: Var) -> str:
    """Return the variable's name without the suffixes that standardising apart has added."""
    return variable.name.partition("#")[0]


def canonicalize_variables[T: (Struct, Term)](term: T) -> T:
    """Return the term with its variables numbered in order of occurrence, so that variants compare equal."""
    return substitute(term, {variable: Var(f"_{number}") for number, variable in enumerate(get_variables(term), 1)})


def restore_variable_names(clause: Clause) -> Clause:
    """Return a variant of the clause with printable names: `X#3` becomes `X`, or `X2` if `X` is in use."""
    variables_by_name: dict[str, Var] = {}
    for variable in get_variables(clause.head, *clause.body):
        stem = get_source_name(variable)
        if not stem.strip("_"):
            stem = "X"
        candidates = (f"{stem}{number}" if number > 1 else stem for number in count(1))
        unused_name = next(name for name in candidates if name not in variables_by_name)
        variables_by_name[unused_name] = variable
    return instantiate_clause(clause, {variable: Var(name) for name, variable in variables_by_name.items()})
