"""The scikit-learn steps of each baseline. Settings are scikit-learn's defaults, unless a constant says why."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from kbl.model.columns import Array

MIN_CLASS_ROWS = 3  # the number of folds that calibrate the support vector machine
_MAX_LOGISTIC_ITERATIONS = 1_000  # the default of 100 often ends before convergence
_MAX_EXACT_KERNEL_ROWS = 10_000  # an exact support vector machine takes quadratic time
_KERNEL_COMPONENT_COUNT = 500  # of the approximation for more rows
_MAX_FULL_TRAINING_ROWS = 10_000  # with more, the network stops early, as gradient boosting does by default
_MIN_LEAVES_PER_TREE = 10  # the default of 20 rows in a leaf would leave a small table without any split
_DEFAULT_LEAF_ROWS = 20
_REGRESSION_FEATURE_FRACTION = 1 / 3  # Breiman's choice; the default of all features would be plain bagging


def make_classifier_steps(kind: str, features: Array, seed: int) -> list[Any]:
    """Return the unfitted transformers and the classifier of the baseline `kind`, for standardised `features`."""
    row_count = len(features)
    match kind:
        case "random_forest":
            return [RandomForestClassifier(random_state=seed)]
        case "gradient_boosting":
            return [HistGradientBoostingClassifier(min_samples_leaf=_choose_leaf_rows(row_count), random_state=seed)]
        case "logistic":
            return [LogisticRegression(max_iter=_MAX_LOGISTIC_ITERATIONS)]
        case "mlp":
            return [MLPClassifier(early_stopping=row_count > _MAX_FULL_TRAINING_ROWS, random_state=seed)]
    assert kind == "svm"
    folds = StratifiedKFold(MIN_CLASS_ROWS, shuffle=True, random_state=seed)
    if row_count <= _MAX_EXACT_KERNEL_ROWS:
        return [CalibratedClassifierCV(SVC(), cv=folds, ensemble=False)]
    return [_make_kernel_map(features, seed), CalibratedClassifierCV(RidgeClassifier(), cv=folds, ensemble=False)]


def make_regressor_steps(kind: str, features: Array, seed: int) -> list[Any]:
    """As `make_classifier_steps`, for a standardised numeric target."""
    row_count = len(features)
    match kind:
        case "random_forest":
            return [RandomForestRegressor(max_features=_REGRESSION_FEATURE_FRACTION, random_state=seed)]
        case "gradient_boosting":
            return [HistGradientBoostingRegressor(min_samples_leaf=_choose_leaf_rows(row_count), random_state=seed)]
        case "logistic":
            return [Ridge()]
        case "mlp":
            return [MLPRegressor(early_stopping=row_count > _MAX_FULL_TRAINING_ROWS, random_state=seed)]
    assert kind == "svm"
    return [SVR()] if row_count <= _MAX_EXACT_KERNEL_ROWS else [_make_kernel_map(features, seed), Ridge()]


def _choose_leaf_rows(row_count: int) -> int:
    return min(_DEFAULT_LEAF_ROWS, max(1, row_count // _MIN_LEAVES_PER_TREE))


def _make_kernel_map(features: Array, seed: int) -> Nystroem:
    """Return the approximate kernel on which a ridge model is the least-squares form of a support vector machine."""
    gamma = 1 / (features.shape[1] * features.var() or 1)  # as in SVC
    return Nystroem(gamma=gamma, n_components=_KERNEL_COMPONENT_COUNT, random_state=seed)


def count_parameters(step: Any) -> int:
    """Return the number of tree nodes, coefficients or coordinates in a fitted step."""
    match step:
        case RandomForestClassifier() | RandomForestRegressor():
            return sum(tree.tree_.node_count for tree in step.estimators_)
        case HistGradientBoostingClassifier() | HistGradientBoostingRegressor():  # no public attribute has the trees
            return sum(len(tree.nodes) for trees in step._predictors for tree in trees)
        case MLPClassifier() | MLPRegressor():
            return sum(array.size for array in [*step.coefs_, *step.intercepts_])
        case CalibratedClassifierCV():
            return count_parameters(step.calibrated_classifiers_[0].estimator)
        case SVC() | SVR():
            return step.support_vectors_.size + step.dual_coef_.size + step.intercept_.size
        case Nystroem():
            return step.components_.size
        case DummyClassifier():
            return 0
    return step.coef_.size + step.intercept_.size
