"""The order in which Prolog would find answers: by clause, then by the solutions of its goals from left to right."""

import math
from dataclasses import dataclass, field
from functools import cmp_to_key
from typing import Any

from kbl.logic.engine.derivation_log import DerivationLog
from kbl.logic.engine.resolvents import FACT_LOOKUP_INDEX, DerivationSchema, SourcedAnswer
from kbl.logic.predicate_index import PredicateIndex
from kbl.logic.relations import Relation, Row
from kbl.model.terms import Signature

type Rank = tuple[Any, ...]

_CIRCULAR_RANK = (math.inf,)  # of a premise that is derived from its own conclusion


@dataclass
class SolutionOrder:
    """Ranks the answers of completed tables. An answer has the rank of its first derivation."""

    program: PredicateIndex
    log: DerivationLog
    _ranks: dict[SourcedAnswer, Rank] = field(default_factory=dict)

    def get_rank(self, root: SourcedAnswer) -> Rank:
        stack = [(root, False)]
        while stack:
            answer, has_ranked_premises = stack.pop()
            derivations = self.log.get_derivations(answer)
            if has_ranked_premises:
                self._ranks[answer] = min(self._rank_derivation(schema, row) for schema, row in derivations)
            elif answer not in self._ranks:
                self._ranks[answer] = _CIRCULAR_RANK
                premises = (*schema.get_premises(row).values() for schema, row in derivations)
                stack.append((answer, True))
                stack += ((premise, False) for premise in premises if not isinstance(premise[0], Relation))
        return self._ranks[root]

    def _rank_derivation(self, schema: DerivationSchema, row: Row) -> Rank:
        trace = schema.trace
        premises = schema.get_premises(row)
        if trace.alternative_index == FACT_LOOKUP_INDEX:
            return self._rank_fact(trace.head.signature, *premises[0])
        ranks: dict[int, Any] = {index: row[schema.columns[variable]] for index, variable in trace.solution_indices}
        for index, (source, answer) in premises.items():
            is_stored = isinstance(source, Relation)
            ranks[index] = (
                self._rank_fact(trace.body[index].signature, source, answer)
                if is_stored
                else self._ranks[source, answer]
            )
        return trace.alternative_index, *(ranks[index] for index in sorted(ranks))

    def _rank_fact(self, signature: Signature, relation: Any, fact: Row) -> Rank:
        """Return a rank between those of the rules that the fact is written between."""
        clause_rank = self.program.count_preceding_rules(signature, fact) - 0.5
        return (
            clause_rank,
            self.program.stored_relations[signature].index(relation),
            cmp_to_key(relation.compare_rows)(fact),
        )
