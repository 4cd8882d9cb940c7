"""Generated inputs, and the commands that run every verb and learner on them.

Each `prepare_*` function writes its input to the working directory, and returns kbl's arguments by job name. A job is
named `VERB` or `VERB-DETAIL`, and one that ends in `< FILE` reads that file as its standard input.
"""

import json
from pathlib import Path

lazy import numpy as np
lazy import pandas as pd  # lazy, to keep the process that measures memory small

TABLE_LEARNERS = [
    *("rote", "aq", "ae", "hcv", "gs", "cls", "id3", "c45", "cart", "sprint"),
    *("analogy", "bayes", "bayesnet", "clustering"),
]
LABEL_NOISE = 0.05


def generate_table(
    row_count: int, column_count: int = 10, class_count: int = 3, value_count: int = 5, unknown_fraction: float = 0.0
) -> pd.DataFrame:
    """Return a table of half numeric and half nominal columns, whose class depends on three of them, with noise."""
    rng = np.random.default_rng(row_count)
    numeric_columns = {f"x{index}": rng.normal(size=row_count).round(4) for index in range(column_count // 2)}
    nominal_codes = {f"c{index}": rng.integers(value_count, size=row_count) for index in range(column_count // 2)}
    class_offset = (numeric_columns["x0"] > 0.3) | (nominal_codes["c0"] % 5 < 2)
    class_bin = np.floor(np.abs(numeric_columns["x1"]) * class_count / 3).astype(int)
    is_noisy = rng.random(row_count) < LABEL_NOISE
    labels = np.where(is_noisy, rng.integers(class_count, size=row_count), (class_offset + class_bin) % class_count)
    nominal_columns = {name: make_categorical("v", codes) for name, codes in nominal_codes.items()}
    frame = pd.DataFrame(numeric_columns | nominal_columns)
    frame = frame.mask(rng.random(frame.shape) < unknown_fraction)
    return frame.assign(label=make_categorical("k", labels))


def make_categorical(prefix: str, codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical(np.char.add(prefix, codes.astype(str)))


def format_editor_session(path: Path) -> str:
    """Return the messages with which an editor starts the language server, opens `path` and has it formatted."""
    document = {"uri": path.resolve().as_uri(), "languageId": "kbl", "version": 1, "text": path.read_text()}
    formatting = {"textDocument": {"uri": document["uri"]}, "options": {"tabSize": 2, "insertSpaces": True}}
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 2, "method": "textDocument/formatting", "params": formatting},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0"} | message) for message in messages]
    return "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)


def prepare_table_jobs(frame: pd.DataFrame) -> dict[str, str]:
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    Path("repl.in").write_text("learn --with c45\nexplain --with c45 --example e1\n")
    first_row = frame.iloc[0, :-1].astype(object).fillna("?")
    case = ",".join(f"{name}={value}" for name, value in first_row.items())
    return {f"learn-{name}": f"learn t.parquet --with {name}" for name in TABLE_LEARNERS} | {
        "learn-save": "learn t.parquet --with aq --with c45 --save r.kbl --force",
        "check": "check t.csv",
        "init": "init t.csv",
        "predict": "predict r.kbl --with c45 --on t.csv",
        "validate": "validate r.kbl --with c45 --on t.csv",
        "recount": "recount r.kbl t.parquet",
        "diff": "diff r.kbl t.parquet",
        "audit": "audit r.kbl t.parquet --with c45",
        "explain": "explain r.kbl t.parquet --with c45 --example e1",
        "query": "query r.kbl t.parquet --goal predicted(aq,E,C),not(labelled(E,C))",
        "recall": f"recall t.parquet --memory m.db --case {case} --nearest",
        "compare": "compare t.parquet --with aq --with c45 --folds 3 --html r.html --force",
        "repl": "repl t.parquet < repl.in",
    }


def prepare_regression_jobs(row_count: int) -> dict[str, str]:
    """Write a table whose target is a noisy power law of two of its five numbers."""
    rng = np.random.default_rng(row_count)
    frame = pd.DataFrame({f"x{index}": rng.uniform(1, 10, row_count).round(4) for index in range(5)})
    frame.assign(y=3 * frame.x0 / frame.x1**2 * rng.normal(1, 0.01, row_count)).to_parquet("t.parquet")
    return {f"learn-{name}": f"learn t.parquet --with {name}" for name in ("m5", "law", "cart", "analogy")} | {
        "learn-save": "learn t.parquet --with m5 --save r.kbl --force",
        "predict": "predict r.kbl --on t.parquet",
        "validate": "validate r.kbl --on t.parquet",
        "compare": "compare t.parquet --with m5 --with cart --folds 3",
    }


def prepare_rule_jobs(count: int) -> dict[str, str]:
    """Write a table and two sets of about `count` random rules, and return the jobs on them."""
    rng = np.random.default_rng(count)
    generate_table(10_000, value_count=50).to_parquet("t.parquet")
    rules = [
        f"[c{column} = v{value}][c{(column + 1) % 5} = v{next_value}]"
        f"[x{column} > {rng.normal():.2f}] -> k{rng.integers(3)}"
        for column, value, next_value in rng.integers([5, 50, 50], size=(count, 3))
    ]
    blocks = {"many": rules, "fewer": rules[:-1]}
    block_texts = [
        "rules {} for label {{\n{}\nelse -> k0\n}}".format(name, "\n".join(body)) for name, body in blocks.items()
    ]
    Path("r.kbl").write_text("\n".join(block_texts))
    sources = "r.kbl t.parquet --with many"
    jobs = {"check": "check r.kbl t.parquet", "fmt": "fmt --check r.kbl", "diff": "diff r.kbl t.parquet"}
    jobs |= {"predict": f"predict {sources} --on t.parquet", "audit": f"audit {sources}"}
    jobs |= {"explain": f"explain {sources} --example e1", "draw": f"draw {sources} --output r.svg"}
    Path("old.kbl").write_text(block_texts[0])
    Path("new.kbl").write_text(block_texts[1].replace("fewer", "many"))
    jobs["gitdiff"] = "gitdiff -- r.kbl old.kbl 0 100644 new.kbl 1 100644"
    Path("lsp.in").write_text(format_editor_session(Path("r.kbl")))
    jobs |= {"consult": f"consult {sources} --case c0=v1 --json", "lsp": "lsp < lsp.in"}
    return jobs | {
        f"export-{export_format}": f"export {sources} --to {export_format} --output out.{export_format}"
        for export_format in ("sql", "python", "prolog", "json", "graphml", "pmml", "xlsx")
    }


def prepare_fact_jobs(count: int) -> dict[str, str]:
    """Write a random tree of `count` facts with its transitive closure, and return the jobs on it."""
    parents = np.random.default_rng(count).integers(np.arange(1, count + 1))
    lines = [f"parent(n{parent}, n{child})." for child, parent in enumerate(parents, 1)]
    lines += ["above(X, Y) :- parent(X, Y).", "above(X, Z) :- parent(Y, Z), above(X, Y)."]
    lines += [f"positive above(n0, n{child})." for child in range(1, count, max(1, count // 100))]
    Path("f.kbl").write_text("\n".join(lines))
    jobs = {"check": "check f.kbl", "fmt": "fmt --check f.kbl", "learn-ebg": "learn f.kbl --with ebg"}
    jobs |= {"query": "query f.kbl --goal above(n0,X)", "why": f"query f.kbl --why --goal above(n0,n{count})"}
    return jobs | {"export-prolog": "export f.kbl --to prolog", "draw": "draw f.kbl --output f.svg"}


def prepare_structure_jobs(count: int) -> dict[str, str]:
    """Write `count` trains of three cars. A train is eastbound if it has a car that is both short and closed."""
    rng = np.random.default_rng(count)
    lines = []
    for train in range(count):
        cars = rng.integers(2, size=(3, 2))
        lines.append(f"{'positive' if cars.all(axis=1).any() else 'negative'} eastbound(t{train}).")
        for index, (is_short, is_closed) in enumerate(cars):
            car, length, roof = f"c{train}_{index}", ("long", "short")[is_short], ("open", "closed")[is_closed]
            lines.append(f"car(t{train}, {car}). {length}({car}). {roof}({car}).")
    Path("s.kbl").write_text("\n".join(lines))
    return {f"learn-{name}": f"learn s.kbl --with {name}" for name in ("ilp", "winston")}


def prepare_linked_jobs(count: int) -> dict[str, str]:
    """Write `count` accounts and about ten payments for each. An account is bad if its total is negative."""
    rng = np.random.default_rng(count)
    accounts, amounts = rng.integers(count, size=10 * count), rng.normal(10, 100, 10 * count).round(2)
    statuses = np.where(np.bincount(accounts, amounts, count) < 0, "bad", "good")
    pd.DataFrame({"account": make_categorical("a", np.arange(count)), "status": statuses}).to_csv("a.csv", index=False)
    pd.DataFrame({"account": make_categorical("a", accounts), "amount": amounts}).to_csv("p.csv", index=False)
    Path("l.kbl").write_text('examples from "a.csv"\nfacts pay from "p.csv"')
    return {"learn-relations": "learn l.kbl --with aq:relations=true"}


def prepare_network_jobs(count: int) -> dict[str, str]:
    """Write a Bayesian network of `count` variables, each of which depends on the two before it."""
    rng = np.random.default_rng(count)
    lines = [f"attribute v{index}: {{a, b}}" for index in range(count)]
    lines += ["network chain {", *(f"variable v{index}: a, b\n0.5, 0.5" for index in range(2))]
    for index in range(2, count):
        lines.append(f"variable v{index} given v{index - 2}, v{index - 1}: a, b")
        for parents, percent in zip(("a, a", "a, b", "b, a", "b, b"), rng.integers(1, 100, 4)):
            lines.append(f"{parents} -> {percent / 100}, {(100 - percent) / 100}")
    Path("n.kbl").write_text("\n".join([*lines, "}"]))
    return {"infer": f"infer n.kbl --variable v0 --evidence v{count - 1}=a", "export-bif": "export n.kbl --to bif"}


def prepare_decision_jobs(count: int) -> dict[str, str]:
    """Write a choice among `count` actions, whose payoffs depend on one chance variable."""
    lines = ["decision d {", "  variable demand: low, high", "    0.4, 0.6", "  choice action"]
    for index, (low, high) in enumerate(np.random.default_rng(count).integers(-1000, 1000, (count, 2))):
        lines += [f"    a{index} -> chance demand", f"      low: {low}", f"      high: {high}"]
    Path("d.kbl").write_text("\n".join([*lines, "}"]))
    return {"decide": "decide d.kbl"}


def prepare_case_jobs(count: int) -> dict[str, str]:
    """Write two cases with the same `count` random relations among differently named objects."""
    relations = np.random.default_rng(count).integers([8, count, count], size=(count, 3))
    blocks = [
        f"case {name} {{\n"
        + "".join(f"r{kind}({name}{left}, {name}{right}).\n" for kind, left, right in relations)
        + "}"
        for name in ("a", "b")
    ]
    Path("c.kbl").write_text("\n".join(blocks))
    return {"map": "map c.kbl --from a --to b"}


def prepare_game_jobs(count: int) -> dict[str, str]:
    """Return jobs that play `count` games of the bundled nim, or a hundred times as many by Q-learning."""
    return {"play": f"play nim --games {count}", "play-q": f"play nim --method q_learning --games {100 * count}"}


# Each takes the size of its input, as a multiple of the usual size. Together they run every verb and learner.
SHAPES = {
    "plain": lambda scale: prepare_table_jobs(generate_table(int(20_000 * scale))) | {"list": "list"},
    "regression": lambda scale: prepare_regression_jobs(int(20_000 * scale)),
    "rules": lambda scale: prepare_rule_jobs(int(1000 * scale)),
    "facts": lambda scale: prepare_fact_jobs(int(10_000 * scale)),
    "structures": lambda scale: prepare_structure_jobs(max(8, int(200 * scale))),
    "linked": lambda scale: prepare_linked_jobs(int(10_000 * scale)),
    "network": lambda scale: prepare_network_jobs(max(4, int(100 * scale))),
    "decision": lambda scale: prepare_decision_jobs(max(2, int(100 * scale))),
    "cases": lambda scale: prepare_case_jobs(max(4, int(50 * scale))),
    "game": lambda scale: prepare_game_jobs(max(1, int(100 * scale))),
}
EXTREME_SHAPES = {
    "wide": lambda scale: prepare_table_jobs(
        generate_table(max(20, int(500 * scale)), column_count=2000 if scale >= 1 else 100)
    ),
    "classes": lambda scale: prepare_table_jobs(generate_table(int(10_000 * scale), class_count=200)),
    "values": lambda scale: prepare_table_jobs(generate_table(int(20_000 * scale), value_count=10_000)),
    "unknown": lambda scale: prepare_table_jobs(generate_table(int(20_000 * scale), unknown_fraction=0.8)),
}


def prepare_jobs(shape: str, scale: float) -> dict[str, str]:
    """Prepare the jobs of `shape`. This function can be pickled, where the lambdas cannot."""
    return (SHAPES | EXTREME_SHAPES)[shape](scale)
