"""The base classes and the registry of model types that are neither rules nor clauses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self
lazy from importlib.metadata import entry_points

from kbl.model.attributes import Attribute
from kbl.model.block_lines import BlockLine, BlockToken
from kbl.model.literals import format_word
from kbl.model.predictions import Predictions
from kbl.model.results import Result
from kbl.model.rules import TargetResult
from kbl.model.tables import Table
from kbl.support.errors import KblError, Position

_ENTRY_POINT_GROUP = "kbl.models"
_model_classes: dict[str, type[RegisteredResult]] = {}


class RegisteredResult(Result):
    """A result whose class is found by its `kind`: once imported, or through the entry point group `kbl.models`."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            _model_classes[cls.kind] = cls


@dataclass(frozen=True, repr=False)
class TargetModel(RegisteredResult, TargetResult):
    """A model of one attribute that is neither rules nor clauses, and is stored in a `model` block.

    A subclass is a frozen dataclass. It sets `kind`, and implements `size`, `format_body`, `parse_body`, and either
    `predict` for classes or `predict_values` for numbers.
    """

    target: Attribute
    tested_attributes: tuple[Attribute, ...]

    def format_body(self) -> Sequence[str]:
        """Return the lines that state the whole model. None may contain a line break, or be a lone `}`."""
        raise NotImplementedError

    @classmethod
    def parse_body(cls, lines: Sequence[str], target: Attribute, tested_attributes: tuple[Attribute, ...]) -> Self:
        """Invert `format_body`. Raise `ValueError` if `lines` are malformed, or `KblError` with a position in them."""
        raise NotImplementedError

    def format_block(self) -> str:
        lines = self.format_body()
        if any("\n" in line or "\r" in line or line.strip() == "}" for line in lines):
            raise KblError(f"format_body of the model type {self.kind!r} returned a line break or a lone '}}'")
        heading = f"model {format_word(self.kind)} {format_word(self.name)} for {format_word(self.target.name)}"
        if self.tested_attributes:
            heading += " from " + ", ".join(format_word(attribute.name) for attribute in self.tested_attributes)
        return "\n".join([f"{heading} {{", *(f"  {line}" for line in lines), "}"])

    def _get_model_entries(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "target": self.target.name,
            "tested": [attribute.name for attribute in self.tested_attributes],
            "attributes": [attribute.to_dict() for attribute in self.attributes],
            "body": list(self.format_body()),
        }


class Model(TargetModel):
    """A `TargetModel` of classes."""

    def predict(self, table: Table) -> Predictions:
        """Classify the rows of `table`, which has a column for each of `tested_attributes`."""
        raise NotImplementedError


class BlockModel(RegisteredResult):
    """A model that is stored in a block `KIND NAME { ... }`, whose `kind` is a `BLOCK_KEYWORD` of the grammar.

    A subclass is a frozen dataclass. It sets `kind`, and implements `size`, `format_body` and `parse_body`. If it has
    attributes, it also implements `attributes`, `input_attributes` and `list_attribute_tokens`.
    """

    def format_body(self) -> Sequence[str]:
        """Return the lines that state the whole model, indented relative to each other."""
        raise NotImplementedError

    @classmethod
    def parse_body(cls, lines: Sequence[BlockLine], attributes: Mapping[str, Attribute], position: Position) -> Self:
        """Invert `format_body`, or raise `KblError`. `position` is that of the block's name.

        Each of `lines` has a token, and `attributes` has an entry for each token of `list_attribute_tokens`.
        """
        raise NotImplementedError

    @classmethod
    def list_attribute_tokens(cls, lines: Sequence[BlockLine]) -> Sequence[BlockToken]:
        """Return the tokens that name attributes. This must not raise, since `parse_body` reports malformed `lines`."""
        return ()

    def format_block(self) -> str:
        heading = f"{self.kind} {format_word(self.name)} {{"
        return "\n".join([heading, *(f"  {line}" for line in self.format_body()), "}"])

    def _get_model_entries(self) -> dict[str, Any]:
        attributes = [attribute.to_dict() for attribute in self.attributes]
        return {"block": self.kind, "attributes": attributes, "body": list(self.format_body())}


def load_model_class[R: RegisteredResult](kind: str, base_class: type[R], position: Position | None = None) -> type[R]:
    """Return the subclass of `base_class` with this `kind`, and import its plugin if that is necessary."""
    if kind not in _model_classes:
        for entry_point in entry_points(group=_ENTRY_POINT_GROUP, name=kind):
            try:
                entry_point.load()
            except Exception as error:  # a plugin may raise anything on import
                raise KblError(f"the model type {kind!r} failed to load: {error!r}", position) from error
    model_class = _model_classes.get(kind)
    if model_class is None or not issubclass(model_class, base_class):
        raise KblError(f"unknown model type {kind!r}", position, "install the plugin that defines it")
    return model_class
