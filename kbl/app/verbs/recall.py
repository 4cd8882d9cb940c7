"""The `recall` verb."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from kbl.app.exit_status import NEGATIVE_RESULT, SUCCESS
from kbl.app.terminal import print_problems
from kbl.app.verb import Reply, define_verb
from kbl.support.diagnostics import log_info, report_progress
from kbl.support.errors import KblError
from kbl.support.text_layout import align_columns, format_count
lazy from kbl.learners.rote.cases import mark_canonical
lazy from kbl.learners.rote.memory import Entry
lazy from kbl.learners.rote.recall import RecallResult, RoteMemory
lazy from kbl.readers.case_syntax import format_case
lazy from kbl.workbench import Workbench


@define_verb("recall")
@click.option("--memory", "file", type=click.Path(dir_okay=False, path_type=Path), help="The memory, made if absent.")
@click.option("--case", metavar="A=V,...", help="A value for every attribute; ? is unknown.")
@click.option("--answer", metavar="V", help="Store this answer for the case, in place of any other.")
@click.option("--nearest", is_flag=True, help="On a miss, offer the answer of the most similar case as an estimate.")
@click.option("--list", "listing", is_flag=True, help="Show the entries, and the hit, miss and saving counts.")
@click.option("--forget", metavar="SELECTOR", help="Forget the entries that satisfy it, such as '[make = audi]'.")
@click.option(
    "--capacity", metavar="N", help="From now on keep only this table's N most recently used entries; none keeps all."
)
@click.option("--expire", metavar="TIME", help="From now on forget entries this old, such as 30d; none keeps them.")
def command(
    workbench: Workbench,
    file: Path | None,
    case: str | None,
    answer: str | None,
    nearest: bool,
    listing: bool,
    forget: str | None,
    capacity: str | None,
    expire: str | None,
) -> Reply:
    """Answer a case from a rote memory, else from the examples, else from the theory.

    On a miss it asks at the terminal, and stores the answer once you confirm it. With no answer the exit status is 1.

    Example: kbl recall repairs --memory costs.db --case make=audi,part=door --answer 780
    """
    manages_memory = listing or any(setting is not None for setting in (forget, capacity, expire))
    if case is None and (answer is not None or not manages_memory):
        raise KblError("there is no case", hint="give one, such as --case make=audi,part=door, or use --list")
    if file is None and (manages_memory or answer is not None):
        raise KblError("there is no memory", hint="name its file with --memory")
    rote_memory = workbench.memory(file)
    with rote_memory.memory as memory:
        lines: list[str] = []
        data: dict[str, Any] = {}
        with memory.transaction():  # an error in any option rolls back the others
            if expire is not None:
                memory.set_expiry(None if expire == "none" else expire)
            if capacity is not None:
                memory.set_capacity(None if capacity == "none" else click.INT(capacity))
            if forget is not None:
                data["forgotten"] = rote_memory.forget(forget)
                lines.append(f"forgot {format_count(data['forgotten'], 'entry', 'entries')}")
            parsed_case = None if case is None else rote_memory.schema.validate_case(case)
            if answer is not None:
                rote_memory.schema.validate_answer(answer)
        if case is not None:
            recalled = rote_memory.recall(case, answer, nearest)
            if (recalled.answer is None or recalled.nearest) and file is not None and sys.stdin.isatty():
                recalled = _prompt_for_answer(rote_memory, case, recalled)
            log_info(_describe_source(recalled))
            if recalled.answer is not None:
                lines.append(str(recalled))
            data |= recalled.to_dict()
        if listing:
            entries = rote_memory.entries()
            lines += align_columns(_format_entry_row(entry) for entry in entries)
            data["entries"] = [
                {"case": entry.question, "answer": entry.answer, "computed": bool(entry.basis)} for entry in entries
            ]
        if listing or not (parsed_case or forget):
            statistics = memory.statistics
            lines.append(str(statistics))
            data["statistics"] = asdict(statistics)
    is_unanswered = parsed_case is not None and data["answer"] is None
    return Reply(lambda: "\n".join(lines), lambda: data, NEGATIVE_RESULT if is_unanswered else SUCCESS)


def _prompt_for_answer(rote_memory: RoteMemory, case: str, missed: RecallResult) -> RecallResult:
    """Offer any estimate, and then prompt until a valid answer or a blank line. Store an answer that is confirmed."""
    report_progress("")  # a progress bar would overwrite the prompt
    if missed.nearest:
        click.echo(str(missed), err=True)
        if click.confirm(f"Store {missed.answer}?", default=False, err=True):
            return rote_memory.recall(case, mark_canonical(missed.answer))
    case_text = format_case(rote_memory.schema.validate_case(case))
    while text := click.prompt(
        f"{rote_memory.topic} for {case_text} (blank to skip)", "", show_default=False, err=True
    ):
        try:
            answer = rote_memory.schema.validate_answer(text)
        except KblError as error:
            print_problems(error.problems)
            continue
        if click.confirm(f"Store {answer}?", default=True, err=True):
            return rote_memory.recall(case, text)
        break
    return RecallResult(None)


def _describe_source(recalled: RecallResult) -> str:
    if recalled.source is None:
        return "no answer; give one with --answer"
    if recalled.source == "nearest":
        return "not stored; confirm or correct it with --answer"
    if recalled.source == "user":
        return "stored" if recalled.replaced is None else f"stored, in place of {recalled.replaced}"
    return f"from the {recalled.source}, and stored" if recalled.stored else f"from the {recalled.source}"


def _format_entry_row(entry: Entry) -> list[str]:
    return [format_case(entry.question), "->", str(entry.answer), "(computed)" if entry.basis else ""]
