"""The options of the learners that can follow keys into tables of facts."""

from dataclasses import dataclass

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Learner, Task
from kbl.learners.options import option
from kbl.model.results import Result
from kbl.support.errors import KblError, NotApplicable
lazy from kbl.learners.relations.search import add_relational_attributes


@dataclass(frozen=True, kw_only=True)
class RelationOptions(Learner):
    """A learner with a symbolic or numeric target inherits `relations=true` from this class, and needs no more code."""

    relations: bool = option(False, "offer attributes that follow keys into the tables of facts")
    max_joins: int = option(4, "the most joins in one such attribute", least=1, most=10)
    cutoff: str = option("", "the columns that date examples and facts, as in decided+pay.booked; none uses every fact")

    def run(self, knowledge: KnowledgeBase, trace: bool = False) -> Result:
        if not self.relations:
            if self.cutoff:
                raise KblError(f"cutoff={self.cutoff} needs relations=true")
            return super().run(knowledge, trace)
        if knowledge.source.is_partitioned:
            raise NotApplicable("relations=true needs the examples in memory, and they are streamed")
        relational = add_relational_attributes(Task.from_knowledge(knowledge, trace), self.cutoff, self.max_joins)
        return relational.attach_clauses(self.learn(relational.task))
