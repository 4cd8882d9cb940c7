"""CLS (Hunt, Marin and Stone 1966)."""

from dataclasses import dataclass
from typing import Literal

from kbl.learners.inductive import Discretisation, make_discretise_option
from kbl.learners.trees.base import TreeLearner


@dataclass(frozen=True, kw_only=True)
class CLS(TreeLearner):
    """Hunt's concept learning system: a tree that always tests the first attribute not yet used."""

    discretise: Discretisation | None = make_discretise_option("entropy")

    @property
    def split_criterion(self) -> Literal["first"]:
        return "first"
