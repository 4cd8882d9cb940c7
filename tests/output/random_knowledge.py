"""Random knowledge bases whose names need escaping, and rows for them with irregular case and whitespace."""

import math
import random
from dataclasses import dataclass

from kbl.model.literals import quote

NAMES = [
    *["lid=on", "2nd try", "if", "mass (g)", "mass-g", "select", "rule", "predicted", "t", "value", "length", "table"],
    *[
        "<b>",
        "a\\N",
        "&amp;",
        'say "hi"',
        "it's",
        "x'); drop table examples; --",
        "*/ /*",
        "$title",
        "{0}",
        "%s",
        "年龄",
    ],
    *["two\nlines", "cell", "example", "Größe", ":-", "mod", "write", "'''", "\\"],
]
WORDS = [
    *[
        "Sunny",
        "overcast",
        "RAIN",
        "nuts, salted",
        '9" nail',
        "o'clock",
        "NA",
        "None",
        "null",
        "007",
        "12",
        "1.5",
        "AA",
    ],
    *["Aa", "Été", "Straße", "ΟΔΟΣ", "İzmir", "съешь же ещё этих мягких французских булок", "晴", "=1+1", "a\\", "[]"],
    *["'; --", "dynamic", "a\nb", "100%", "_x"],
]
NUMBERS = [0, 1, -1, 2, 3, 0.1, 0.3, 2.5, -6.5e3, 3e-8, 7000000.015, 1 / 3, 1e20]
DATES = ["1969-12-31", "2020-02-29", "2021-03-04", "2021-03-05"]
PADDINGS = ["", "", "", " ", "  ", "\t", "\u00a0", "\u3000"]


@dataclass
class RandomSample:
    text: str
    rows: list[dict[str, str]]


