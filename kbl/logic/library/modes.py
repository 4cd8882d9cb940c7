"""Calling modes of built-in predicates, and the checks of their inputs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from kbl.logic.arithmetic import QUOTED_TERM_WIDTH
from kbl.model.terms import ANONYMOUS_PREFIX, NIL, Signature, Term, Var, format_term_truncated, split_list
from kbl.support.errors import KblError

type Solutions = Iterable[tuple[Term, ...]]
type ModeTable = dict[Signature, tuple[BuiltinMode, ...]]  # a goal runs in its first mode whose inputs are ready


class Instantiation(Enum):
    """How much of each input must be known before a mode can run."""

    GROUND = auto()
    SPINE = auto()  # all of it, except the items of a list
    NONVAR = auto()  # its principal functor
    ANY = auto()


@dataclass(frozen=True)
class BuiltinMode:
    """A calling mode: `solve` takes the arguments at `input_indices` and yields tuples of the other arguments."""

    input_indices: tuple[int, ...]
    solve: Callable[..., Solutions]
    instantiation: Instantiation = Instantiation.GROUND
    creates_variables: bool = False  # the solutions contain fresh variables
    is_aggregate: bool = False  # it reduces a list to at most one solution, which rows with the same list can share
    is_order_sensitive: bool = False  # binding a variable before the call, rather than after it, may change the result

    def add_solution_index(self) -> BuiltinMode:
        """Return the mode with one more output: the index of the solution."""

        def solve_with_index(*inputs: Term) -> Solutions:
            return ((*outputs, index) for index, outputs in enumerate(self.solve(*inputs)))

        return replace(self, solve=solve_with_index, is_aggregate=False)


def make_function_mode(
    input_indices: tuple[int, ...],
    function: Callable[..., Term | None],
    instantiation: Instantiation = Instantiation.GROUND,
    **flags: bool,
) -> BuiltinMode:
    """Return the mode whose one output is the result of `function`. It fails where that is None."""

    def solve(*inputs: Term) -> Solutions:
        result = function(*inputs)
        return [] if result is None else [(result,)]

    return BuiltinMode(input_indices, solve, instantiation, **flags)


def make_test_mode(arity: int, test: Callable[..., Any]) -> BuiltinMode:
    """Return the mode that succeeds if `test` holds of the arguments as they are instantiated at the time."""
    return BuiltinMode(
        tuple(range(arity)), lambda *inputs: [()] if test(*inputs) else [], Instantiation.ANY, is_order_sensitive=True
    )


def make_fresh_variable(index: int = 0) -> Var:
    """Return a variable that no input of a built-in contains."""
    return Var(f"{ANONYMOUS_PREFIX}{index}")


def make_type_error(term: Term, expected: str) -> KblError:
    return KblError(f"{format_term_truncated(term, QUOTED_TERM_WIDTH)} is not {expected}")


def require_list(term: Term) -> list[Term]:
    items, tail = split_list(term)
    if tail != NIL:
        raise make_type_error(term, "a list")
    return items


def require_integer(term: Term) -> int:
    if not isinstance(term, int):
        raise make_type_error(term, "an integer")
    return term
