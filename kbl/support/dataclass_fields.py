"""Conversion of a dataclass instance to a subclass."""

from dataclasses import fields
from typing import Any


def extend_instance[T](instance: Any, subclass: type[T], **changes: Any) -> T:
    """Return an instance of `subclass` with the fields of `instance` and `changes`."""
    return subclass(**{field.name: getattr(instance, field.name) for field in fields(instance)} | changes)
