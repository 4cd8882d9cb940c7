"""Tables, Hypothesis strategies and measurements shared by the tests of the covering learners."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import kbl
from kbl.model.selectors import format_complex

SHAPE_HIERARCHY = "{polygon: {triangle, quad: {square, kite}}, oval: {circle, ellipse}}"
VALUES_BY_DOMAIN = {
    "{p, q, r}": ["p", "q", "r"],
    "{low < mid < high}": ["low", "mid", "high"],
    SHAPE_HIERARCHY: ["triangle", "square", "kite", "circle", "ellipse"],
    "boolean": ["false", "true"],
    "integer": ["-3", "0", "1", "40"],
    "number": ["-0.5", "0.1", "0.1000001", "7e9"],
    "date": ["1999-12-31", "2000-01-01", "2020-06-01"],
}


def load_table(domains, rows):
    """Return a workbench with the attributes x0, x1, ... and the target y. A row is a string or a tuple of cells."""
    names = [f"x{index}" for index in range(len(domains))]
    declarations = "".join(f"attribute {name}: {domain}\n" for name, domain in zip(names, domains))
    lines = "\n".join(row if isinstance(row, str) else ", ".join(row) for row in rows)
    return kbl.loads(
        f"{declarations}attribute y: {{a, b, c}}\ntarget y\nexamples {{\n{', '.join(names)}, y\n{lines}\n}}"
    )


@st.composite
def draw_consistent_table(draw, missing_marks=("?", "n/a"), max_rows=25, max_columns=4):
    """Draw the arguments of `load_table`: distinct rows, with at least the classes a and b."""
    domains = draw(st.lists(st.sampled_from(tuple(VALUES_BY_DOMAIN)), min_size=1, max_size=max_columns))
    missing_values = [draw(st.sampled_from(missing_marks))] if missing_marks else []
    cells = st.tuples(*(st.sampled_from(VALUES_BY_DOMAIN[domain] + missing_values) for domain in domains))
    cases = draw(st.lists(cells, min_size=2, max_size=max_rows, unique=True))
    labels = ["a", "b", *draw(st.text("abc", min_size=max_rows))]
    return domains, [(*case, label) for case, label in zip(cases, labels)]


def make_noisy_frame(row_count=600, noise_rate=0.1, seed=0):
    """Return a table whose class, before noise, is `yes` where x > 0.6 and the colour is red, or y < 0.2."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((row_count, 3)).round(3), columns=["x", "y", "z"])
    frame["colour"] = random.choice(["red", "green", "blue"], row_count)
    is_positive = ((frame.x > 0.6) & (frame.colour == "red")) | (frame.y < 0.2)
    frame.loc[::17, "z"] = np.nan
    is_flipped = random.random(row_count) < noise_rate
    return frame.assign(label=np.where(is_positive ^ is_flipped, "yes", "no"))


def load_tennis_with_advice(*rule_lines):
    """Return the lesson `tennis` with a stored rule set named `advice`."""
    workbench = kbl.load("tennis")
    workbench.tell("rules advice for play {\n" + "\n".join(rule_lines) + "\n}")
    return workbench


def compute_accuracy(workbench, rule_set):
    return workbench.knowledge.predict(rule_set).accuracy(workbench.knowledge.labels)


def format_rules(rule_set):
    return [f"{format_complex(rule.selectors)} -> {rule.label}" for rule in rule_set.rules]


def format_covers(rule_set):
    """Return the formatted complexes by class."""
    covers = {}
    for rule in rule_set.rules:
        covers.setdefault(rule.label, []).append(format_complex(rule.selectors))
    return covers
