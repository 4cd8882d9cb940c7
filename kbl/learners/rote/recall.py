"""Answering a case by rote: from the memory, else the examples, else the theory."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

from kbl.knowledge.base import KnowledgeBase
from kbl.language.parser import parse_complex
from kbl.learners.rote.cases import Answer, Case, CaseSchema, make_search_key, mark_canonical
from kbl.learners.rote.example_matching import AmbiguousCaseError, find_example_answer
from kbl.learners.rote.memory import Entry, Memory, MemorySource, open_memory
from kbl.learners.rote.scopes import SourceFile, compute_prefix_digests, open_scope
from kbl.learners.rote.theory_evaluation import TargetEvaluator
from kbl.model.attributes import Attribute
from kbl.model.selectors import Among, Complex
from kbl.support.errors import KblError
lazy from kbl.learners.analogy.similar_cases import SimilarCase
lazy from kbl.learners.rote.nearest_case import find_nearest_case

type NearestCase = SimilarCase  # an alias defers the import

_LOOK_UP_COST_STEPS = 100  # the duration of one look-up, in inference steps


@dataclass(frozen=True)
class RecallResult:
    """The answer to a case, and its source."""

    answer: Answer | None
    source: Literal["memory", "examples", "theory", "user", "nearest"] | None = None
    stored: bool = False  # whether this call wrote it to the memory
    replaced: Answer | None = None  # the answer that the memory or the examples gave before
    nearest: NearestCase | None = None  # the case whose answer is offered as an estimate

    @property
    def remembered(self) -> bool:
        """Whether the answer was retrieved, rather than computed or given."""
        return self.source in ("memory", "examples")

    def __str__(self) -> str:
        if self.nearest:
            lines = [f"{self.answer} (an estimate, from the nearest case)", *self.nearest.format_comparison()]
            return "\n  ".join(lines)
        return "no answer" if self.answer is None else str(self.answer)

    def to_dict(self) -> dict[str, Any]:
        document = {"answer": self.answer, "remembered": self.remembered} | vars(self)
        del document["nearest"]
        return document | ({"estimate": True, "nearest": self.nearest.to_dict()} if self.nearest else {})


class RoteMemory:
    """The scope of `memory` for `kb`, which was loaded from `source_files`. It validates cases and answers."""

    def __init__(self, kb: KnowledgeBase, memory: Memory, source_files: Sequence[SourceFile] = ()) -> None:
        self.kb = kb
        self.schema = CaseSchema(kb)
        self.topic = self.schema.target.name
        with memory.transaction(durable=False, expire=False):
            self.memory = open_scope(memory, source_files, compute_prefix_digests(kb))
            self.memory.adopt_entries(self.topic, self._is_valid_entry, make_search_key)

    def recall(self, case: Mapping[str, Any] | str, answer: Any = None, nearest: bool = False) -> RecallResult:
        """Return the answer for `case`. If `answer` is given, store it, replacing any other.

        With `nearest`, a case without an answer gets that of the nearest case as an estimate, which is not stored.
        """
        valid_case = self.schema.validate_case(case)
        if answer is None:
            recalled = self._retrieve_answer(valid_case) or self._compute_answer(valid_case)
            if recalled is None and nearest:
                return _estimate_answer(self.schema, valid_case, self._list_rows(self.entries()))
            return recalled or RecallResult(None)
        valid_answer = self.schema.validate_answer(answer)
        with self.memory.transaction():
            previous = None
            with suppress(AmbiguousCaseError):  # the given answer settles it
                previous = self._retrieve_answer(valid_case)
            self.memory.forget(self._find_equivalent_entries(valid_case))
            self.memory.store(Entry(self.topic, valid_case, valid_answer), make_search_key(valid_case))
        return RecallResult(valid_answer, "user", stored=True, replaced=previous.answer if previous else None)

    def entries(self) -> list[Entry]:
        """Return the target's entries whose cases have these input attributes, least recently used first."""
        self.memory.invalidate(self.topic, self._fingerprint)
        return [entry for entry in self.memory.entries(self.topic) if self.schema.has_valid_names(entry.question)]

    def forget(self, selectors: str) -> int:
        """Delete the entries that satisfy `selectors`, such as `[make = audi][cost > 500]`, and return their count."""
        conditions = parse_complex(selectors, self.kb.attributes)
        with self.memory.transaction():
            entries = self.entries()
            rows = self._list_rows(entries)
            entries_kb = self.kb.with_cases(self.schema.build_table(rows, self._get_tested_attributes(conditions)))
            table = entries_kb.get_table_with(condition.attribute for condition in conditions)
            return self.memory.forget(compress(entries, table.covered(conditions)))

    def _list_rows(self, entries: Sequence[Entry]) -> list[dict[str, Any]]:
        return [entry.question | {self.topic: entry.answer} for entry in entries]

    def _get_tested_attributes(self, conditions: Complex) -> list[Attribute]:
        """Return the target and the inputs. An open domain gains the tested values, so that other spellings match."""
        attributes = self.schema.inputs | {self.topic: self.schema.target}
        for condition in conditions:
            attribute = attributes.get(condition.attribute.name)
            if isinstance(condition, Among) and attribute and attribute.open:
                new_values = sorted(condition.values - attribute.codes.keys())
                attributes[attribute.name] = replace(attribute, values=(*attribute.values, *new_values))
        return list(attributes.values())

    def _is_valid_entry(self, entry: Entry) -> bool:
        """Return whether the case and the answer of `entry` fit the attributes and their domains."""
        if not self.schema.has_valid_names(entry.question):
            return False
        try:
            self.schema.validate_case({name: mark_canonical(value) for name, value in entry.question.items()})
            self.schema.validate_answer(mark_canonical(entry.answer))
        except KblError:
            return False
        return True

    def _find_equivalent_entries(self, case: Case) -> list[Entry]:
        """Return the entries for `case` in any spelling, least recently used first."""
        candidates = self.memory.search(self.topic, make_search_key(case))
        return [entry for entry in candidates if self.schema.are_equivalent(entry.question, case)]

    def _find_confirmed_entry(self, case: Case) -> Entry | None:
        """Return a confirmed entry for `case` in any spelling. A computed answer may depend on the spelling."""
        return next((entry for entry in reversed(self._find_equivalent_entries(case)) if entry.basis is None), None)

    def _retrieve_answer(self, case: Case) -> RecallResult | None:
        if entry := self.memory.look_up(self.topic, case, self._fingerprint, lambda: self._find_confirmed_entry(case)):
            return RecallResult(entry.answer, "memory")
        answer = find_example_answer(self.schema, case)
        return None if answer is None else RecallResult(answer, "examples")

    def _compute_answer(self, case: Case) -> RecallResult | None:
        """Return the theory's answer, if any, and store it if computing it cost more than a look-up."""
        if self._evaluator is None:
            return None
        answer, step_count = self._evaluator.evaluate(case)
        if answer is None:
            return None
        is_expensive = step_count > _LOOK_UP_COST_STEPS
        if is_expensive:
            self.memory.store(
                Entry(self.topic, case, answer, basis=self._fingerprint, steps=step_count), make_search_key(case)
            )
        return RecallResult(answer, "theory", stored=is_expensive)

    @cached_property
    def _evaluator(self) -> TargetEvaluator | None:
        return _make_evaluator(self.schema)

    @property
    def _fingerprint(self) -> str | None:
        return self._evaluator.fingerprint if self._evaluator else None


