"""Saving and then loading changes nothing: not the text, the predictions or the provenance."""

import random

import pandas as pd
import pytest

import kbl

SEEDS = range(12)
ROW_COUNT = 40
LEARNERS = ["aq", "c45", "cart", "id3", "aq:theory=true", "aq:keep=expert", "rote"]
CITIES = ["Ely", "St Anne", "york", "Łódź", "leeds, west", "bath"]


def make_table(rng):
    columns = {
        "city": [rng.choice(CITIES) for _ in range(ROW_COUNT)],
        "age": [rng.choice([None, *range(20, 80, 3)]) for _ in range(ROW_COUNT)],
        "score": [rng.randrange(12) / 4 for _ in range(ROW_COUNT)],
    }
    labels = ["yes" if (city in CITIES[:2]) != (rng.random() < 0.15) else "no" for city in columns["city"]]
    return pd.DataFrame(columns | {"ok": labels})


def make_workbench(rng, directory):
    (directory / "regions.csv").write_text(f"city,region\n{rng.choice(['york', 'bath'])},north\nEly,east\n")
    (directory / "theory.kbl").write_text(
        'facts region from "regions.csv"\n'
        f'attribute points = score * {rng.randrange(2, 9)} + [city = "St Anne"]\n'
        "attribute northern: boolean\n"
        "northern(E) :- city(E, C), region(C, north).\n"
        f"senior(E) :- age(E, A), A >= {rng.randrange(40, 70)}.\n"
        "rules expert for ok {\n[northern = true][points > 4] -> no\n}\n"
    )
    workbench = kbl.load(make_table(rng), directory / "theory.kbl")
    workbench.learn_all(*(f"m{index}={learner}" for index, learner in enumerate(rng.sample(LEARNERS, 2))))
    return workbench


def describe_result(workbench, name, cases):
    result = workbench.result(name)
    predictions = workbench.predict(name, cases).to_dict()
    return str(result), result.size, result.provenance, name in workbench.knowledge.stale, predictions


@pytest.mark.parametrize("seed", SEEDS)
def test_saving_and_loading_changes_nothing(seed, tmp_path):
    rng = random.Random(seed)
    workbench = make_workbench(rng, tmp_path)
    cases = make_table(rng)
    names = list(workbench.knowledge.results)
    (tmp_path / "saved").mkdir()
    paths = [tmp_path / "saved" / name for name in ("all.kbl", "results.kbl", "results.json")]
    workbench.save(paths[0])
    workbench.save(paths[1], names)
    workbench.export("json", output=paths[2])
    whole, results, json_results = map(kbl.load, paths)
    for loaded in (whole, results, json_results):
        for name in names:
            assert describe_result(loaded, name, cases) == describe_result(workbench, name, cases)
    assert whole.text() == workbench.text()
    assert whole.knowledge.feature_attributes == workbench.knowledge.feature_attributes
    assert results.text(names) == workbench.text(names)
