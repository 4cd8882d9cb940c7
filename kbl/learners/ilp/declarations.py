"""The options that narrow the inferred bias. Each lists predicates or arguments, joined by `+`."""

from collections.abc import Collection, Iterator

from kbl.language.parser import parse_goal
from kbl.learners.ilp.bias import Argument
from kbl.model.terms import Signature, format_signature
from kbl.support.errors import KblError
from kbl.tasks.relational_targets import find_signatures


def parse_predicates(text: str, signatures: Collection[Signature]) -> list[Signature]:
    """Return those of `signatures` that a list such as `parent+age/2` names."""
    return [*find_signatures(name, signatures) for name in _split_list(text)]


def parse_types(text: str, signatures: Collection[Signature]) -> dict[Argument, str]:
    """Return the type of each argument in a list such as `parent(person, person)+age(person, years)`."""
    types: dict[Argument, str] = {}
    for entry in _split_list(text):
        try:
            (goal,) = parse_goal(entry)
        except KblError, ValueError:
            goal = None
        if goal is None or not goal.args or not all(isinstance(name, str) for name in goal.args):
            raise KblError(f"cannot read the types {entry!r}", hint="write them like age(person, years)")
        (signature,) = find_signatures(format_signature(goal.signature), signatures)
        types |= {(signature, index): str(name) for index, name in enumerate(goal.args)}
    return types


def select_arguments(
    text: str, inferred: frozenset[Argument], signatures: Collection[Signature]
) -> frozenset[Argument]:
    """Return the arguments that `text` selects: `auto`, `none`, or a list such as `shape+load.2`.

    A predicate stands for its `inferred` arguments. A numbered argument is selected even if it was not inferred.
    """
    if text in ("auto", "none"):
        return inferred if text == "auto" else frozenset()
    return frozenset(
        argument for entry in _split_list(text) for argument in _iter_arguments(entry, inferred, signatures)
    )


def _iter_arguments(entry: str, inferred: frozenset[Argument], signatures: Collection[Signature]) -> Iterator[Argument]:
    name, _, number = entry.rpartition(".")
    if not (name and number.isdecimal()):
        named = find_signatures(entry, signatures)
        yield from (argument for argument in inferred if argument[0] in named)
        return
    for signature in find_signatures(name, signatures):
        if not 1 <= int(number) <= signature[1]:
            raise KblError(f"{format_signature(signature)} has no argument {number}", hint="the first is number 1")
        yield signature, int(number) - 1


def _split_list(text: str) -> list[str]:
    return [entry.strip() for entry in text.split("+") if entry.strip()]
