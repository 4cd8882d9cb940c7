"""What all estimators share: their parameters, fitting a learner on a frame, and reading new cases."""

import inspect
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from kbl.estimators.inputs import fill_masked, validate_weights
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import reads_other_examples
from kbl.learners.base import Learner
from kbl.learners.options import get_options
from kbl.learners.registry import LearnerSpec
from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.columns import Array
from kbl.model.results import Result
from kbl.model.tables import Table
from kbl.readers.examples import assemble_examples, conform_cases
from kbl.readers.frames import list_index_values, read_frame
from kbl.readers.raw import RawColumn, RawTable
from kbl.readers.type_inference.value_matching import match_names
from kbl.session.state import Session
from kbl.support.errors import KblError
lazy from kbl.language.printer import format_results
lazy from kbl.workbench import Workbench, loads
lazy from kbl.workbench.base import PathLike

_FITTED_ATTRIBUTE_NAMES = ("model_", "classes_", "n_features_in_", "feature_names_in_")


class LearnerEstimator(BaseEstimator):
    """An estimator whose parameters are the options of `learner`. After `fit`, `model_` is the whole model.

    `knowledge` names a `.kbl` file whose domains, theory and stored results apply; its examples do not.
    """

    learner: ClassVar[type[Learner]]
    default_target_name: ClassVar[str]
    knowledge: Any
    model_: Any

    def __init_subclass__(cls, learner: type[Learner] | None = None, **overridden_defaults: Any) -> None:
        super().__init_subclass__()
        if learner is None:
            return
        defaults = {name: option.default for name, option in get_options(learner).items()} | {"knowledge": None}
        defaults |= overridden_defaults
        keyword_parameters = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            for name, default in defaults.items()
        ]
        signature = inspect.Signature(
            [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD), *keyword_parameters]
        )

        def store_parameters(self: Any, **parameters: Any) -> None:
            vars(self).update(defaults | signature.bind(self, **parameters).kwargs)

        store_parameters.__signature__ = signature  # type: ignore[attr-defined]
        cls.learner = learner
        cls.__init__ = store_parameters  # type: ignore[method-assign]

    def __init__(self, **parameters: Any) -> None:
        raise TypeError(f"subclass {type(self).__name__} with a learner")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `model_`. A weight of k counts as k copies of a row, and a row without a target is left out.

        If it fails, the estimator is not fitted, even if it was before.
        """
        try:
            self._learn_model(X, y, sample_weight)
        except BaseException:
            for name in _FITTED_ATTRIBUTE_NAMES:
                self.__dict__.pop(name, None)
            raise
        return self

    def _make_target_column(self, y: Any, name: str) -> RawColumn:
        raise NotImplementedError

    def _complete_model(self, kb: KnowledgeBase, result: Result) -> Result:
        """Return `result` as `model_` holds it."""
        return result

    def _learn_model(self, X: Any, y: Any, sample_weight: Any) -> None:
        options = {name: getattr(self, name) for name in get_options(self.learner)}
        spec = LearnerSpec.from_learner(self.learner(**options))
        raw_table = self._read_examples(X, y)
        background = _load_background(self.knowledge)
        target_name = background.roles.target or str(getattr(y, "name", None) or self.default_target_name)
        while target_name in raw_table.column_names:
            target_name += "_"
        target_column = self._make_target_column(y, target_name)
        if len(raw_table) != len(target_column.data):
            check_consistent_length(raw_table.columns[0].data, target_column.data)  # raises scikit-learn's error
        weights = None if sample_weight is None else validate_weights(sample_weight, len(raw_table))
        if weights is not None and not weights.all():  # drop such rows first, so that they add no domain value
            rows = np.flatnonzero(weights)
            raw_table = self._read_examples(_safe_indexing(X, rows), y)
            target_column = replace(target_column, data=target_column.data[rows])
            weights = weights[rows]
        kb = _replace_examples(background, raw_table, target_column, weights)
        result = spec.run(kb)
        kb = kb.with_invented_clauses(result)
        result = kb.attach_dependencies(result)
        self.model_ = self._complete_model(kb, result)
        examples = _get_required_examples(kb, self.model_)
        unrefuted = tuple(selectors for selectors in kb.never if not kb.has_matching_row(selectors))
        self._knowledge = replace(kb, source=examples, results={}, never=unrefuted)
        self._column_names = match_names(raw_table.column_names, kb.table.columns)
        self._required_names = [attribute.name for attribute in result.input_attributes if attribute.name in kb.source]
        if result.key:
            self._required_names.append(result.key)

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write `model_`, with the declarations that it needs, to a `.kbl` file that `kbl.load` and every verb read."""
        self.to_workbench().save(path, self.model_.name, force)

    def export(self, to: str, **options: Any) -> Any:
        """Return `model_` in the format `to`. The `options` are those of `Workbench.export`."""
        return self.to_workbench().export(to, self.model_.name, **options)

    def to_workbench(self) -> Workbench:
        """Return a new workbench that holds `model_` and the declarations that it needs, but no examples."""
        check_is_fitted(self)
        return loads(format_results(self._knowledge, [self.model_]))

    def _read_examples(self, X: Any, y: Any) -> RawTable:
        names = _get_column_names(X)
        if names and y is not None and set(map(type, names)) == {str}:  # as `validate_data` does, in less time
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
            return read_frame(X)
        return read_frame(self._validate_features(X, y, reset=True))

    def _read_cases(self, X: Any) -> KnowledgeBase:
        check_is_fitted(self)
        kb = self._knowledge
        attributes = {name: kb.attributes[name] for name in self._required_names if name in kb.attributes}
        raw_table = self._read_required_columns(X)
        return kb.with_cases(conform_cases(raw_table, attributes, Roles(key=kb.roles.key), self._required_names))

    def _read_required_columns(self, X: Any) -> RawTable:
        """Columns are matched by name if they had names in `fit`, and else by index."""
        names = _get_column_names(X)
        if names is not None and hasattr(self, "feature_names_in_") and all(isinstance(name, str) for name in names):
            return read_frame(X, self._find_required_indices(names))
        X = self._validate_features(X, "no_validation", reset=False)
        indices = self._find_required_indices(self._column_names) or range(len(self._column_names))
        raw_table = read_frame(X, indices)
        renamed_columns = [
            column if column.name == self._column_names[index] else replace(column, name=self._column_names[index])
            for index, column in zip(sorted(indices), raw_table.columns)
        ]
        return replace(raw_table, columns=renamed_columns)

    def _find_required_indices(self, names: list[str]) -> set[int] | None:
        """Return the indices of the `names` that the model reads, or None if it reads none or one is missing."""
        required_names = set(self._required_names)
        if not (required_names and required_names.issubset(names)):
            return None
        return {index for index, name in enumerate(names) if name in required_names}

    def _validate_features(self, X: Any, y: Any, reset: bool) -> Any:
        """Return `X` as a frame or a 2-dimensional array, after scikit-learn's checks."""
        names = _get_column_names(X)
        if names is None:
            cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            X = check_array(cells, dtype=None, ensure_all_finite=False, estimator=self)
            if np.ma.is_masked(cells):  # `check_array` drops the mask
                X = fill_masked(cells)
        elif not names:
            raise KblError("X has no columns")
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        return X


