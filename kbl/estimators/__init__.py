"""The inductive learners as scikit-learn estimators. Their parameters are the learners' options."""

from kbl.support.errors import import_optional
lazy from kbl.estimators.classifiers import (
    AnalogyClassifier,
    AQClassifier,
    BayesClassifier,
    C45Classifier,
    CARTClassifier,
    ID3Classifier,
    RuleClassifier,
)
lazy from kbl.estimators.regressors import CARTRegressor, M5Regressor, RuleRegressor, SymbolicRegressor

__all__ = [
    "AQClassifier",
    "AnalogyClassifier",
    "BayesClassifier",
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "ID3Classifier",
    "M5Regressor",
    "RuleClassifier",
    "RuleRegressor",
    "SymbolicRegressor",
]

import_optional("sklearn", "sklearn")
