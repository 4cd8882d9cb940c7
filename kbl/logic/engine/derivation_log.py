"""The record of a traced query: every way in which it derived each answer."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from kbl.logic.relations import Row


class DerivationLog:
    """Rows that completed a traced clause, each with its `DerivationSchema`. They are indexed only when read."""

    def __init__(self) -> None:
        self._batches: list[tuple[Any, list[Row]]] = []
        self._entries_by_conclusion: defaultdict[Hashable, list[tuple[Any, Row]]] = defaultdict(list)

    def add_rows(self, schema: Any, rows: list[Row]) -> None:
        self._batches.append((schema, rows))

    def get_derivations(self, conclusion: Hashable) -> Sequence[tuple[Any, Row]]:
        """Return the schema and the row of each derivation of an answer, which is given with its source."""
        for schema, rows in self._batches:
            for row in rows:
                self._entries_by_conclusion[schema.source, schema.project_answer(row)].append((schema, row))
        self._batches.clear()
        return self._entries_by_conclusion.get(conclusion, ())