def recall_answer(
    kb: KnowledgeBase,
    case: Mapping[str, Any] | str,
    memory: MemorySource = None,
    answer: Any = None,
    source_files: Sequence[SourceFile] = (),
    nearest: bool = False,
) -> RecallResult:
    """Return the answer for `case`, a mapping or text like `make=audi,part=door`. `memory` is a `Memory` or a path."""
    if memory is None:
        if answer is not None:
            raise KblError("there is no memory to keep the answer in", hint="name a file for it")
        return _answer_without_memory(CaseSchema(kb), case, nearest)
    with open_memory(memory) as opened_memory:
        return RoteMemory(kb, opened_memory, source_files).recall(case, answer, nearest)


def _answer_without_memory(schema: CaseSchema, case: Mapping[str, Any] | str, nearest: bool) -> RecallResult:
    valid_case = schema.validate_case(case)
    if (example_answer := find_example_answer(schema, valid_case)) is not None:
        return RecallResult(example_answer, "examples")
    evaluator = _make_evaluator(schema)
    answer = evaluator.evaluate(valid_case)[0] if evaluator else None
    if answer is None and nearest:
        return _estimate_answer(schema, valid_case, remembered=())
    return RecallResult(answer, None if answer is None else "theory")


def _estimate_answer(schema: CaseSchema, case: Case, remembered: Sequence[Mapping[str, Any]]) -> RecallResult:
    nearest = find_nearest_case(schema, case, remembered)
    if nearest is None:
        return RecallResult(None)
    return RecallResult(schema.parse_answer(nearest.answer), "nearest", nearest=nearest)


def _make_evaluator(schema: CaseSchema) -> TargetEvaluator | None:
    signature = schema.kb.find_defining_predicate(schema.target)
    return None if signature is None else TargetEvaluator(schema, signature)
