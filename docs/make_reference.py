"""Write reference.md from the verbs' and learners' own definitions: `python docs/make_reference.py`."""

import inspect
from collections.abc import Iterable
from pathlib import Path

import click

import kbl
from kbl.app.repl.commands import COMMANDS
from kbl.app.runner import make_source_options
from kbl.app.verb import find_verb, list_verb_names
from kbl.learners.inductive import Inductive
from kbl.learners.options import Option, format_option_value, get_options
from kbl.learners.registry import get_installed_learners, load_learner_class
from kbl.output.exports import list_formats
from kbl.support.diagnostics import suppress_diagnostics
from kbl.workbench.capabilities import REQUIREMENTS, describe_model_type, is_supported

# One sample of each model type: a lesson, and a learner to run on it, a block to add to it, or its stored result.
MODEL_SAMPLES = [
    ("tennis", "id3", "`aq`, `c45`, `cart` and the other rule and tree learners"),
    ("planets", "law:method=bacon", "`m5`, `law`, and `cart` on a numeric target"),
    (
        "tennis",
        "clauses sample { play(E, yes) :- outlook(E, overcast). }",
        "`ebg`, where the theory defines the target",
    ),
    ("arch", "winston", "`ilp`, `winston` and `ebg`"),
    ("tennis", "clustering:n_clusters=2", "`clustering`"),
    ("tennis", "bayes", "`bayes`"),
    ("tennis", "bayesnet", "`bayesnet`, a `network` block or a `.bif` file"),
    ("tennis", "analogy", "`analogy`"),
    ("planets", "analogy", "`analogy` on a numeric target"),
    ("oil_well", "@oil_well", "a `decision` block"),
    ("atom", "@solar", "a `case` block"),
]


def load_sample(lesson: str, origin: str) -> tuple[kbl.Workbench, str]:
    """Return a workbench that stores one of `MODEL_SAMPLES`, and the name of that result."""
    workbench = kbl.load(lesson)
    if origin.endswith("}"):
        workbench.tell(origin)
    elif not origin.startswith("@"):
        workbench.learn(origin, name="sample")
    return workbench, origin[1:] if origin.startswith("@") else "sample"


def can_export(workbench: kbl.Workbench, name: str, export_format: str) -> bool:
    try:
        workbench.export(export_format, name)
    except kbl.KblError:
        return False
    return True


def format_model_types() -> list[str]:
    """Return the tables of the verbs and the export formats that work on each model type."""
    origin_rows, verb_rows, format_rows = [], [], []
    for lesson, origin, description in MODEL_SAMPLES:
        with suppress_diagnostics():
            workbench, name = load_sample(lesson, origin)
            kb, result = workbench.knowledge, workbench.result(name)
            model_type = describe_model_type(kb, result).removeprefix("a ")
            origin_rows.append([model_type, description])
            verb_rows.append([model_type, *("yes" if is_supported(kb, result, verb) else "" for verb in REQUIREMENTS)])
            format_rows.append(
                [model_type, *("yes" if can_export(workbench, name, to) else "" for to in list_formats())]
            )
    return [
        *("## Model types", "", "A stored result has one of these types.", ""),
        *format_table(["model type", "comes from"], origin_rows),
        "Each verb works on the types that are marked `yes`. It refuses another, and lists the verbs that work on it.",
        "",
        *format_table(["model type", *(f"`{verb}`" for verb in REQUIREMENTS)], verb_rows),
        "`export --to` writes these formats. A format may still refuse a feature that it [cannot express](exports.md).",
        "",
        *format_table(["model type", *(f"`{to}`" for to in list_formats())], format_rows),
    ]


def format_table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    """Return the lines of a Markdown table, or no lines if `rows` is empty."""
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return ["| " + " | ".join(header) + " |", "|" + "---|" * len(header), *lines, ""] if lines else []


def format_flags(parameters: Iterable[click.Parameter]) -> list[str]:
    records = filter(None, (parameter.get_help_record(click.Context(click.Command(""))) for parameter in parameters))
    return format_table(["option", "meaning"], ([f"`{flag}`", meaning] for flag, meaning in records))


def format_learner_options(options: Iterable[Option]) -> list[str]:
    rows = (
        [f"`{option.name}`", f"`{format_option_value(option.default)}`", option.accepted_values, option.help]
        for option in options
    )
    return format_table(["option", "default", "takes", "meaning"], rows)


def generate_reference() -> str:
    """Return the text of reference.md."""
    lines = ["# Reference", "", "Generated from the code by `python docs/make_reference.py`.", ""]
    lines += [*format_model_types(), "## Verbs", ""]
    lines += ["Every verb that takes sources also takes these options, and most take `--json`.", ""]
    lines += format_flags(make_source_options())
    for verb in filter(None, map(find_verb, list_verb_names())):
        description, _, example = inspect.cleandoc(verb.help or "").partition("\n\nExample: ")
        lines += [f"### kbl {verb.name}", "", description, ""]
        if example:
            lines += ["```sh", example, "```", ""]
        lines += format_flags(verb.params)
    lines += ["## REPL commands", ""]
    lines += format_table(
        ["command", "meaning"], ([f"`{name}`", str(command.help)] for name, command in COMMANDS.items())
    )
    shared_options = get_options(Inductive)
    lines += [
        "## Learners",
        "",
        "### Options of every inductive learner",
        "",
        *format_learner_options(shared_options.values()),
    ]
    for name in (name for name, entry in get_installed_learners().items() if entry.value.startswith("kbl.")):
        learner = load_learner_class(name)
        lines += [f"### {name}", "", str(inspect.getdoc(learner)), ""]
        lines += format_learner_options(
            option for option in get_options(learner).values() if option != shared_options.get(option.name)
        )
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(generate_reference(), "utf-8")
