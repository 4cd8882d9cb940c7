"""The learners of classes as scikit-learn classifiers."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from kbl.analysis.importance import compute_importances
from kbl.estimators.base import LearnerEstimator
from kbl.estimators.inputs import encode_labels
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.training_histograms import add_histograms
from kbl.learners.analogy.learner import Analogy
from kbl.learners.aq.learner import AQ
from kbl.learners.bayes.learner import Bayes
from kbl.learners.trees.c45 import C45
from kbl.learners.trees.cart import CART
from kbl.learners.trees.id3 import ID3
from kbl.model.columns import Array
from kbl.model.probabilities import estimate_probabilities
from kbl.model.results import Result
from kbl.model.rules import RuleSet
from kbl.readers.raw import RawColumn, format_cell, make_open_domain
from kbl.support.errors import KblError
from kbl.tasks.classification.baseline import make_majority_baseline

_TIE_MARGIN = 1e-12  # added to the probability of a rule's own class, so that it wins a tie


class LearnerClassifier(ClassifierMixin, LearnerEstimator):
    """The part of a classifier that does not depend on its model type."""

    default_target_name = "class"

    def _make_target_column(self, y: Any, name: str) -> RawColumn:
        codes, self.classes_ = encode_labels(y)
        self._label_texts = [str(format_cell(label)) for label in self.classes_]
        return RawColumn(
            name, codes, self._label_texts, range(len(self._label_texts)), make_open_domain(name, self._label_texts)
        )


class RuleClassifier(LearnerClassifier):
    """A classifier for any learner of rule sets: `class Mine(RuleClassifier, learner=MyLearner): ...`.

    `knowledge` names a `.kbl` file whose domains, theory and stored results apply; its examples do not.
    After `fit`, `rules_` is the whole model, and `feature_importances_` follows from its counts.
    """

    @property
    def rules_(self) -> RuleSet:
        return self.model_

    @property
    def feature_importances_(self) -> Array:
        check_is_fitted(self)
        importances = compute_importances(self._knowledge, self.rules_)
        return np.array([importances.get(name, 0.0) for name in self._column_names])

    def _complete_model(self, kb: KnowledgeBase, result: Result) -> RuleSet:
        assert isinstance(result, RuleSet)
        if result.default is None:  # a classifier must always answer, and its rules must say how
            result = replace(result, default=make_majority_baseline(kb).default)
            result = result.recount(kb.get_table_with(result.tested_attributes))
        return add_histograms(kb, result)

    def predict(self, X: Any) -> Array:
        rule_indices = self._find_deciding_rules(X)
        return self.classes_[self._list_class_indices()].take(rule_indices)

    def predict_proba(self, X: Any) -> Array:
        """Return the deciding rule's smoothed class frequencies. Of equally frequent classes, its own is the first."""
        rule_indices = self._find_deciding_rules(X)
        probabilities = estimate_probabilities(self.rules_.get_outcome_counts(), self._label_texts)
        for row, class_index in zip(probabilities, self._list_class_indices()):
            row[class_index] += _TIE_MARGIN
        return (probabilities / probabilities.sum(axis=1, keepdims=True))[rule_indices]

    def apply(self, X: Any) -> Array:
        """Return the number of the rule that decides each row, from 1, or 0 for `else`."""
        return (self._find_deciding_rules(X) + 1) % (len(self.rules_.rules) + 1)

    def _list_class_indices(self) -> list[int]:
        """Return an index into `classes_` for each rule and `else`. A group gives its most frequent class."""
        index_by_label = {label: index for index, label in enumerate(self._label_texts)}
        indices = []
        for rule in self.rules_.rules_with_default:
            if not rule.group_leaves and rule.label in index_by_label:
                indices.append(index_by_label[rule.label])
                continue
            labels = [label for label in rule.classes if label in index_by_label]
            if not labels:
                raise KblError(f"the rule `{rule}` concludes {rule.label!r}, which y did not have")
            indices.append(index_by_label[max(labels, key=lambda label: rule.counts.get(label, 0))])
        return indices

    def _find_deciding_rules(self, X: Any) -> Array:
        cases = self._read_cases(X)
        return self.rules_.find_deciding_rules(cases.get_table_with(self.rules_.tested_attributes))


class ProbabilisticClassifier(LearnerClassifier):
    """A classifier for any learner whose models have `classes` and `predict_probabilities`."""

    def predict_proba(self, X: Any) -> Array:
        cases = self._read_cases(X)
        probabilities = self.model_.predict_probabilities(cases.get_table_with(self.model_.tested_attributes))
        columns = dict(zip(self.model_.classes, probabilities.T))
        return np.column_stack([columns.get(label, np.zeros(len(probabilities))) for label in self._label_texts])

    def predict(self, X: Any) -> Array:
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]


class AQClassifier(RuleClassifier, learner=AQ):
    """Short, accurate rules by covering."""


class ID3Classifier(RuleClassifier, learner=ID3):
    """A rule for each leaf of an ID3 tree."""


class C45Classifier(RuleClassifier, learner=C45):
    """The simplified rules of a C4.5 tree, or with `simplify=False` a rule for each leaf."""


class CARTClassifier(RuleClassifier, learner=CART):
    """The rules of a CART tree."""


class BayesClassifier(ProbabilisticClassifier, learner=Bayes):
    """A naive or tree-augmented Bayes classifier. After `fit`, `model_` has its tables."""


class AnalogyClassifier(ProbabilisticClassifier, learner=Analogy):
    """The vote of the nearest cases under a learned distance. After `fit`, `model_` holds the cases."""
