"""The cross-validation of `regression.py`. It imports nothing of kbl, so that a peer's interpreter can run it."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

FOLD_COUNT = 5
MAX_CROSS_VALIDATED_ROWS = 100_000  # a larger table gets only its first fold


def cross_validate(
    table: pd.DataFrame, make_model: Callable[[], Any], measure_size: Callable[[Any], dict[str, int]]
) -> dict[str, float]:
    """Return the means over the folds of R², the sizes, and the CPU seconds of a fit. The last column is the target."""
    features, target = table.iloc[:, :-1], table.iloc[:, -1]
    make_model().fit(features[:1000], target[:1000])  # loads the learner's code before anything is timed
    scores = []
    for train, test in KFold(FOLD_COUNT, shuffle=True, random_state=0).split(features):
        arguments = features.iloc[train], target.iloc[train]
        start = time.process_time()
        model = make_model().fit(*arguments)
        seconds = time.process_time() - start
        r2 = r2_score(target.iloc[test], model.predict(features.iloc[test]))
        scores.append({"r2": r2, **measure_size(model), "seconds": seconds})
        if len(table) > MAX_CROSS_VALIDATED_ROWS:
            break
    return {name: float(np.mean([score[name] for score in scores])) for name in scores[0]}
