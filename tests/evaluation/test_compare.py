"""Cross-validation, its metrics and its significance test."""

import json
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import kbl
from kbl.evaluation import cross_validation
from kbl.evaluation.compare import compare_candidates
from kbl.evaluation.cross_validation import map_folds_in_sequence, map_folds_in_threads
from kbl.language.parser import parse_goal
from kbl.learners.base import Learner
from kbl.learners.spec_resolution import resolve_candidates
from kbl.model.rules import RuleSet
from kbl.support.diagnostics import report_progress
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.significance import compute_corrected_p_value

TIMEOUT_SECONDS = 10
VISIBLE_EXAMPLES = []  # for each call of `Spy.learn`, the names of the labelled examples


@dataclass(frozen=True, kw_only=True)
class Spy(Learner):
    """Records every example whose label it can read, from the table or through the engine."""

    def learn(self, task):
        answers = task.knowledge.engine.iter_answers(parse_goal("labelled(E, _)"))
        VISIBLE_EXAMPLES.append({*task.examples.row_names, *(str(next(iter(answer.values()))) for answer in answers)})
        return RuleSet(task.target, (), task.target.values[0])


def compare_with_mapper(workbench, learners, map_folds):
    candidates = resolve_candidates(workbench.knowledge, learners)
    return compare_candidates(workbench.knowledge, candidates, EvaluationSettings(folds=4), map_folds=map_folds)


def to_dict_without_timings(comparison):
    document = comparison.to_dict()
    return document | {"results": [entry | {"seconds": 0} for entry in document["results"]]}


def test_each_label_is_hidden_from_exactly_one_stratified_fold():
    workbench = kbl.load("lenses")
    VISIBLE_EXAMPLES.clear()
    compare_with_mapper(workbench, [Spy()], map_folds_in_sequence)
    all_names, *folds = VISIBLE_EXAMPLES
    hidden = [all_names - fold for fold in folds]
    assert sorted(name for fold in hidden for name in fold) == sorted(all_names)
    labels = dict(zip(workbench.knowledge.table.row_names, workbench.knowledge.labels.format_cells()))
    assert [sum(labels[name] == "hard" for name in fold) for fold in hidden] == [1, 1, 1, 1]


def test_an_attribute_derived_from_the_label_does_not_leak():
    rows = "\n".join(f"{'ab'[index % 2]}, {'yes' if index % 4 < 2 else 'no'}" for index in range(40))
    workbench = kbl.loads(
        f"attribute cheat: boolean\ncheat(E) :- class(E, yes).\nexamples {{\nnoise, class\n{rows}\n}}"
    )
    assert workbench.compare("id3")["id3"].accuracy <= 0.5


def test_results_depend_on_the_seed_and_not_on_threads():
    workbench = kbl.load("loans")
    sequential, threaded = (
        to_dict_without_timings(compare_with_mapper(workbench, ["aq", "ebg", "id3"], map_folds))
        for map_folds in (map_folds_in_sequence, map_folds_in_threads)
    )
    assert sequential == threaded
    assert (
        sequential["results"]
        != to_dict_without_timings(workbench.compare("aq", "ebg", "id3", folds=4, seed=1))["results"]
    )


def test_an_interrupt_cancels_the_running_folds(monkeypatch):
    monkeypatch.setattr(cross_validation, "get_thread_count", lambda: 2)  # both folds run at once, even on one core
    started = threading.Event()
    cancelled = threading.Event()

    def run_fold(fold):
        if fold == 0:
            started.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt
        started.set()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            while time.monotonic() < deadline:
                report_progress("working")
                time.sleep(0.001)
        except CancelledError:
            cancelled.set()

    with pytest.raises(KeyboardInterrupt):
        list(map_folds_in_threads(run_fold, [0, 1]))
    assert started.is_set()
    assert cancelled.wait(TIMEOUT_SECONDS)


def test_metrics_agree_with_scikit_learn():
    workbench = kbl.load("loans")
    expected = workbench.knowledge.labels.format_cells()
    predicted = workbench.predict("expert").classes
    comparison = workbench.compare("expert")
    score = comparison["expert"]
    assert (score.validated, comparison.minority_class, comparison.baseline.accuracy) == (False, "approve", 0.6)
    assert score.accuracy == pytest.approx(metrics.accuracy_score(expected, predicted))
    assert score.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(expected, predicted))
    assert score.compute_precision("approve") == pytest.approx(
        metrics.precision_score(expected, predicted, pos_label="approve")
    )
    assert score.compute_recall("approve") == pytest.approx(
        metrics.recall_score(expected, predicted, pos_label="approve")
    )


