"""Every learner in the comparison, with one interface: evaluate(table, folds) yields a FoldScore per fold.

A table is a pandas frame whose last column is the class; nominal columns are categorical.
`folds[i]` is the fold in which row i is tested, or -1 for a row that is only trained on.
Size is the number of conditions: each numeric bound counts 1, and a set of values counts
its members or those of its complement, whichever are fewer.
"""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rule_oracle import compute_rule_set_size, predict_classes
lazy import jpype
lazy import ydf
lazy from sklearn.ensemble import RandomForestClassifier
lazy from sklearn.tree import DecisionTreeClassifier

lazy from kbl import estimators

PEERS_DIRECTORY = Path(os.environ.get("KBL_PEERS", Path.home() / ".cache/kbl-peers"))
TRAIN_ONLY_FOLD = -1


class FoldScore(NamedTuple):
    accuracy: float
    rules: float
    size: float
    seconds: float


def iter_splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the training and test row indices of each fold."""
    for fold in np.unique(folds[folds != TRAIN_ONLY_FOLD]):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def time_call(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """Return `function(*args)` and its wall time in seconds."""
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def is_nominal(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def sanitize_names(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with names that every peer's format accepts: columns a0, a1, ..., y, and values v0, v1, ..."""
    columns = {}
    for index, (_, column) in enumerate(table.items()):
        name = "y" if index == table.shape[1] - 1 else f"a{index}"
        if is_nominal(column):
            column = column.cat.rename_categories([f"v{code}" for code in range(len(column.cat.categories))])
        columns[name] = column
    return pd.DataFrame(columns)


def evaluate_kbl(estimator_name: str, table: pd.DataFrame, folds: np.ndarray, **options: Any) -> Iterator[FoldScore]:
    """Accuracy and size come from the exported rules, which must agree with predict()."""
    features = table.iloc[:, :-1]
    labels = table.iloc[:, -1]
    for train_rows, test_rows in iter_splits(folds):
        learner = getattr(estimators, estimator_name)(**options)
        model, seconds = time_call(learner.fit, features.iloc[train_rows], labels.iloc[train_rows])
        rules = model.rules_.to_dict()
        predicted = predict_classes(rules, features.iloc[test_rows])
        if (predicted != np.asarray(model.predict(features.iloc[test_rows]), dtype=str)).any():
            raise AssertionError("predict() and the exported rules disagree")
        accuracy = np.mean(predicted == labels.iloc[test_rows].to_numpy(str))
        yield FoldScore(accuracy, len(rules["rules"]), compute_rule_set_size(rules, features), seconds)


