"""The base class of the learners that induce rules from a table, with their preprocessing options."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from kbl.learners.base import Task
from kbl.learners.options import option
from kbl.learners.preprocessing import (
    discretisation,
    duplicates,
    missing_values,
    repeated_attributes,
    sample_weights,
    target,
)
from kbl.learners.preprocessing.discretisation import Discretisation
from kbl.learners.preprocessing.pipeline import PreprocessedTask, StepResult
from kbl.learners.relations.options import RelationOptions
from kbl.model.rules import RuleSet
lazy from kbl.learners.preprocessing import feature_selection
lazy from kbl.learners.preprocessing.theory_features import add_concept_attributes

__all__ = ["Discretisation", "Inductive", "make_discretise_option"]


def make_discretise_option(default: Discretisation | None) -> Any:
    """Return the field for the option `discretise`, so that a subclass can override its `default`."""
    return option(
        default,
        "cut numbers into intervals first: of equal width, of equal frequency, by Fayyad and Irani's mdl, "
        "or by entropy (mdl, and a few more cuts where it leaves classes mixed)",
    )


@dataclass(frozen=True, kw_only=True)
class Inductive(RelationOptions):
    """A learner from labelled examples. A subclass implements `induce`, and inherits preprocessing and counting."""

    handles_wildcards: ClassVar[bool] = False  # whether `induce` accepts `*` cells
    handles_fractional_unknowns: ClassVar[bool] = False  # whether `induce` implements unknown=fractional
    grows_tree: ClassVar[bool] = False

    balanced: bool = option(False, "give every class the same total weight, so that rare ones get rules")
    discretise: Discretisation | None = make_discretise_option(None)
    bins: int = option(3, "the number of intervals of equal width or frequency", least=2, most=10_000)
    select: Literal["gain", "minimal"] | int | None = option(
        None,
        "use only some attributes: those of at least average gain, a minimal set that tells the classes apart, "
        "or so many of highest gain",
        least=1,
    )
    unknown: Literal["value", "probable", "fractional"] | None = option(
        None,
        "take an unknown as a value of its own, as the most probable value, or as fractions of each value; "
        "none leaves it to the learner",
    )
    merge: bool = option(False, "merge equal examples into one of their total weight")
    contradictions: Literal["keep", "majority", "ignore"] = option(
        "keep", "examples that differ only in class: keep them, give them to the majority, or ignore them"
    )
    theory: bool = option(False, "offer the theory's intermediate concepts as attributes")

    @property
    def ignores_repeated_attributes(self) -> bool:
        """Whether an attribute that repeats an earlier one is removed before learning."""
        return True

    @property
    def covers_exactly(self) -> bool:
        """Whether the rules are meant to classify every training example correctly."""
        return False

    def list_lossy_options(self, task: Task) -> tuple[str, ...]:
        """Return the options in force, as `name=value`, that can make different examples of `task` equal."""
        has_numbers = any(attribute.numeric for attribute in task.knowledge.feature_attributes)
        values = {
            "discretise": self.discretise if has_numbers else None,
            "select": self.select,
            "unknown": None if self.unknown == "value" else self.unknown,
        }
        return tuple(f"{name}={value}" for name, value in values.items() if value)

    def induce(self, task: Task) -> RuleSet:
        """Return rules for a task with a symbolic target, at least two classes and at least one attribute.

        The rules' counts may be empty. Missing values keep their marks; `unknown=value` treats them as a value.
        """
        raise NotImplementedError

    def learn(self, task: Task) -> RuleSet:
        prepared = self.prepare(self.add_theory_features(target.ensure_symbolic_target(task)))
        rules = target.make_default_only_rules(prepared.task, self.grows_tree) or self.induce(prepared.task)
        return prepared.restore_rules(rules).with_target(task.labels.attribute)

    def add_theory_features(self, task: Task) -> Task:
        """Return `task` with the theory's concepts as attributes if `theory` is set, else unchanged."""
        return add_concept_attributes(task) if self.theory else task

    def prepare(self, task: Task, reduction: Callable[[Task], StepResult] | None = None) -> PreprocessedTask:
        """Apply the preprocessing steps that the options select. Each is fitted on the examples of `task` only.

        A `reduction` changes the classes or the weights, and takes the place of `balanced`.
        """
        prepared = PreprocessedTask(task, task).apply_step(sample_weights.rescale_weights)
        if self.ignores_repeated_attributes:
            prepared = prepared.apply_step(repeated_attributes.drop_repeated_attributes)
        if reduction:
            prepared = prepared.apply_step(reduction)
        elif self.balanced:
            prepared = prepared.apply_step(sample_weights.balance_classes)
        if self.discretise:
            prepared = prepared.apply_step(
                discretisation.discretise_attributes, self.discretise, self.bins, self.covers_exactly
            )
        if not self.handles_wildcards or self.select:
            prepared = prepared.apply_step(missing_values.expand_wildcards)
        if self.select:
            prepared = prepared.apply_step(feature_selection.select_attributes, self.select)
        if self.unknown == "probable":
            prepared = prepared.apply_step(missing_values.impute_most_probable)
        if self.unknown == "fractional" and not self.handles_fractional_unknowns:
            prepared = prepared.apply_step(missing_values.expand_unknowns)
        if self.contradictions in ("majority", "ignore"):
            prepared = prepared.apply_step(duplicates.resolve_contradictions, self.contradictions)
        if self.merge:
            prepared = prepared.apply_step(duplicates.merge_duplicates)
        return prepared
