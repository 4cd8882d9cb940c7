"""A result's predictions for the rows of a table, and the explanation of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column, Mask
from kbl.model.literals import format_word
from kbl.model.selectors import Complex
from kbl.model.text_format import NO_ANSWER

type Counts = Mapping[str, float]  # training examples by class; classes with none are omitted

_CONFIDENCE_DECIMALS = 4  # of a probability; it bounds the number of distinct outcomes


@dataclass(frozen=True)
class NearMiss:
    """An earlier rule of another class that nearly covers a case."""

    rule: int  # its number, from 1
    label: str
    failed: Complex  # the selectors that the case does not satisfy

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, "class": self.label, "failed": [selector.to_dict() for selector in self.failed]}


@dataclass(frozen=True)
class Decision:
    """A model's reason for the class of one row."""

    statement: str | None  # the part of the model that decided, as it is printed
    consulted_attributes: tuple[Attribute, ...] = ()
    selectors: Complex = ()
    counts: Counts = field(default_factory=dict)
    near_misses: tuple[NearMiss, ...] = ()


@dataclass(frozen=True)
class Uncertainty:
    """The labels that a partly given case may get, and the attributes that it lacks and that choose between them."""

    labels: tuple[str | None, ...]  # None is no answer
    missing_names: tuple[str, ...]

    def __str__(self) -> str:
        names = ", ".join(map(format_word, self.missing_names))
        verb = "is" if len(self.missing_names) == 1 else "are"
        return f"it may get {format_alternatives(self.labels)}, depending on {names}, which {verb} not given"

    def to_dict(self) -> dict[str, Any]:
        candidates = [label for label in self.labels if label is not None]
        return {"candidates": candidates, "missing": list(self.missing_names)}


def format_alternatives(labels: Sequence[str | None], limit: int | None = None) -> str:
    """Return `a, b or no answer`. Any labels after the first `limit` are only counted."""
    words = [NO_ANSWER if label is None else format_word(label) for label in labels]
    if limit is not None and len(words) > limit + 1:
        words[limit:] = [f"{len(words) - limit:,} others"]
    *leading, last = words
    return f"{', '.join(leading)} or {last}" if leading else last


@dataclass(frozen=True, eq=False)
class Predictions:
    """The outcome of each row. `rule_indices` index the outcomes: one for each rule or clause, then `else`."""

    rule_indices: Array
    labels: tuple[str | None, ...]  # each outcome's class; None is no answer
    confidences: tuple[float | None, ...]
    numbers: tuple[int | None, ...] | None = None  # each outcome's rule number, where that is not its index + 1

    @classmethod
    def from_codes(cls, codes: Array, classes: tuple[str, ...]) -> Predictions:
        """Return the predictions of a model without rules. `codes` index `classes`, and -1 is no answer."""
        outcome_count = len(classes) + 1
        return Predictions(codes % outcome_count, (*classes, None), (None,) * outcome_count, (None,) * outcome_count)

    @classmethod
    def from_probabilities(cls, probabilities: Array, classes: tuple[str, ...]) -> Predictions:
        """Return the most probable class of each row, with its probability as the confidence."""
        scale = 10**_CONFIDENCE_DECIMALS
        keys = probabilities.argmax(axis=1) * (scale + 1) + np.rint(probabilities.max(axis=1) * scale).astype(int)
        outcomes, outcome_indices = np.unique(keys, return_inverse=True)
        codes, confidences = np.divmod(outcomes, scale + 1)
        labels = (*(classes[code] for code in codes), None)
        return Predictions(outcome_indices, labels, (*(confidences / scale).tolist(), None), (None,) * len(labels))

    @property
    def has_rules(self) -> bool:
        """Whether some outcome has a rule number, or is an `else` that answers."""
        return any(self.rule_numbers) or self.labels[-1] is not None

    def __len__(self) -> int:
        return len(self.rule_indices)

    def expand_to_rows(self, outcome_values: Any) -> Array:
        """Return, for each row, the element of `outcome_values` for its outcome."""
        return np.array(outcome_values, dtype=object)[self.rule_indices]

    @property
    def classes(self) -> Array:
        return self.expand_to_rows(self.labels)

    @property
    def rule_numbers(self) -> tuple[int | None, ...]:
        """Each outcome's rule number from 1, and None for `else`."""
        return self.numbers or (*range(1, len(self.labels)), None)

    @property
    def rules(self) -> Array:
        return self.expand_to_rows(self.rule_numbers)

    @property
    def confidence(self) -> Array:
        return self.expand_to_rows(self.confidences)

    @property
    def answered(self) -> Mask:
        return np.array([label is not None for label in self.labels])[self.rule_indices]

    def encode_classes(self, classes: tuple[str, ...]) -> Array:
        """Return each row's class as an index into `classes`, or -1 for no answer or another class."""
        code_by_label: dict[str | None, int] = {label: code for code, label in enumerate(classes)}
        return np.array([code_by_label.get(label, -1) for label in self.labels])[self.rule_indices]

    def get_correct_mask(self, true_labels: Column) -> Mask:
        """Return the rows whose true class is the predicted one, or a leaf of the predicted group."""
        codes, classes = true_labels.factorize()
        is_correct: Mask = (self.encode_classes(classes) == codes) & (codes >= 0)
        for group, leaves in true_labels.attribute.groups.items():
            if group in self.labels:
                has_leaf = np.isin(codes, [code for code, label in enumerate(classes) if label in leaves])
                is_correct |= has_leaf & (self.encode_classes((group,)) == 0)
        return is_correct

    def accuracy(self, true_labels: Column, weights: Array | None = None) -> float | None:
        """Return the weighted fraction of labelled rows that are predicted correctly. No answer counts as an error."""
        row_weights = true_labels.known * (1.0 if weights is None else weights)
        return (
            float(row_weights[self.get_correct_mask(true_labels)].sum() / row_weights.sum())
            if row_weights.any()
            else None
        )