@cache
def start_jvm() -> Any:
    """Start a JVM with Weka on its class path, and return the function that loads a Java class by name."""
    (library,) = (PEERS_DIRECTORY / "r").glob("lib/jvm/lib/server/libjvm.*")
    jar = PEERS_DIRECTORY / "r/lib/R/library/RWekajars/java/weka.jar"
    flags = ["-Xmx12g", "--enable-native-access=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    jpype.startJVM(str(library), *flags, classpath=[str(jar)])
    return jpype.JClass


def evaluate_weka(name: str, table: pd.DataFrame, folds: np.ndarray) -> Iterator[FoldScore]:
    load_java_class = start_jvm()
    table = sanitize_names(table)
    header = "@relation r\n"
    for column_name, column in table.items():
        arff_type = "{" + ",".join(column.cat.categories) + "}" if is_nominal(column) else "numeric"
        header += f"@attribute {column_name} {arff_type}\n"

    def build_instances(rows: np.ndarray) -> Any:
        text = header + "@data\n" + table.iloc[rows].to_csv(header=False, index=False, na_rep="?")
        data = load_java_class("weka.core.Instances")(load_java_class("java.io.StringReader")(text))
        data.setClassIndex(table.shape[1] - 1)
        return data

    for train_rows, test_rows in iter_splits(folds):
        model = load_java_class(f"weka.classifiers.{name}")()
        test_instances = build_instances(test_rows)
        _, seconds = time_call(model.buildClassifier, build_instances(train_rows))
        predicted = np.array([model.classifyInstance(row) for row in test_instances])
        accuracy = np.mean(predicted == table["y"].cat.codes.to_numpy()[test_rows])
        if name.startswith("trees"):
            yield FoldScore(accuracy, model.measureNumLeaves(), np.nan, seconds)
        else:
            size = len(re.findall(r"\ba\d+ [<>=]", str(model.toString())))
            rule_count = model.getMeasure("measureNumRules") - 1  # excluding the default rule
            yield FoldScore(accuracy, rule_count, size, seconds)


def evaluate_c50(table: pd.DataFrame, folds: np.ndarray, *, as_rules: bool) -> Iterator[FoldScore]:
    """Run `c50.R`, which writes a file for each fold: the accuracy, the seconds, then C5.0's model."""
    table = sanitize_names(table)
    nominal_flags = "".join("1" if is_nominal(column) else "0" for _, column in table.iloc[:, :-1].items())

    def compute_condition_size(condition: str) -> int:
        if "elts=" not in condition:  # not a set of values
            return 1
        member_count = condition.count('"v')
        column_name = re.findall(r'att="(\w+)"', condition)[0]
        return max(1, min(member_count, table[column_name].nunique() - member_count))

    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, "data.csv")
        table.assign(fold=folds).to_csv(data_path, index=False)
        script = Path(__file__).with_name("c50.R")
        arguments = [data_path, nominal_flags, "1" if as_rules else "0", Path(directory, "fold")]
        subprocess.run([PEERS_DIRECTORY / "r/bin/Rscript", script, *arguments], check=True)
        for path in sorted(Path(directory).glob("fold*")):
            accuracy, seconds, *model_lines = path.read_text().splitlines()
            if as_rules:
                rule_count = sum(line.startswith("conds=") for line in model_lines)
                size = sum(compute_condition_size(line) for line in model_lines if line.startswith("type="))
            else:  # each non-empty leaf is a rule
                rule_count = sum(line.startswith('type="0"') and "freq=" in line for line in model_lines)
                size = np.nan
            yield FoldScore(float(accuracy), rule_count, size, float(seconds))


def evaluate_sklearn(table: pd.DataFrame, folds: np.ndarray, *, forest: bool) -> Iterator[FoldScore]:
    features = pd.get_dummies(table.iloc[:, :-1]).to_numpy(np.float32)
    labels = table.iloc[:, -1].cat.codes.to_numpy()
    for train_rows, test_rows in iter_splits(folds):
        learner = (RandomForestClassifier if forest else DecisionTreeClassifier)(random_state=0)
        model, seconds = time_call(learner.fit, features[train_rows], labels[train_rows])
        leaf_count = np.nan if forest else model.get_n_leaves()
        yield FoldScore(model.score(features[test_rows], labels[test_rows]), leaf_count, np.nan, seconds)


def evaluate_ydf_cart(table: pd.DataFrame, folds: np.ndarray) -> Iterator[FoldScore]:
    ydf.verbose(0)
    table = sanitize_names(table)
    table = table.astype({name: object for name, column in table.items() if is_nominal(column)})
    for train_rows, test_rows in iter_splits(folds):
        model, seconds = time_call(ydf.CartLearner(label="y").train, table.iloc[train_rows])
        accuracy = np.mean(model.predict_class(table.iloc[test_rows]) == table["y"].to_numpy()[test_rows])
        leaf_count = (model.num_nodes() + 1) / 2  # the tree is binary
        yield FoldScore(accuracy, leaf_count, np.nan, seconds)


EVALUATORS: dict[str, Callable[[pd.DataFrame, np.ndarray], Iterator[FoldScore]]] = {
    "kbl-aq": partial(evaluate_kbl, "AQClassifier"),
    "kbl-id3": partial(evaluate_kbl, "ID3Classifier"),
    "kbl-c45": partial(evaluate_kbl, "C45Classifier"),
    "kbl-c45-tree": partial(evaluate_kbl, "C45Classifier", simplify=False),
    "kbl-cart": partial(evaluate_kbl, "CARTClassifier"),
    "jrip": partial(evaluate_weka, "rules.JRip"),
    "part": partial(evaluate_weka, "rules.PART"),
    "j48": partial(evaluate_weka, "trees.J48"),
    "c50-rules": partial(evaluate_c50, as_rules=True),
    "c50-tree": partial(evaluate_c50, as_rules=False),
    "sklearn-tree": partial(evaluate_sklearn, forest=False),
    "ydf-cart": evaluate_ydf_cart,
    "random-forest": partial(evaluate_sklearn, forest=True),
}
