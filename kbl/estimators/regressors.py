"""The learners of numeric targets as scikit-learn regressors."""

from typing import Any

from sklearn.base import RegressorMixin

from kbl.estimators.base import LearnerEstimator
from kbl.estimators.inputs import convert_to_floats
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.training_histograms import add_histograms
from kbl.learners.law.learner import Law
from kbl.learners.m5.learner import M5
from kbl.learners.trees.cart import CART
from kbl.model.columns import Array
from kbl.model.numeric_predictions import NumericPredictions
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.results import Result
from kbl.readers.raw import RawColumn


class RuleRegressor(RegressorMixin, LearnerEstimator):
    """A regressor for any learner of numeric rule sets: `class Mine(RuleRegressor, learner=MyLearner): ...`."""

    default_target_name = "y"

    @property
    def rules_(self) -> NumericRuleSet:
        return self.model_

    def _make_target_column(self, y: Any, name: str) -> RawColumn:
        return RawColumn(name, convert_to_floats(y))

    def _complete_model(self, kb: KnowledgeBase, result: Result) -> Result:
        return add_histograms(kb, result)

    def predict(self, X: Any) -> Array:
        """Return the value of each row, or NaN where its formula is undefined."""
        return self._predict_values(X).values

    def apply(self, X: Any) -> Array:
        """Return the number of the rule that decides each row, from 1, or 0 for `else`."""
        return (self._predict_values(X).rule_indices + 1) % (len(self.rules_.rules) + 1)

    def _predict_values(self, X: Any) -> NumericPredictions:
        return self._read_cases(X).predict_values(self.rules_)


class M5Regressor(RuleRegressor, learner=M5, coalesce=True):
    """Rules that conclude short linear formulas. `coalesce` is true by default, so that every row gets a value."""


class CARTRegressor(RuleRegressor, learner=CART):
    """A rule for each leaf of a regression tree."""


class SymbolicRegressor(RuleRegressor, learner=Law):
    """One formula for the target. `rules_.to_sympy()` and `rules_.to_latex()` return it."""
