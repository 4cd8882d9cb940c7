"""Computing the answer to a case from the clauses that define the target."""

from kbl.knowledge.predicates import get_example_term
from kbl.learners.rote.cases import Answer, Case, CaseSchema, format_listing, mark_canonical
from kbl.learners.rote.fingerprint import compute_fingerprint, reads_other_rows
from kbl.model.results import ClauseSet
from kbl.model.terms import Signature, Struct, Var, format_term
from kbl.support.errors import KblError


class TargetEvaluator:
    """Evaluates the predicate `signature`, which defines the target, on cases that are not in the table."""

    def __init__(self, schema: CaseSchema, signature: Signature) -> None:
        self._schema = schema
        self._signature = signature
        needs_examples = reads_other_rows(schema.kb, signature)
        self.fingerprint = compute_fingerprint(schema.kb, [signature], include_examples=needs_examples)

    def evaluate(self, case: Case) -> tuple[Answer | None, int]:
        """Return the answer for `case`, or None, and the number of inference steps taken."""
        kb = self._schema.kb.with_cases(self._schema.build_table([case]))
        name, arity = self._signature
        example = get_example_term(kb, 0)
        value_variable = Var("Value")
        goal = Struct(name, (example, value_variable)[:arity])  # a unary predicate defines a boolean target
        terms = (bindings.get(value_variable, "true") for bindings in kb.engine.iter_answers(goal))
        values = (term if isinstance(term, str) else format_term(term) for term in terms)
        leaf_values = [value for value in values if value not in self._schema.target.groups]
        if len(leaf_values) > 1:
            listing = format_listing(leaf_values)
            hint = "make the clauses exclude one another"
            raise KblError(f"the clauses for {name} give this case several answers: {listing}", hint=hint)
        # An empty clause set predicts the class of unproved examples.
        label = leaf_values[0] if leaf_values else kb.predict(ClauseSet(())).labels[-1]
        answer = None if label is None else self._schema.validate_answer(mark_canonical(label))
        return answer, kb.engine.step_count
