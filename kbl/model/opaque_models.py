"""Models that have no text. They are scored beside readable ones, and never stored."""

from dataclasses import dataclass

from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.predictions import Predictions
from kbl.model.rules import TargetResult
from kbl.model.tables import Table


@dataclass(frozen=True, repr=False)
class OpaqueModel(TargetResult):
    """A model whose `size` is its number of fitted parameters."""

    target: Attribute
    tested_attributes: tuple[Attribute, ...]

    def format_block(self) -> str:
        return f"# a baseline with {self.size:,} fitted parameters, which has no rules"


@dataclass(frozen=True, repr=False)
class OpaqueClassifier(OpaqueModel):
    classes: tuple[str, ...]

    def predict_probabilities(self, table: Table) -> Array:
        """Return a probability for each row of `table` and each of `classes`."""
        raise NotImplementedError

    def predict(self, table: Table) -> Predictions:
        return Predictions.from_codes(self.predict_probabilities(table).argmax(axis=1), self.classes)
