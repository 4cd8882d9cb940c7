"""Fitting a baseline: the encoding of attributes as numbers, and the fitted model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import ThreadpoolController

from kbl.learners.base import Task
from kbl.learners.baselines.steps import MIN_CLASS_ROWS, count_parameters, make_classifier_steps, make_regressor_steps
from kbl.learners.preprocessing.sample_weights import balance_classes
from kbl.learners.preprocessing.target import ensure_symbolic_target
from kbl.model.attributes import Attribute
from kbl.model.columns import MARKS, UNKNOWN, Array
from kbl.model.numeric_predictions import NumericPredictions
from kbl.model.opaque_models import OpaqueClassifier, OpaqueModel
from kbl.model.tables import Table
from kbl.tasks.regression.target import is_continuous

_MAX_INDICATORS = 64  # for each nominal attribute; its rarer values share one
_MAX_MAGNITUDE = 1e30  # trees convert to float32, and scaling squares


@dataclass(frozen=True, repr=False)
class BaselineClassifier(OpaqueClassifier):
    encoder: Any = field(compare=False)
    steps: Sequence[Any] = field(compare=False)  # any transformers, then the classifier

    @property
    def size(self) -> int:
        return int(sum(map(count_parameters, self.steps)))

    def predict_probabilities(self, table: Table) -> Array:
        with limit_threads("openmp"):
            return make_pipeline(*self.steps).predict_proba(_encode_table(self, table))


@dataclass(frozen=True, repr=False)
class BaselineRegressor(OpaqueModel):
    encoder: Any = field(compare=False)
    steps: Sequence[Any] = field(compare=False)  # any transformers, then the regressor
    target_scaler: Any = field(compare=False)

    @property
    def size(self) -> int:
        return int(sum(map(count_parameters, self.steps)))

    def predict_values(self, table: Table) -> NumericPredictions:
        with limit_threads("openmp"):
            scaled = make_pipeline(*self.steps).predict(_encode_table(self, table))
        values = self.target_scaler.inverse_transform(scaled[:, None]).ravel()
        return NumericPredictions.from_values(values)


def _encode_table(model: BaselineClassifier | BaselineRegressor, table: Table) -> Array:
    features: Array = model.encoder.transform(_to_matrix(table, model.tested_attributes))
    return features.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)


def fit_baseline(kind: str, task: Task, balanced: bool, seed: int) -> OpaqueModel:
    """Fit the encoding and the model on the examples of `task` alone."""
    if is_continuous(task.labels):
        return _fit_regressor(kind, task, seed)
    return _fit_classifier(kind, task, balanced, seed)


def _fit_regressor(kind: str, task: Task, seed: int) -> BaselineRegressor:
    encoder, target_scaler = _make_encoder(task.attributes), StandardScaler()
    features = encoder.fit_transform(_to_matrix(task.examples, task.attributes))
    values = target_scaler.fit_transform(task.labels.data[:, None]).ravel()
    weights = task.examples.get_weights()
    steps = make_regressor_steps(kind, features, seed)
    _fit_steps(steps, features, values, weights / weights.mean())
    return BaselineRegressor(task.labels.attribute, task.attributes, encoder, steps, target_scaler)


def _fit_classifier(kind: str, task: Task, balanced: bool, seed: int) -> BaselineClassifier:
    target = task.labels.attribute
    task = ensure_symbolic_target(task)
    if balanced:
        task = balance_classes(task).task
    class_codes, labels, class_sizes = np.unique(task.labels.data, return_inverse=True, return_counts=True)
    classes = tuple(task.labels.attribute.values[code] for code in class_codes)
    encoder = _make_encoder(task.attributes)
    features = encoder.fit_transform(_to_matrix(task.examples, task.attributes))

    # Penalties are set for a mean weight of 1. Internal folds need several rows of each class, so rare ones are split.
    weights = task.examples.get_weights()
    copy_counts = np.where(class_sizes < MIN_CLASS_ROWS, MIN_CLASS_ROWS, 1)[labels]
    rows = np.repeat(np.arange(len(labels)), copy_counts)
    weights = (weights / weights.mean() / copy_counts)[rows]
    features = features[rows]

    is_learnable = len(classes) > 1 and bool(task.attributes)
    steps = make_classifier_steps(kind, features, seed) if is_learnable else [DummyClassifier()]
    _fit_steps(steps, features, labels[rows], weights)
    return BaselineClassifier(target, task.attributes, classes, encoder, steps)


def _fit_steps(steps: Sequence[Any], features: Array, targets: Array, weights: Array) -> None:
    *transformers, estimator = steps
    for transformer in transformers:
        features = transformer.fit_transform(features)
    with limit_threads("openmp"):
        estimator.fit(features, targets, sample_weight=None if (weights == 1).all() else weights)


def limit_threads(api: Literal["openmp", "blas"]) -> AbstractContextManager[object]:
    """Return a context in which `api` uses one thread. The folds already use every core, and idle threads spin.

    The limit of OpenMP applies to the calling thread, and that of BLAS to the whole process.
    """
    return _get_thread_controller().select(user_api=api).limit(limits=1)


@cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()


def _make_encoder(attributes: Sequence[Attribute]) -> ColumnTransformer:
    """Quantities are standardised, with the median and an indicator for unknowns. Other values get indicators."""
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=_MAX_INDICATORS, sparse_output=False)
    quantity_indices = [index for index, attribute in enumerate(attributes) if attribute.has_order]
    return ColumnTransformer(
        [("quantities", make_pipeline(imputer, StandardScaler()), quantity_indices)], remainder=one_hot
    )


def _to_matrix(table: Table, attributes: Sequence[Attribute]) -> Array:
    """Return a column of floats for each attribute, or one constant column if there are none.

    Values are coded by the domains of `attributes`, from which those of a test table may differ.
    """
    matrix = np.zeros((len(table), max(1, len(attributes))), order="F")
    for index, attribute in enumerate(attributes):
        column = table.get_column(attribute)
        if attribute.numeric:
            matrix[:, index] = column.data.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
            continue
        codes = [attribute.codes.get(value, len(attribute.values)) for value in column.attribute.values]
        missing_code = np.nan if attribute.has_order else UNKNOWN
        matrix[:, index] = np.array([*codes, *[missing_code] * len(MARKS)])[column.data]
    return matrix