WEIGHTED_SOURCE = """
weights n
examples {
  sky, n, rain
  grey, 6, yes
  grey, 2, no
  blue, 1, no
  red, 1, yes
  red, 0, no
  red, 5, ?
}
rules folk for rain {
  [sky = grey] -> yes
  [sky = blue] -> no
}
rules gloom for rain {
  else -> yes
}
payoffs {
  action, yes, no
  coat, 1, -1
  shirt, -5, 2
}
"""


def test_metrics_are_weighted_and_no_answer_is_an_error():
    comparison = kbl.loads(WEIGHTED_SOURCE).compare("folk", "gloom")
    folk = comparison["folk"]
    assert (comparison.examples, folk.accuracy, folk.coverage) == (4, 0.7, 0.9)
    assert folk.confusion == {"yes": {"yes": 6, None: 1}, "no": {"yes": 2, "no": 1}}
    assert folk.payoff == pytest.approx((6 - 2 + 2) / 10)
    assert comparison.get_pair("folk", "gloom").agreement == 0.8


def test_rote_scores_zero_on_leave_one_out_and_one_on_its_training_table(cli):
    def get_accuracy(*options):
        document = json.loads(cli("compare", "lenses", "--with", "rote", "--json", *options).stdout)
        return document["results"][0]["accuracy"]

    table = kbl.load("lenses").knowledge.table
    rows = [table.columns, *zip(*(column.format_cells() for column in table.columns.values()))]
    Path("test.csv").write_text("\n".join(map(",".join, rows)))
    assert (get_accuracy("--folds", "loo"), get_accuracy("--on", "test.csv")) == (0, 1)


def test_a_learner_that_does_not_apply_is_listed_with_the_reason(cli):
    document = json.loads(cli("compare", "lenses", "--with", "ebg", "--with", "id3", "--json").stdout)
    assert [entry["name"] for entry in document["results"]] == ["id3"]
    assert document["skipped"][0]["name"] == "ebg" and "theory" in document["skipped"][0]["reason"]
    assert cli("compare", "lenses", "--with", "ebg").exit_code == 2


@pytest.mark.parametrize("folds", ["1", "0", "-3", "many", "2.5"])
def test_an_invalid_fold_count_is_an_error(cli, folds):
    assert cli("compare", "lenses", "--folds", folds).exit_code == 2


def test_the_corrected_t_test_inflates_the_variance():
    differences = np.array([0.02, 0.05, -0.01, 0.04, 0.03, 0.0, 0.06, 0.01, 0.02, 0.03])
    uncorrected = stats.ttest_1samp(differences, 0)
    assert compute_corrected_p_value(differences, 0) == pytest.approx(uncorrected.pvalue)
    assert compute_corrected_p_value(differences, 1 / 9) == pytest.approx(
        2 * stats.t.sf(uncorrected.statistic / (1 + 10 / 9) ** 0.5, 9)
    )
    assert compute_corrected_p_value(differences * 0, 1 / 9) == 1


def test_results_with_one_name_are_numbered_and_scored_separately():
    workbench = kbl.load("lenses")
    deep, shallow = workbench.learn("c45"), workbench.learn("c45", max_depth=1)
    comparison = workbench.compare(deep, shallow, workbench.learn("aq"))
    assert [score.name for score in comparison.scores] == ["c45", "c45_2", "aq"]
    assert comparison.get_pair("c45_2", "aq").agreement == pytest.approx(17 / 24)


def test_numbered_names_are_explained_by_their_options():
    text = str(kbl.load("lenses").compare("id3:max_depth=1", "id3", "rote", folds=2))
    assert "\nid3 is id3:max_depth=1\nid3_2 is id3\n" in text


def test_bayes_is_compared_with_bayesnet_whether_or_not_the_target_is_declared():
    frame = pd.DataFrame(np.random.default_rng(0).choice(["a", "b"], (40, 3)), columns=["x", "y", "label"])
    by_default, declared = (
        to_dict_without_timings(kbl.load(frame, target=target).compare("bayesnet", "bayes", folds=2))
        for target in (None, "label")
    )
    assert [entry["name"] for entry in by_default["results"]] == ["bayesnet", "bayes"]
    assert by_default == declared
