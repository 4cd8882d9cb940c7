"""`validate` on generated tables, against counts made with pandas."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kbl

POLICY = """
attribute income: number
attribute job: {clerk, ...}
attribute risk: {good, bad}
target risk
rules policy for risk {
  poor: [income <= 30] -> bad
  [job = clerk] -> good
  else -> good
}
"""


def make_applicants(row_count, seed, noise=0.15):
    """Return rows whose class is bad for a low income, but for `noise`. `sex` predicts `job` and nothing else."""
    rng = np.random.default_rng(seed)
    income = rng.uniform(0, 100, row_count).round(3)
    sex = rng.choice(["f", "m"], row_count)
    job = np.where((sex == "f") ^ (rng.random(row_count) < 0.1), "clerk", rng.choice(["miner", "pilot"], row_count))
    risk = np.where((income <= 30) ^ (rng.random(row_count) < noise), "bad", "good")
    return pd.DataFrame(
        {"income": income, "age": rng.normal(40, 10, row_count).round(1), "job": job, "sex": sex, "risk": risk}
    )


def flip_low_incomes(rows):
    return rows.assign(risk=rows.risk.where((rows.income > 30) | (rows.index % 2 == 0), "good"))


@pytest.fixture
def policy():
    """A workbench with hand-written rules and examples."""
    workbench = kbl.loads(POLICY)
    workbench.load(make_applicants(2000, 0))
    return workbench


@pytest.fixture
def model_path(tmp_path):
    workbench = kbl.load(make_applicants(2000, 0))
    workbench.save(tmp_path / "model.kbl", workbench.learn("aq"))
    return tmp_path / "model.kbl"


def test_figures_of_each_rule_match_pandas(policy):
    old, new = make_applicants(2000, 0), make_applicants(500, 1)
    new.loc[:49, "risk"] = None
    document = policy.validate(on=new).to_dict()
    labelled = new.dropna()

    def count(rows, number, label):
        deciding_rules = np.select([rows.income <= 30, rows.job == "clerk"], [1, 2], 0)
        decided = rows[deciding_rules == (number or 0)]
        return int((decided.risk == label).sum()), len(decided)

    assert (document["rows"], document["examples"], document["rules"][0]["name"]) == (500, 450, "poor")
    for entry, (number, label) in zip(document["rules"], [(1, "bad"), (2, "good"), (None, "good")], strict=True):
        (correct_count, size), (old_correct_count, old_size) = count(labelled, number, label), count(old, number, label)
        interval = stats.binomtest(correct_count, size).proportion_ci(method="wilson")
        expected = {
            "rule": number,
            "examples": size,
            "coverage": size / 450,
            "precision": correct_count / size,
            "ci_lower": interval.low,
            "ci_upper": interval.high,
            "train_precision": old_correct_count / old_size,
            "expected_precision": old_correct_count / old_size,  # a person wrote it, so it gets no allowance
            "train_coverage": old_size / 2000,
        }
        assert {key: entry[key] for key in expected} == pytest.approx(expected)


def test_exit_status_says_whether_a_rule_got_worse(cli, model_path):
    new = make_applicants(1000, 1)
    tables = {"same": new, "worse": flip_low_incomes(new), "better": make_applicants(1000, 1, noise=0)}
    for name, rows in tables.items():
        rows.to_csv(f"{name}.csv", index=False)
    assert [cli("validate", model_path, "--on", f"{name}.csv").exit_code for name in tables] == [0, 1, 0]
    result = cli("validate", model_path, "--on", "worse.csv", "--json")
    assert [entry["class"] for entry in json.loads(result.stdout)["rules"] if entry["worse"]] == ["bad"]
    assert "1 rule has got worse" in cli("validate", model_path, "--on", "worse.csv").stdout


@pytest.mark.parametrize("learner", ["aq", "c45"])
def test_learned_rules_raise_few_false_alarms_and_detect_a_fall(learner):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(20_000, 10)).round(2)
    labels = np.where(rng.logistic(size=len(cells)) < 2 * cells[:, 0] + cells[:, 1], "yes", "no")
    population = pd.DataFrame(cells).add_prefix("x").assign(label=labels)
    new = population[:4000]
    shuffled = new.assign(label=rng.permutation(new.label))
    false_alarm_count = detection_count = 0
    for start in range(4000, 10_000, 300):
        workbench = kbl.load(population[start : start + 300])
        workbench.learn(learner)
        false_alarm_count += not workbench.validate(on=new).passed
        detection_count += not workbench.validate(on=shuffled).passed
    assert false_alarm_count <= 2 and detection_count >= 18  # of 20


def test_few_training_examples_prove_no_fall_however_many_new_rows():
    new = pd.DataFrame({"income": 10.0, "job": "clerk", "risk": ["bad"] * 8000 + ["good"] * 2000})
    for counts, is_passed in (("bad: 9, good: 1", True), ("bad: 900, good: 100", False)):
        assert kbl.loads(POLICY.replace("-> bad", f"-> bad ({counts})")).validate(on=new).passed == is_passed


def test_low_precision_of_a_rare_class_is_no_alarm():
    workbench = kbl.loads(POLICY.replace("-> bad", "-> bad (bad: 100, good: 400)"))
    new = pd.DataFrame({"income": 10.0, "job": "clerk", "risk": ["bad"] * 200 + ["good"] * 800})
    validation = workbench.validate(on=new)
    assert validation.passed and validation.tested_rule_count == 1
    assert (
        validation.to_dict()["rules"][1] | {"precision": None, "examples": 0, "p": None}
        == validation.rules[1].to_dict()
    )


def test_reference_table_replaces_the_allowance_unless_it_is_the_training_table(model_path):
    workbench, new = kbl.load(model_path), make_applicants(1000, 1)
    plain = workbench.validate(on=new).rules[0]
    assert plain.expected_precision < plain.train_precision
    held_out = workbench.validate(on=new, reference=make_applicants(1000, 2)).rules[0]
    assert held_out.expected_precision == held_out.reference_precision != plain.train_precision
    assert workbench.validate(on=new, reference=make_applicants(2000, 0)).rules[0] == plain


def test_rules_without_counts_or_examples_are_scored_but_not_tested():
    workbench, new = kbl.loads(POLICY), flip_low_incomes(make_applicants(500, 1))
    with pytest.warns(kbl.KblWarning) as records:
        validation = workbench.validate(on=new)
    assert [str(record.message).split(":")[0] for record in records if "reference=" in str(record.message)] == [
        "the drift of attributes is not measured",
        "no rule is tested",
    ]
    assert validation.passed and validation.rules[0].precision.rate < 0.6 and "No rule was tested" in validation.verdict
    with_reference = workbench.validate(on=new, reference=make_applicants(500, 2))
    assert not with_reference.passed and set(with_reference.drift) == {"income", "job"}


def test_partial_rule_set_counts_no_answer_as_an_error():
    workbench = kbl.loads(POLICY.replace("  else -> good\n", ""))
    new = make_applicants(500, 1, noise=0)
    workbench.load(make_applicants(500, 0, noise=0))
    validation = workbench.validate(on=new)
    unanswered_count = ((new.income > 30) & (new.job != "clerk")).sum()
    assert ([check.number for check in validation.rules], validation.unanswered_count) == ([1, 2], unanswered_count)
    assert validation.accuracy.rate == pytest.approx(1 - unanswered_count / 500)


def test_rule_for_a_group_of_classes_is_correct_for_each_member():
    workbench = kbl.loads(
        "attribute a: {x, y}\nattribute c: {ill: {flu, cold}, well}\ntarget c\n"
        "rules r for c {\n[a = x] -> ill\nelse -> well\n}"
    )
    validation = workbench.validate(on=pd.DataFrame({"a": list("xxxxy"), "c": ["flu", "cold", "cold", "well", "well"]}))
    assert [check.precision.rate for check in validation.rules] == [0.75, 1]


def test_scale_of_the_weights_changes_nothing_and_a_saved_model_finds_their_column(tmp_path):
    def add_weights(rows, scale):
        return rows.assign(w=np.where(rows.risk == "bad", 5, 1) * scale)[["w", *rows]]

    checks = []
    for scale in (1, 1000, 0.001):
        workbench = kbl.load(add_weights(make_applicants(2000, 0), scale), weights="w")
        workbench.save(tmp_path / f"{scale}.kbl", workbench.learn("c45:max_depth=1"))
        new = add_weights(flip_low_incomes(make_applicants(200, 1)), scale)
        checks.append(kbl.load(tmp_path / f"{scale}.kbl").validate(on=new).rules[0].to_dict())
    for key in ("ci_lower", "expected_precision", "p"):
        assert [check[key] for check in checks] == pytest.approx([checks[0][key]] * 3, rel=1e-3)
    decided = new[workbench.predict(on=new).rule_indices == 0]
    expected = np.average(decided.risk == checks[0]["class"], weights=decided.w)
    assert checks[0]["precision"] == pytest.approx(expected)
    with pytest.warns(kbl.KblWarning, match="weighted by 'w'"):
        kbl.load(tmp_path / "1.kbl").validate(on=new.drop(columns="w"))


def test_streamed_examples_give_drift_and_their_weights_are_remembered(tmp_path):
    make_applicants(600, 0).assign(w=500).to_csv(tmp_path / "old.csv", index=False)
    workbench = kbl.load(tmp_path / "old.csv", weights="w", target="risk", stream=True)
    workbench.save(tmp_path / "model.kbl", workbench.learn("sprint:max_depth=1"))
    new = make_applicants(600, 1).assign(w=500)
    assert set(workbench.validate(on=new).drift) == {"income", "age", "job", "sex"}
    saved = kbl.load(tmp_path / "model.kbl").validate(on=new)
    assert saved.is_weighted and saved.to_dict()["rules"] == workbench.validate(on=new).to_dict()["rules"]


def test_unlabelled_rows_give_drift_alone(policy):
    old, new = make_applicants(2000, 0), make_applicants(3000, 1).drop(columns="risk")
    new = new.assign(age=new.age + 10, job=new.job.where(new.index >= 30, "vlogger"))
    validation = policy.validate(on=new)
    document = validation.to_dict()
    assert (document["rules"], document["unseen"], document["passed"]) == ([], {"job": {"vlogger": 30}}, True)
    edges = [-np.inf, *old.age.quantile(np.arange(1, 10) / 10), np.inf]
    old_counts, new_counts = (np.histogram(rows.age, edges)[0] for rows in (old, new))
    expected = stats.entropy(old_counts, new_counts) + stats.entropy(new_counts, old_counts)
    assert document["drift"]["age"] == pytest.approx(expected, rel=0.05)
    assert [drift.name for drift in validation.attributes if drift.has_drifted] == ["age"]


def test_drift_in_few_rows_could_be_noise(policy):
    levels = {drift.level for drift in policy.validate(on=make_applicants(15, 1)).attributes}
    assert "could be noise" in levels <= {"small", "could be noise"}


def test_missing_cells_are_drift(policy):
    new = make_applicants(1000, 1)
    drift = policy.validate(on=new.assign(age=new.age.where(new.index >= 300))).attributes[0]
    assert (drift.name, drift.level, drift.largest_change[0].label) == ("age", "large", "(unknown)")


@pytest.mark.parametrize("suffix", ["kbl", "json"])
def test_saved_model_gives_the_drift_of_its_examples_and_quotes_none(tmp_path, suffix):
    old = make_applicants(2000, 0)
    old.loc[old.job == "clerk", "risk"] = "bad"
    workbench = kbl.load(old)
    rules = workbench.learn("aq")
    path = tmp_path / f"model.{suffix}"
    workbench.save(path, rules) if suffix == "kbl" else workbench.export("json", rules, output=path)
    new = make_applicants(1000, 1)
    new = new.assign(income=new.income / 2, job=new.job.replace("pilot", "vlogger"))
    saved, expected = kbl.load(path).validate(on=new).to_dict(), workbench.validate(on=new).to_dict()
    assert saved["drift"] == {name: expected["drift"][name] for name in ("income", "job")}
    assert saved["unseen"] == expected["unseen"] == {"job": {"vlogger": (new.job == "vlogger").sum()}}
    assert saved["rules"] == expected["rules"]
    cuts = re.findall(r"([\d.]+):\d", dict(rules.provenance.histograms)["income"])
    assert len(cuts) == 9 and all(round(float(cut), 1) == float(cut) for cut in cuts)
    assert not re.search("miner|pilot", path.read_text())


def test_damaged_histogram_is_reported(model_path):
    model_path.write_text(model_path.read_text().replace(" inf:", " inf:x"))
    with pytest.raises(kbl.KblError, match="'histogram income' in the provenance of aq is invalid"):
        kbl.load(model_path).validate(on=make_applicants(10, 1))


def test_partitions_give_the_result_of_one_table(policy, tmp_path):
    new = make_applicants(900, 1).assign(site=np.repeat(["c", "a", "b"], 300))
    new.loc[800:, "job"] = "vlogger"
    (tmp_path / "parts").mkdir()
    for index, rows in enumerate([new[:0], new[:1], new[1:400], new[400:]]):
        rows.to_parquet(tmp_path / "parts" / f"{index}.parquet")
    expected = policy.validate(on=new, group_by="site").to_dict()
    for on in (tmp_path / "parts", tmp_path / "parts" / "*.parquet"):
        actual = policy.validate(on=on, group_by="site").to_dict()
        assert actual.pop("associations") == pytest.approx(expected["associations"])
        assert actual == {key: value for key, value in expected.items() if key != "associations"}


def test_rates_of_groups_match_pandas_and_a_proxy_is_named():
    new = make_applicants(2000, 1)
    new.loc[:9, "sex"] = None
    document = kbl.loads(POLICY).validate(on=new, group_by="sex").to_dict()
    new = new.assign(says_bad=new.income <= 30, is_bad=new.risk == "bad").fillna({"sex": "(unknown)"})
    assert [entry["group"] for entry in document["groups"]] == ["f", "m", "(unknown)"]
    for entry in document["groups"][:2]:
        rows = new[new.sex == entry["group"]]
        expected = {
            "rows": len(rows),
            "positive_rate": rows.says_bad.mean(),
            "base_rate": rows.is_bad.mean(),
            "error_rate": (rows.says_bad != rows.is_bad).mean(),
            "false_positive_rate": rows.says_bad[~rows.is_bad].mean(),
            "false_negative_rate": 1 - rows.says_bad[rows.is_bad].mean(),
        }
        assert {key: entry[key] for key in expected} == pytest.approx(expected)
    assert [(proxy["attribute"], proxy["rules"]) for proxy in document["proxies"]] == [("job", [2])]


def test_proxy_is_found_through_a_formula():
    workbench = kbl.loads(POLICY.replace("[income <= 30]", "[half <= 15]") + "attribute half = income / 2\n")
    new = make_applicants(500, 1)
    grouping = workbench.validate(
        on=new.assign(area=np.where(new.income > 50, "hill", "port")), group_by="area"
    ).grouping
    assert {proxy.attribute: proxy.rule_numbers for proxy in grouping.proxies} == {"income": (1,), "half": (1,)}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2026-02-01", "2025-12-31", "2026-02-28", ""], {"2025-12": 1, "2026-02": 2, "(unknown)": 1}),
        (
            ["2026-01-31T23:59:59", "2026-02-01T00:00:00", "1969-12-31T23:00:00"],
            {"1969-12": 1, "2026-01": 1, "2026-02": 1},
        ),
        (["10", "9", "10"], {"9": 1, "10": 2}),
        (range(1, 101), {"<= 20": 20, "> 20, <= 40": 20, "> 40, <= 60": 20, "> 60, <= 80": 20, "> 80": 20}),
    ],
)
def test_column_of_the_new_table_alone_groups_by_month_value_or_range(tmp_path, cells, expected):
    make_applicants(len(cells), 1).assign(when=list(cells)).to_csv(tmp_path / "new.csv", index=False)
    groups = kbl.loads(POLICY).validate(on=tmp_path / "new.csv", group_by="when").grouping.groups
    assert [(group.label, group.row_count) for group in groups] == list(expected.items())


def test_ignored_column_groups_and_as_class_chooses_the_rates():
    workbench, new = kbl.load(make_applicants(500, 0), ignore="sex"), make_applicants(500, 1)
    default, good = (workbench.validate("aq", new, group_by="sex", as_class=label) for label in (None, "good"))
    assert default.positive_class == "bad"
    assert default.grouping.groups[0].positive_rate.rate == pytest.approx(
        1 - good.grouping.groups[0].positive_rate.rate
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": None}, "needs a table of new rows in on="),
        ({"on": make_applicants(0, 1)}, "no rows"),
        ({"on": make_applicants(9, 1).drop(columns="income")}, "no column 'income'"),
        ({"group_by": "sx"}, "unknown column 'sx'"),
        ({"as_class": "worst"}, "unknown class 'worst'"),
        (
            {"on": make_applicants(1001, 1).assign(code=[f"c{row}" for row in range(1001)]), "group_by": "code"},
            "1,000 groups",
        ),
    ],
)
def test_bad_input_is_refused(policy, options, message):
    with pytest.raises(kbl.KblError, match=message):
        policy.validate(**{"on": make_applicants(9, 1)} | options)


def test_clauses_are_refused_by_name():
    workbench = kbl.loads("attribute a: {x}\nattribute c: {no, yes}\ntarget c\nclauses k {\nc(E, yes) :- a(E, x).\n}")
    with pytest.raises(kbl.NotApplicable, match="validate needs a rule set, and k is a set of clauses"):
        workbench.validate(on=pd.DataFrame({"a": ["x"]}))


def test_validation_of_a_sound_table_warns_of_nothing(model_path):
    workbench = kbl.load(model_path)
    with warnings.catch_warnings(action="error"):
        assert workbench.validate(on=make_applicants(100, 1), group_by="sex").passed


def write_partitions(directory, site_cells):
    """Write a file of 100 rows for each element of `site_cells`, which is its column `site`."""
    directory.mkdir()
    for index, cells in enumerate(site_cells):
        make_applicants(100, index).assign(site=cells).to_csv(directory / f"{index}.csv", index=False)
    return directory


def test_group_codes_may_be_numbers_in_one_partition_and_text_in_the_next(policy, tmp_path):
    directory = write_partitions(tmp_path / "months", [[7, 8] * 50, ["7", "9A"] * 50])
    groups = policy.validate(on=directory, group_by="site").grouping.groups
    assert {group.label: group.row_count for group in groups} == {"7": 100, "8": 50, "9A": 50}


@pytest.mark.parametrize(
    ("cells", "expected_count"),
    [(range(100), 5), (pd.date_range("2025-01-01", periods=100), 4)],
    ids=["number", "date"],
)
def test_a_blank_first_partition_does_not_fix_the_type_of_the_groups(policy, tmp_path, cells, expected_count):
    directory = write_partitions(tmp_path / "months", [None, cells])
    *groups, unknown_group = policy.validate(on=directory, group_by="site").grouping.groups
    assert (len(groups), unknown_group.label, unknown_group.row_count) == (expected_count, "(unknown)", 100)


def test_group_column_in_another_letter_case_is_not_its_own_proxy(policy):
    grouping = policy.validate(on=make_applicants(500, 1), group_by="JOB").grouping
    assert (grouping.column, grouping.is_read, grouping.proxies) == ("job", True, [])


def test_verdict_names_the_missing_target_column(policy):
    validation = policy.validate(on=make_applicants(100, 1).rename(columns={"risk": "outcome"}))
    assert "no labels in a column risk" in validation.verdict


def test_else_is_allowed_only_the_examples_that_the_rules_above_it_may_have_got_by_selection():
    tiers = "".join(f"[{index} < x <= {index + 1}] -> bad (bad: 3)\n" for index in range(20))
    workbench = kbl.loads(
        "attribute x: number\nattribute risk: {good, bad}\ntarget risk\n"
        f"rules r for risk {{\n{tiers}else -> good (good: 1960, bad: 40)\n}}"
    )
    with pytest.warns(kbl.KblWarning, match="no histograms"):
        validation = workbench.validate(on=pd.DataFrame({"x": -1.0, "risk": ["good"] * 1880 + ["bad"] * 120}))
    *rule_checks, default_check = validation.rules
    selected_count = sum(3 * (1 - check.expected_precision) for check in rule_checks)
    assert default_check.expected_precision == pytest.approx((1960 - selected_count) / 2000)
    assert default_check.is_worse


def test_an_ignored_column_that_only_clauses_read_has_no_drift(tmp_path):
    def make_rows(prefix):
        return pd.DataFrame(
            {"account": [f"{prefix}{row}" for row in range(20)], "age": range(20, 40), "ok": ["y", "n"] * 10}
        )

    make_rows("a").to_csv(tmp_path / "old.csv", index=False)
    (tmp_path / "model.kbl").write_text(
        'examples from "old.csv"\nattribute account: {...}\nignore account\n'
        "attribute listed: boolean\nlisted(E) :- account(E, a1).\n"
        "rules policy for ok {\n  [listed = true] -> n\n  else -> y\n}\n"
    )
    assert kbl.load(tmp_path / "model.kbl").validate(on=make_rows("b")).drift.keys() == {"age", "listed"}
