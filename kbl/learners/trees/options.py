"""The options whose defaults differ among the tree learners."""

from typing import Any, Literal

from kbl.learners.options import option

# No `type` alias: option parsing reads the values at run time.
Pruning = Literal["none", "pessimistic", "reduced-error", "cost-complexity"]

_HELP = frozendict(
    {
        "criterion": "what picks a test: information gain, gain ratio, or the fall in Gini impurity",
        "split": "how a symbolic attribute splits: a branch per value, two subsets, or the better of the two",
        "max_depth": "the most tests on the way to a leaf",
        "min_leaf": "a test needs two branches with at least this weight of examples",
        "min_gain": "stop where the chosen test gains less than this",
        "patience": "stop after so many tests in a row that are no better than chance",
        "prune": "how the grown tree is cut back",
        "raising": "let pessimistic pruning raise a node's heaviest branch into its place",
        "simplify": "drop conditions and rules, as C4.5rules does; false gives one rule per leaf",
        "candidates": "try at most so many thresholds of each number, the same however rows are split up; "
        "none tries all",
    }
)
_POSITIVE_OPTIONS = frozenset({"candidates", "patience"})


def make_tree_option(name: str, default: Any) -> Any:
    """Return the dataclass field of the option `name` with this `default`."""
    return option(default, _HELP[name], least=1 if name in _POSITIVE_OPTIONS else 0)