def generate_sample(seed, row_count=80, is_numeric=False):
    rng = random.Random(seed)
    kinds = ["closed", "open", "numerals", "ordered", "tree", "flag", "count", "x", "y", "day"]
    derived = ["f", "g", "due", "risky", "band"]
    names = dict(zip([*kinds, *derived], rng.sample(NAMES, len(kinds) + len(derived))))
    quoted_names = {kind: quote(text) for kind, text in names.items()}
    values = {kind: rng.sample(WORDS, 4) for kind in ("closed", "open", "ordered", "tree")}
    values |= {
        "numerals": ["1", "2", "10"],
        "flag": ["false", "true"],
        "risky": ["false", "true"],
        "band": ["lo", "hi"],
    }
    quoted_values = {kind: [quote(value) for value in members] for kind, members in values.items()}
    classes = [quote(label) for label in rng.sample(WORDS, 3)]

    def generate_selector(candidate_kinds):
        kind = rng.choice(candidate_kinds)
        sign = rng.choice(["<", "<=", ">", ">="])
        if rng.random() < 0.1:
            return f"[{quoted_names[kind]} is {rng.choice(['known', 'unknown'])}]"
        if kind in ("day", "due"):
            test = f"{quoted_names[kind]} {sign} {rng.choice(DATES)}"
        elif kind == "ordered" and rng.random() < 0.5:
            test = f"{quoted_names[kind]} {rng.choice(['<=', '>='])} {rng.choice(quoted_values[kind])}"
        elif kind in quoted_values:
            members = rng.sample(quoted_values[kind] + (["group"] if kind == "tree" else []), rng.randint(1, 2))
            test = f"{quoted_names[kind]} {rng.choice(['in', 'not in'])} {{{', '.join(members)}}}"
        else:
            low, high = sorted(rng.sample(NUMBERS, 2))
            tests = [
                f"{quoted_names[kind]} {sign} {low!r}",
                f"{low!r} < {quoted_names[kind]} <= {high!r}",
                f"{quoted_names[kind]} != 1",
            ]
            test = rng.choice(tests)
        return f"[{test} or unknown]" if rng.random() < 0.3 else f"[{test}]"

    def generate_formula(depth, operands):
        if not depth:
            leaves = [
                quoted_names[rng.choice(operands)],
                quoted_names[rng.choice(operands)],
                rng.choice("0123"),
                generate_selector(kinds),
            ]
            return rng.choice([*leaves, f"({quoted_names['day']} - 2021-03-01)"])
        left, right = generate_formula(depth - 1, operands), generate_formula(rng.randrange(depth), operands)
        templates = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} ** 2)", "(2 ** -abs({}))", "(-{})"]
        return rng.choice([*templates, "min({}, {})", "max({}, {}, 1)", "log({})", "sqrt({})"]).format(left, right)

    def generate_rule():
        tests = "".join(generate_selector(kinds + derived * 2) for _ in range(rng.randint(2, 3)))
        if is_numeric:
            return f"{tests} -> 0.5 + {generate_formula(2, ['x', 'y', 'count', 'flag', 'f', 'risky'])}"
        counts = f" ({classes[0]}: {rng.randint(1, 9)}, {classes[1]}: 7)"
        if rng.random() >= 0.8:
            counts = ""
        return f"{tests} -> {rng.choice(classes)}{counts}"

    a, b, c, d = quoted_values["tree"]
    default = (
        f"2 * coalesce({quoted_names['x']}, 1)" if is_numeric else f"{classes[0]} ({classes[0]}: 2, {classes[2]}: 1)"
    )
    text = f"""
        attribute {quoted_names["closed"]}: {{{", ".join(quoted_values["closed"])}}}
        attribute {quoted_names["open"]}: {{{", ".join(quoted_values["open"])}, ...}}
        attribute {quoted_names["numerals"]}: {{1, 2, 10, ...}}
        attribute {quoted_names["ordered"]}: {{{" < ".join(quoted_values["ordered"])}}}
        attribute {quoted_names["tree"]}: {{group: {{{a}, inner: {{{b}, {c}}}}}, {d}}}
        attribute {quoted_names["flag"]}, {quoted_names["risky"]}: boolean
        attribute {quoted_names["count"]}: integer
        attribute {quoted_names["x"]}, {quoted_names["y"]}: number
        attribute {quoted_names["day"]}: date
        attribute {quoted_names["f"]} = {generate_formula(3, ["x", "y", "count", "flag"])}
        attribute {quoted_names["g"]} = {generate_formula(2, ["x", "f"])}
        attribute {quoted_names["due"]} = {quoted_names["day"]} + {quoted_names["count"]} / 2
        attribute {quoted_names["band"]}: {{lo, hi}}
        attribute class: {"number" if is_numeric else f"{{{', '.join(classes)}}}"}
        target class
        {quoted_names["risky"]}(E) :- {quoted_names["x"]}(E, X), X > 0.3, not {quoted_names["tree"]}(E, group).
        {quoted_names["risky"]}(E) :- {quoted_names["flag"]}(E, true).
        {quoted_names["band"]}(E, lo) :- {quoted_names["y"]}(E, Y), Y <= 0.
        {quoted_names["band"]}(E, hi) :- {quoted_names["y"]}(E, Y), Y > 1.
        rules {quote(rng.choice(NAMES))} for class {{
          {(chr(10) + " " * 10).join(generate_rule() for _ in range(rng.randint(5, 12)))}
          {f"else -> {default}" if rng.random() < 0.6 else ""}
        }}
    """

    def generate_cell(kind):
        if rng.random() < 0.15:
            missing_markers = [] if kind in ("closed", "open", "ordered", "tree") else ["NA", "n/a", "NULL", "nan", "-"]
            return rng.choice(["", "?", *missing_markers])
        if kind in ("x", "y"):
            number = rng.choice(NUMBERS)
            return repr(rng.choice([number, number, math.nextafter(number, math.inf) if number else number]))
        choices = {
            "count": ["0", "1", "2", "3", "-1", "3.0"],
            "day": DATES,
            "flag": ["true", "False", "YES", "n", "1", "0", "1.0"],
            "numerals": ["1", "2", "10", "1.0", "10.0", "1.", "3", "01"],
            "open": [*values["open"], "unseen", "aa", "n/a"],
        }
        value = rng.choice(choices.get(kind) or values[kind])
        recased = rng.choice([value, value.upper(), value.lower(), value.title()])
        return recased if kind == "open" or (recased.lower() == value.lower() != "aa") else value

    return RandomSample(
        text,
        [
            {names[kind]: rng.choice(PADDINGS) + generate_cell(kind) + rng.choice(PADDINGS) for kind in kinds}
            for _ in range(row_count)
        ],
    )
