"""What a learner maximises: declared payoffs, balanced accuracy, or accuracy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from kbl.learners.base import Task
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Mask
from kbl.model.payoffs import Payoffs
from kbl.model.predictions import Counts

type Measure = Literal["payoff", "balanced accuracy", "accuracy"]

_MIN_EVEN_FRACTION = 1 / 3  # within odds of two to one, ordinary rules are more accurate than tiers


@dataclass(frozen=True, eq=False)
class Objective:
    """`measure` over the classes of `target`. A `positive_label` is a class or group to set against the rest."""

    measure: Measure
    target: Attribute
    class_weights: Array  # of the examples, by class code
    declared_payoffs: Payoffs | None = None
    positive_label: str | None = None

    @cached_property
    def is_positive(self) -> Mask:
        """Whether each class is `positive_label` or lies under it."""
        return np.array([self.target.is_within(label, self.positive_label) for label in self.target.values])

    @property
    def negative_labels(self) -> list[str]:
        """The other classes that have examples."""
        return [self.target.values[code] for code in np.flatnonzero((self.class_weights > 0) & ~self.is_positive)]

    @cached_property
    def gains(self) -> Array:
        """By action and class, the payoff above that of the worst action. Without payoffs, an action is a class."""
        if self.declared_payoffs:
            amounts = self.declared_payoffs.make_matrix(self.target.values)
            gains: Array = amounts - amounts.min(axis=0)
            return gains
        return np.diag(self._get_class_gains(self.class_weights))

    @cached_property
    def binary_payoffs(self) -> Array:
        """By action, the payoff for a negative and for a positive, above that of the best action for a negative.

        They are scaled so that the higher of the costs of a false negative and a false positive is 1.
        """
        membership = np.column_stack([~self.is_positive, self.is_positive]) * self.class_weights[:, None]
        if self.declared_payoffs:
            amounts = self.gains @ membership / membership.sum(axis=0)
        else:
            amounts = np.diag(self._get_class_gains(membership.sum(axis=0)))
        amounts = amounts - max(amounts.tolist())
        false_alarm_payoff, hit_payoff = max(amounts.tolist(), key=lambda row: row[::-1])
        payoffs: Array = amounts / (max(hit_payoff, -false_alarm_payoff) or 1)
        return payoffs

    @property
    def binary_gains(self) -> Array:
        """As `gains`, for two actions that have the same `break_even_risk`: to pass a case, and to flag it."""
        return np.diag([self.break_even_risk, 1 - self.break_even_risk])

    @property
    def is_skewed(self) -> bool:
        """Whether the positives are rare, one kind of error costs far more, or there are actions for several risks."""
        if self.positive_label is None or self.measure == "accuracy":
            return False
        if not self.has_break_even_point:
            return True
        fractions = (self.class_weights[self.is_positive].sum() / self.class_weights.sum(), self.break_even_risk)
        is_even = all(_MIN_EVEN_FRACTION <= fraction <= 1 - _MIN_EVEN_FRACTION for fraction in fractions)
        return not is_even or len(self.binary_payoffs) > 2

    @property
    def has_break_even_point(self) -> bool:
        """Whether there are examples on both sides, and the best actions for the two sides differ."""
        has_both_sides = self.negative_labels and self.class_weights[self.is_positive].any()
        return bool(has_both_sides and self.break_even_risk < 1)

    @property
    def break_even_risk(self) -> float:
        """The positive fraction above which some action pays more than the best action for a negative."""
        risks = (abs(loss) / (gain - loss) for loss, gain in self.binary_payoffs.tolist() if gain > 0)
        return min(risks, default=1.0)

    @cached_property
    def label_gains(self) -> Array:
        """By concluded and true class, the gain of the conclusion over the worst one.

        With two classes, the conclusion changes at `break_even_risk`, however many actions there are. With more, a
        class stands for its best action, unless a more frequent class has the same one.
        """
        gains = np.zeros((len(self.class_weights), len(self.class_weights)))
        codes = np.argsort(-self.class_weights, kind="stable")[: np.count_nonzero(self.class_weights)]
        if len(codes) == 2 and self.has_break_even_point:
            gains[codes, codes] = self.binary_gains.diagonal()[self.is_positive[codes].astype(int)]
            return gains
        actions, first_indices = np.unique(self.gains.argmax(axis=0)[codes], return_index=True)
        gains[codes[first_indices]] = self.gains[actions] - self.gains[actions].min(axis=0)
        return gains

    def choose_label(self, counts: Counts) -> str:
        """Return the class to conclude for examples with these `counts`."""
        weights = np.array([counts.get(label, 0) for label in self.target.values])
        return self.target.values[(self.label_gains @ weights).argmax()]

    def _get_class_gains(self, class_weights: Array) -> Array:
        """Return the gain from classifying one example of each class correctly, where no payoffs are declared."""
        if self.measure == "accuracy":
            return np.ones(len(class_weights))
        return np.divide(1, class_weights, out=np.zeros(len(class_weights)), where=class_weights > 0)


def count_class_weights(task: Task) -> Array:
    """Return the weight of the examples of each class, by class code."""
    return np.bincount(task.labels.data, task.examples.weights, len(task.labels.attribute.values)).astype(float)


def find_applicable_payoffs(task: Task, class_weights: Array) -> Payoffs | None:
    """Return the declared payoffs, if they cover every class of the examples and no action is the best for all."""
    payoffs = task.knowledge.payoffs
    target = task.labels.attribute
    if payoffs is None:
        return None
    codes = np.flatnonzero(class_weights)
    if not {target.values[code] for code in codes} <= set(payoffs.classes):
        return None
    amounts = payoffs.make_matrix(target.values)[:, codes]
    has_dominant_action = (amounts == amounts.max(axis=0)).all(axis=1).any()
    return None if has_dominant_action else payoffs
