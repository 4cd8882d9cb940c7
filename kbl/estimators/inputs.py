"""Conversion of the `y` and `sample_weight` arguments of scikit-learn."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from kbl.model.columns import Array
from kbl.model.tables import MAX_WEIGHT
from kbl.readers.frames import list_index_values
from kbl.support.errors import KblError


def fill_masked(array: Any) -> Array:
    """Return a plain array in which each masked cell is a missing value."""
    filled: Array
    if array.dtype.kind in "fMm":
        filled = array.filled(np.array(None, array.dtype))  # NaN or NaT
    else:
        filled = np.where(np.ma.getmaskarray(array), np.array(None), array.data.astype(object))
    return filled


def encode_labels(y: Any) -> tuple[Array, Array]:
    """Return a code for each label (-1 if it is missing), and the sorted classes in their original type."""
    series = y if isinstance(y, pd.Series) else _convert_labels_to_series(y)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, distinct_labels = series.array.codes, series.dtype.categories
        used_codes = np.bincount(np.add(codes, 1, dtype=np.intp))[1:].nonzero()[0]
    else:
        codes, distinct_labels = pd.factorize(series)
        used_codes = np.arange(len(distinct_labels))
    if not len(used_codes):
        raise KblError("Input y contains NaN only, or nothing: there are no examples with a class")
    classes = _convert_index(distinct_labels)[used_codes]
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        if any(isinstance(label, str) for label in classes):
            raise KblError("Unknown label type: y mixes text with other values")
        classes = np.asarray(classes.tolist())
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise KblError("Input y contains infinity, which is no class")
    if classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
        raise KblError("Unknown label type: continuous", hint="cut y into ranges to make classes of it")
    order = classes.argsort()
    code_mapping = np.full(len(distinct_labels) + 1, -1, np.min_scalar_type(-len(classes) - 1))
    code_mapping[used_codes[order]] = np.arange(len(classes))
    return code_mapping.take(codes), classes[order]


def _convert_labels_to_series(y: Any) -> pd.Series:
    if hasattr(y, "has_nulls") and y.has_nulls():  # numpy would make floats of Polars' integers
        y = y.to_list()
    if np.ma.is_masked(y):
        y = fill_masked(y)
    return pd.Series(column_or_1d(np.array(y, object) if isinstance(y, list | tuple) else y, warn=True))


def _convert_index(labels: pd.Index) -> Array:
    is_text = isinstance(labels.dtype, pd.StringDtype)
    return np.array(list_index_values(labels), object) if is_text else np.asarray(labels)


def validate_weights(sample_weight: Any, row_count: int) -> Array:
    weights = np.asarray(sample_weight, dtype=float)
    weights = np.full(row_count, weights) if weights.ndim == 0 else weights
    if weights.shape != (row_count,) or not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
        raise KblError(f"sample_weight must hold {row_count} numbers from 0 to {MAX_WEIGHT:g}")
    if not weights.any():
        raise KblError("every sample weight is zero, so there are no examples")
    return weights


def convert_to_floats(y: Any) -> Array:
    """Return each target value as a float, and NaN where it is missing."""
    if np.ma.is_masked(y):
        y = fill_masked(y)
    series = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
    try:
        values: Array = series.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise KblError(f"Unknown label type: y must hold numbers ({error})", hint="use a classifier") from None
    if np.isinf(values).any():
        raise KblError("Input y contains infinity")
    if np.isnan(values).all():
        raise KblError("Input y contains NaN only, or nothing: there are no examples with a target value")
    return values
