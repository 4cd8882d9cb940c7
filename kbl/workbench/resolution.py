"""Turning the results, names and learners that a method is given into results."""

from collections.abc import Sequence

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.registry import LearnerSpec
from kbl.learners.spec_resolution import Choice, find_requested_task, resolve_choices, select_choices
from kbl.learners.training import train_all
from kbl.model.results import Result
from kbl.probability.protocols import is_unsupervised
from kbl.workbench.capabilities import is_supported, require_support
lazy from kbl.tasks.registry import get_task_type
lazy from kbl.tasks.unsupervised.examples import drop_default_target

type Choices = Choice | Sequence[Choice]


def resolve_given_results(kb: KnowledgeBase, choices: Sequence[Choice]) -> tuple[KnowledgeBase, list[Result]]:
    """Return a result for each choice, and a temporary knowledge base that holds them all."""
    entries = resolve_choices(kb, choices, stored_first=True)
    if task_name := find_requested_task(kb, [entry for entry in entries if isinstance(entry, LearnerSpec)]):
        kb = get_task_type(kb, task_name).adapt_knowledge(kb)
    kb, results = train_all(kb, entries)
    if results and all(map(is_unsupervised, results)):  # to them, the last column is one like any other
        kb = drop_default_target(kb)
    absent = [result for result in results if kb.results.get(result.name) != result]
    return (kb.with_results(*absent) if absent else kb), results


def resolve_results(kb: KnowledgeBase, choices: Sequence[Choice]) -> tuple[KnowledgeBase, list[Result]]:
    """As `resolve_given_results`, but no choices mean all stored results."""
    return resolve_given_results(kb, select_choices(kb, choices))


def resolve_one_result(kb: KnowledgeBase, choice: Choice | None, verb: str) -> tuple[KnowledgeBase, Result]:
    """Return the result of `choice`, on which `verb` must work. By default it is the only such stored result."""
    kb, (result,) = resolve_given_results(kb, [select_default_choice(kb, verb) if choice is None else choice])
    require_support(kb, result, verb)
    return kb, result


def select_default_choice(kb: KnowledgeBase, verb: str) -> Choice:
    """Return the only stored result on which `verb` works. If there is none, return one for it to refuse."""
    names = [name for name, result in kb.results.items() if is_supported(kb, result, verb)] or list(kb.results)[:1]
    return select_choices(kb, [f"@{name}" for name in names], count=1)[0]


def to_sequence(choices: Choices) -> Sequence[Choice]:
    return choices if isinstance(choices, Sequence) and not isinstance(choices, str) else [choices]