def _get_column_names(X: Any) -> list[Any] | None:
    """Return the names of the columns of a frame, or None for an array."""
    if isinstance(X, pd.DataFrame):
        return list_index_values(X.columns)
    names = getattr(X, "column_names", getattr(X, "columns", None))
    return None if names is None else list(names)


def _get_required_examples(kb: KnowledgeBase, model: Result) -> Table:
    """Return the examples if clauses read them, and else only their columns, which tell what the clauses derive."""
    if not (kb.theory or model.clauses):
        return Table()
    return kb.table if reads_other_examples(kb, model) else kb.table.take(np.empty(0, np.intp))


def _load_background(source: Any) -> KnowledgeBase:
    if source is None:
        return KnowledgeBase()
    session = Session()
    session.load([source])
    return session.state.knowledge


def _replace_examples(
    kb: KnowledgeBase, raw_table: RawTable, target_column: RawColumn, weights: Array | None
) -> KnowledgeBase:
    """Return `kb` with the examples of `raw_table` instead of its own. No column is excluded."""
    declared = {name: attribute for name, attribute in kb.attributes.items() if attribute.position}
    if target_column.texts is None:  # numbers, even if they are few integers
        declared[target_column.name] = Attribute(target_column.name, Kind.NUMBER)
    elif target_column.name in declared and not declared[target_column.name].codes.keys() >= set(target_column.texts):
        del declared[target_column.name]  # y uses other labels, as when an ensemble encodes it
    key, weight_column = (name if name in raw_table.column_names else None for name in (kb.roles.key, kb.roles.weights))
    ignored = tuple(name for name in kb.roles.ignored if name in raw_table.column_names)
    roles = Roles(target=target_column.name, key=key, weights=weight_column, ignored=ignored)
    examples = assemble_examples(
        [replace(raw_table, columns=[*raw_table.columns, target_column])], declared, roles, exclude_columns=False
    )
    if errors := [problem for problem in examples.problems if problem.severity == "error"]:
        raise KblError.from_problems(errors)
    table = examples.table if weights is None else replace(examples.table, weights=weights)
    return replace(
        kb, attributes=examples.attributes, source=table, roles=examples.roles, excluded_columns={}, problems=()
    )
