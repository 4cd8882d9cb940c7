"""The sample of examples from which attributes are invented."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kbl.learners.base import Task
from kbl.learners.preprocessing.pipeline import get_example_weights
from kbl.model.columns import Array
from kbl.model.formulas import Formula, Operand
from kbl.model.selectors import Among
from kbl.model.tables import Table

MAX_CLASSES = 32  # the examples of rarer classes are left out

_RANDOM_SEED = 0


@dataclass(frozen=True)
class Sample:
    """Examples of at least one class. `labels` are indices into `class_names`, and each of those occurs."""

    examples: Table
    labels: Array
    weights: Array
    class_names: tuple[str | None, ...]  # None stands for all classes other than the one in `only`

    @classmethod
    def from_task(cls, task: Task, only_class: str = "") -> Self:
        """Return all examples of `task`. With `only_class`, a class or a group, all other classes are merged."""
        target = task.labels.attribute
        labels = task.labels.data
        class_names: tuple[str | None, ...] = target.values
        if only_class:
            members = [only_class] if only_class in target.codes else target.groups.get(only_class, ())
            labels = (~Among(target, frozenset(members)).evaluate(task.labels)).astype(np.int8)
            class_names = (only_class, None)
        return cls._from_arrays(task.examples, labels, get_example_weights(task), class_names)

    @classmethod
    def _from_arrays(cls, examples: Table, labels: Array, weights: Array, class_names: tuple[str | None, ...]) -> Self:
        codes, labels = np.unique(labels, return_inverse=True)
        return cls(examples, labels, weights, tuple(class_names[code] for code in codes.tolist()))

    @property
    def class_count(self) -> int:
        return len(self.class_names)

    def draw_subsample(self, max_size: int) -> Self:
        """Return at most `max_size` examples. The largest classes are cut first, so that a rare class stays whole.

        Sampling by class changes only the intercept of a logistic model (Prentice and Pyke, 1979).
        """
        class_sizes = np.bincount(self.labels)
        kept_labels = np.argsort(-class_sizes, kind="stable")[:MAX_CLASSES]
        limits = np.arange(1, max_size + 1)
        class_limit = int(np.count_nonzero(np.minimum(class_sizes[kept_labels], limits[:, None]).sum(1) <= max_size))
        if class_limit == max_size and len(kept_labels) == self.class_count and len(self.labels) <= max_size:
            return self
        random = np.random.default_rng(_RANDOM_SEED)
        rows_by_class = [
            random.permutation(np.flatnonzero(self.labels == label))[:class_limit] for label in kept_labels
        ]
        rows = np.sort(np.concatenate(rows_by_class))
        return self._from_arrays(self.examples.take(rows), self.labels[rows], self.weights[rows], self.class_names)

    def evaluate_operand(self, operand: Operand) -> Array:
        """Return the value of `operand` for each example, or NaN. The values of a symbolic attribute are its codes."""
        formula = operand if isinstance(operand, Formula) else Formula("", (operand,))
        values: Array = formula.evaluate(self.examples.get_column)
        return values
