"""What a result can do. Verbs, exports and the report test for these protocols, never for a model class."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self, runtime_checkable

lazy import networkx as nx

from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.predictions import Counts, Decision, Predictions
from kbl.model.rules import Rule, RuleSet
from kbl.model.selectors import Selector
from kbl.model.tables import Table
from kbl.model.terms import Clause, Signature
from kbl.model.trees import Tree
lazy from kbl.model.numeric_predictions import NumericPredictions
lazy from kbl.model.numeric_rules import NumericRule, NumericRuleSet


@runtime_checkable
class SupportsTarget(Protocol):
    """A model that computes one attribute of a row from other cells of that row."""

    @property
    def target(self) -> Attribute: ...

    @property
    def tested_attributes(self) -> tuple[Attribute, ...]: ...


@runtime_checkable
class SupportsPredict(SupportsTarget, Protocol):
    """A classifier. It works in `predict`, `compare` and the report."""

    def predict(self, table: Table) -> Predictions:
        """Classify the rows of `table`, which has a column for each of `tested_attributes`."""


@runtime_checkable
class SupportsProbabilities(SupportsPredict, Protocol):
    """A classifier that gives each row probabilities of its own, and answers with the most probable class."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def predict_probabilities(self, table: Table) -> Array:
        """Return a probability for each row of `table` and each of `classes`."""


@runtime_checkable
class SupportsRegression(SupportsTarget, Protocol):
    """A model of a numeric target. It works in `predict`, `compare` and the report."""

    def predict_values(self, table: Table) -> NumericPredictions:
        """Compute the value of each row of `table`, which has a column for each of `tested_attributes`."""


@runtime_checkable
class SupportsNumericRules(Protocol):
    """A model of a numeric target with an equivalent rule set, which `explain`, `diff`, `validate` and exports use."""

    def to_numeric_rules(self) -> NumericRuleSet: ...


@runtime_checkable
class SupportsProve(Protocol):
    """A model that the engine evaluates. It classifies if it defines the target."""

    @property
    def name(self) -> str: ...

    @property
    def clauses(self) -> tuple[Clause, ...]: ...

    @property
    def defined_predicates(self) -> frozenset[Signature]: ...


@runtime_checkable
class SupportsExplain(Protocol):
    """A model that works in `explain`."""

    def explain_row(self, table: Table, row: int) -> Decision:
        """Return the reason for the class of `row`. `table` is as in `SupportsPredict.predict`."""


@runtime_checkable
class SupportsDiff(Protocol):
    """A model with an equivalent rule set, which exact `diff`, `audit`, counterfactuals and exports use."""

    def to_rule_set(self) -> RuleSet: ...


@runtime_checkable
class SupportsSelectors(Protocol):
    """A model that refers to values only in selectors. Its file omits the other values of open domains."""

    def iter_selectors(self) -> Iterator[Selector]: ...


@runtime_checkable
class SupportsDraw(Protocol):
    """A model that `draw` shows as a graph of its own."""

    def to_graph(self) -> nx.DiGraph[str]:
        """Return a graph whose nodes are their own labels. An edge may have a `label`."""


@runtime_checkable
class SupportsRecords(Protocol):
    """A model that holds training examples. Saving it gives a warning that says so."""

    @property
    def record_count(self) -> int: ...


@runtime_checkable
class SupportsDecide(Protocol):
    """A decision problem, which works in `decide`."""

    def decide(self) -> Any:
        """Return the analysis, which has a text and `to_dict`."""


@runtime_checkable
class SupportsTree(Protocol):
    """A model that may keep the decision tree that it came from."""

    @property
    def tree(self) -> Tree | None: ...


@runtime_checkable
class SupportsRecount(SupportsTarget, Protocol):
    """A model that records statistics of the training examples that each of its rules decides."""

    @property
    def has_counts(self) -> bool: ...

    def recount(self, table: Table) -> Self: ...


@runtime_checkable
class SupportsCounts(SupportsRecount, Protocol):
    """A model whose statistics are class counts."""

    @property
    def is_total(self) -> bool:
        """Whether it answers every case."""

    def count_training_examples(self) -> tuple[float, float]:
        """Return the total weight of the counted examples, and the weight of those classified correctly."""

    def get_outcome_counts(self) -> list[Counts]:
        """Return the counts on which to base an action, for each outcome of `predict`."""


@runtime_checkable
class SupportsAnnotations(Protocol):
    """A model that is printed as a `rules` block, whose rules may have names and notes."""

    @property
    def rules_with_default(self) -> Sequence[Rule | NumericRule]: ...

    def without_annotations(self) -> Self:
        """Return the model without the names and notes of its rules."""


def get_tree(result: object) -> Tree | None:
    return result.tree if isinstance(result, SupportsTree) else None
