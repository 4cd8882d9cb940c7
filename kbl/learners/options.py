"""The options that a learner's dataclass declares: their help, parsing and validation."""

import annotationlib
import math
import numbers
import re
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

from kbl.model.literals import QUOTED_TEXT, quote, unquote
from kbl.support.errors import KblError, make_unknown_name_error

_KEYWORD_VALUES = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", type(None): "none"}


def option(default: Any, help: str, *, least: float = -math.inf, most: float = math.inf) -> Any:
    """Return a dataclass field for a learner's option. `least` and `most` are inclusive bounds on a number.

    The field's type must be a union of bool, int, float, str, None and string literals.
    """
    return field(default=default, metadata={"help": help, "least": least, "most": most})


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    help: str
    least: float
    most: float
    accepted_types: tuple[type, ...]
    choices: tuple[str, ...]

    @property
    def accepted_values(self) -> str:
        """A description of the valid values, such as `a whole number from 1 or none`."""
        bounds = ""
        if math.isfinite(self.least):
            bounds += f" from {self.least:g}"
        if math.isfinite(self.most):
            bounds += f" to {self.most:g}"
        descriptions = list(self.choices)
        for kind in self.accepted_types:
            description = _TYPE_DESCRIPTIONS.get(kind, kind.__name__)
            descriptions.append(description + bounds if kind in (int, float) else description)
        *leading, last = descriptions
        return f"{', '.join(leading)} or {last}" if leading else last

    @property
    def completions(self) -> tuple[str, ...]:
        """The values that tab completion offers."""
        values = self.choices
        if bool in self.accepted_types:
            values += ("true", "false")
        if type(None) in self.accepted_types:
            values += ("none",)
        return values

    @cached_property
    def has_valid_default(self) -> bool:
        return self.accepts(self.default) and self.normalize(self.default) is self.default

    def accepts(self, value: Any) -> bool:
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            has_valid_type = float in self.accepted_types or (
                int in self.accepted_types and isinstance(value, numbers.Integral)
            )
            return has_valid_type and math.isfinite(value) and self.least <= float(value) <= self.most
        return (isinstance(value, str) and value in self.choices) or type(value) in self.accepted_types

    def parse(self, text: str) -> Any:
        """Return the first valid interpretation of `text`, or else `text` itself, for `check_options` to reject.

        Quoted text is always a string.
        """
        if re.fullmatch(QUOTED_TEXT, text, re.DOTALL):
            return unquote(text)
        candidates: list[Any] = [text] if text in self.choices else []
        if text.lower() in _KEYWORD_VALUES:
            candidates.append(_KEYWORD_VALUES[text.lower()])
        for kind in (int, float):
            with suppress(ValueError):
                candidates.append(kind(text))
        return next(filter(self.accepts, candidates), text)

    def format_value(self, value: Any) -> str:
        """Return the text that `parse` reads as `value`, in quotes if a learner specification needs them."""
        text = format_option_value(value)
        if not isinstance(value, str):
            return text
        is_plain = text.isprintable() and text == text.strip() and "," not in text and not text.startswith('"')
        return text if is_plain and self.parse(text) == value else quote(text)

    def normalize(self, value: Any) -> Any:
        """Return `value` as the type that the option takes: `None` and `"none"` are one value, and so on."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None and "none" in self.choices and not self.accepts(None):
            return "none"
        if isinstance(value, str) and not self.accepts(value) and value.lower() in _KEYWORD_VALUES:
            keyword_value = _KEYWORD_VALUES[value.lower()]
            return keyword_value if self.accepts(keyword_value) else value
        return value


def get_options(learner_class: type) -> Mapping[str, Option]:
    """Return the options of `learner_class` by name: its own first, then the inherited ones."""
    return _inspect_options(learner_class)


@cache
def _inspect_options(learner_class: type) -> Mapping[str, Option]:
    options = {}
    for option_field in sorted(
        fields(learner_class), key=lambda option_field: option_field.name not in learner_class.__dict__
    ):
        metadata = option_field.metadata
        members = _resolve_option_type(learner_class, option_field.name)
        literals = [member for member in members if typing.get_origin(member) is Literal]
        options[option_field.name] = Option(
            name=option_field.name,
            default=option_field.default,
            help=metadata.get("help", ""),
            least=metadata.get("least", -math.inf),
            most=metadata.get("most", math.inf),
            accepted_types=tuple(typing.get_origin(member) or member for member in members if member not in literals),
            choices=tuple(choice for literal in literals for choice in typing.get_args(literal)),
        )
    return options


def _resolve_option_type(learner_class: type, name: str) -> list[Any]:
    """Return the members of the union that option `name` is declared as. No other annotation is evaluated."""
    for base in learner_class.__mro__:
        annotations = annotationlib.get_annotations(base, format=annotationlib.Format.FORWARDREF)
        if name in annotations:
            break
    try:
        return list(dict.fromkeys(_iter_union_members(annotations[name], base)))
    except NameError as error:
        message = f"the type of option {name} of {learner_class.__name__} cannot be evaluated: {error}"
        raise KblError(message, hint="import it at run time, not only under TYPE_CHECKING") from error


def _iter_union_members(hint: Any, owner: type) -> Iterator[Any]:
    """Yield the members of `hint`, an annotation in class `owner`, with aliases and forward references expanded."""
    origin = typing.get_origin(hint)
    if isinstance(hint, str):
        yield from _iter_union_members(annotationlib.ForwardRef(hint), owner)
    elif isinstance(hint, annotationlib.ForwardRef):
        yield from _iter_union_members(hint.evaluate(owner=owner), owner)
    elif isinstance(hint, typing.TypeAliasType):
        yield from _iter_union_members(hint.__value__, owner)
    elif isinstance(origin, typing.TypeAliasType):  # a generic alias with arguments
        yield from _iter_union_members(origin.__value__[typing.get_args(hint)], owner)
    elif isinstance(hint, typing.NewType):
        yield from _iter_union_members(hint.__supertype__, owner)
    elif origin in (typing.Annotated, typing.Final):
        yield from _iter_union_members(typing.get_args(hint)[0], owner)
    elif origin is typing.Union:
        for member in typing.get_args(hint):
            yield from _iter_union_members(member, owner)
    elif origin is Literal:
        for choice in typing.get_args(hint):
            if isinstance(choice, typing.TypeAliasType) or choice is None:
                yield from _iter_union_members(choice, owner)
            else:
                yield Literal[choice]
    else:
        yield type(None) if hint is None else hint


def get_option(learner_class: type, name: str) -> Option:
    if name not in get_options(learner_class):
        raise make_unknown_name_error("option", name, get_options(learner_class))
    return get_options(learner_class)[name]


def check_options(learner: object) -> None:
    """Normalize the options of `learner`, a frozen dataclass that is being initialized, and raise if one is invalid."""
    for name, declared_option in get_options(learner.__class__).items():
        value = getattr(learner, name)
        if value is declared_option.default and declared_option.has_valid_default:
            continue
        value = declared_option.normalize(value)
        if not declared_option.accepts(value):
            raise KblError(f"option {name} takes {declared_option.accepted_values}, not {value!r}")
        object.__setattr__(learner, name, value)


def format_option_value(value: Any) -> str:
    """Return `value` as text, with keywords in lower case."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
