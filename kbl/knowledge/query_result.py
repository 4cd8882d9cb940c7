"""A completed query: its answers, its proofs and its step count."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import batched, chain, islice
from operator import itemgetter
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.queries import iter_answer_batches, solve_with_proofs, to_answers
from kbl.logic.relations import Row
from kbl.model.proofs import Proof
from kbl.model.terms import Struct, format_term

_PRINTED_CHUNK_ROWS = 65_536
_OPERAND_PRIORITY = 699  # of a term that may follow `=` without brackets


@dataclass(frozen=True, repr=False)
class QueryResult:
    variable_names: list[str]
    batches: list[Sequence[Row]]  # of answers. Those of a large query become terms only while they are read
    steps: int  # inference steps
    proofs: list[Proof] | None = None  # if requested: one for each answer or, without an answer, the nearest proof

    @property
    def answer_count(self) -> int:
        return sum(map(len, self.batches))

    @property
    def rows(self) -> list[Row]:
        """A term for each variable, in each answer."""
        return [*batch for batch in self.batches]

    @property
    def answers(self) -> list[dict[str, Any]]:
        return to_answers(self.variable_names, self.rows)

    def __repr__(self) -> str:
        return "".join(self.iter_text()).removesuffix("\n")

    def to_dict(self) -> dict[str, Any]:
        document = {"answers": self.answers, "steps": self.steps}
        if self.proofs is not None:
            document["proofs"] = [proof.to_dict() for proof in self.proofs]
        return document

    def iter_text(self) -> Iterator[str]:
        """Yield the printed answers and proofs in pieces of whole lines."""
        line_groups = map(self._format_answers, self._iter_chunks()) if self.answer_count else iter([["no"]])
        if self.proofs is None:
            yield from ("\n".join(lines) + "\n" for lines in line_groups)
        else:
            yield "\n".join(f"{line}\n{proof}\n" for line, proof in zip(chain.from_iterable(line_groups), self.proofs))

    def iter_json(self) -> Iterator[str]:
        """Yield the JSON text of `to_dict` in pieces."""
        format_json = partial(json.dumps, ensure_ascii=False, allow_nan=False)
        opening, closing = format_json(replace(self, batches=[]).to_dict()).split("[]", 1)
        yield opening + "["
        for index, rows in enumerate(self._iter_chunks()):
            yield (", " if index else "") + format_json(to_answers(self.variable_names, rows))[1:-1]
        yield f"]{closing}\n"

    def _iter_chunks(self) -> Iterator[Sequence[Row]]:
        return batched(chain.from_iterable(self.batches), _PRINTED_CHUNK_ROWS, strict=False)

    def _format_answers(self, rows: Sequence[Row]) -> list[str]:
        if not self.variable_names:
            return ["yes"] * len(rows)

        def format_bindings(index: int, name: str) -> Iterator[str]:
            format_binding = cache(lambda value: f"{name} = {format_term(value, _OPERAND_PRIORITY)}")
            return map(format_binding, map(itemgetter(index), rows))

        columns = [format_bindings(index, name) for index, name in enumerate(self.variable_names)]
        return list(map(", ".join, zip(*columns)))


def run_query(
    kb: KnowledgeBase,
    goals: Sequence[Struct],
    macros: Sequence[str] = (),
    *,
    why: bool = False,
    limit: int | None = None,
    max_steps: int | None = None,
) -> QueryResult:
    """Find at most `limit` answers. `macros` names the results whose clauses are tried first."""
    variable_names = [variable.name for variable in kb.engine.get_answer_variables(goals)]
    steps_before = kb.engine.step_count
    proofs = None
    batches: list[Sequence[Row]]
    if why:
        rows, proofs = solve_with_proofs(kb, goals, limit, max_steps)
        batches = [rows]
    elif limit is None:
        batches = list(iter_answer_batches(kb, goals, macros, max_steps))
    else:
        batches = [list(islice(chain.from_iterable(iter_answer_batches(kb, goals, macros, max_steps)), limit))]
    return QueryResult(variable_names, batches, kb.engine.step_count - steps_before, proofs)
