"""The learner protocol: a frozen dataclass of options, with a method from a task to a result."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.law_attributes import find_target_laws
from kbl.learners.options import check_options
from kbl.model.attributes import NUMBER_KINDS, Attribute
from kbl.model.columns import Column
from kbl.model.results import Result
from kbl.model.tables import Table
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import NotApplicable
lazy from kbl.knowledge.partitions import with_partition

_UNSUPERVISED_TASK_TYPES = ("unsupervised", "clustering")


@dataclass(frozen=True)
class Task:
    """The input of a learner. In a cross-validation, it holds no label of the test rows."""

    examples: Table  # the labelled rows, with a column for the target and for each of `attributes`
    attributes: tuple[Attribute, ...]  # those that rules may test, derived ones included
    target: Attribute | None
    knowledge: KnowledgeBase  # for the theory and the stored results
    trace: bool = False  # whether to record the learner's steps in the result

    @classmethod
    def from_knowledge(cls, knowledge: KnowledgeBase, trace: bool = False) -> Task:
        if knowledge.labels is None:
            return cls(Table(), (), None, knowledge, trace)
        columns = [*map(knowledge.get_column, knowledge.feature_attributes), knowledge.labels]
        table = knowledge.table
        examples = Table({column.attribute.name: column for column in columns}, len(table), table.keys, table.weights)
        usable = knowledge.get_example_mask()
        if not usable.all():
            examples = examples.take(usable)
        return cls(examples, tuple(column.attribute for column in columns[:-1]), knowledge.target, knowledge, trace)

    @property
    def numeric_labels(self) -> Column:
        """The target values of the examples. Raises `NotApplicable` unless they are numbers."""
        target = self.labels.attribute
        if target.kind not in NUMBER_KINDS:
            hint = f"choose a numeric column with {format_parameter('target')}, or a learner of classes such as aq"
            raise NotApplicable(f"the target {target.name!r} is {target.kind}, not a number", target.position, hint)
        return self.labels

    @property
    def labels(self) -> Column:
        """The classes of the examples. Raises `NotApplicable` if there are none."""
        if self.target is None or not len(self.examples):
            message = "no examples have a class" if len(self.knowledge.source.head) else "no examples"
            raise NotApplicable(message, hint="give a table with a target column")
        return self.examples[self.target.name]


@dataclass(frozen=True, kw_only=True)
class Learner:
    """Subclass as a frozen dataclass. Its fields, made with `option`, are the options; its docstring is the help."""

    supports_partitions: ClassVar[bool] = False  # whether it can learn from partitions that are never all in memory
    task_type: ClassVar[str | None] = None  # the name of the task type that choosing it poses, whatever the examples

    def __post_init__(self) -> None:
        check_options(self)

    @classmethod
    def is_unsupervised(cls) -> bool:
        return cls.task_type in _UNSUPERVISED_TASK_TYPES

    @property
    def uses_unlabelled_rows(self) -> bool:
        """Whether a supervised learner also learns from the rows whose target is unknown."""
        return False

    def learn(self, task: Task) -> Result:
        """Return a RuleSet or a ClauseSet, or raise NotApplicable with the reason."""
        raise NotImplementedError

    def resolve_options(self, knowledge: KnowledgeBase) -> Self:
        """Return this learner with any options that it takes from `knowledge`. Provenance records those."""
        return self

    def list_used_results(self, knowledge: KnowledgeBase) -> list[str]:
        """Return the names of the stored results that it builds on. A cross-validation learns those again."""
        return list(find_target_laws(knowledge))  # their attributes are on offer

    def run(self, knowledge: KnowledgeBase, trace: bool = False) -> Result:
        if not knowledge.source.is_partitioned:
            return self.learn(Task.from_knowledge(knowledge, trace))
        if not self.supports_partitions:
            raise NotApplicable("the examples are streamed, and only sprint learns from those")
        # The task's examples give the domains. The learner reads the rows from `task.knowledge.source`.
        head_task = Task.from_knowledge(with_partition(knowledge, knowledge.source.head), trace)
        return self.learn(replace(head_task, knowledge=knowledge))
