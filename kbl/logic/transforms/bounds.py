"""Bounds: comparisons of an expression with a number, and the implications between them."""

from dataclasses import dataclass

from kbl.model.terms import Struct, Term

CONVERSE_COMPARISONS = frozendict({"<": ">", "<=": ">=", ">": "<", ">=": "<="})  # with the operands swapped


@dataclass(frozen=True)
class NumericBound:
    """An upper or lower bound on an expression."""

    expression: Term
    is_upper: bool
    limit: float
    inclusive: bool

    @staticmethod
    def from_goal(goal: Struct) -> NumericBound | None:
        """Return the bound that the goal states, or None if it is not an inequality with a number on one side."""
        if goal.name not in CONVERSE_COMPARISONS or len(goal.args) != 2:
            return None
        left, right = goal.args
        for expression, symbol, limit in ((left, goal.name, right), (right, CONVERSE_COMPARISONS[goal.name], left)):
            if isinstance(limit, int | float):
                return NumericBound(expression, is_upper="<" in symbol, limit=limit, inclusive="=" in symbol)
        return None

    def implies(self, other: NumericBound) -> bool:
        """Return whether this bound implies `other`, assuming that both are on the same expression."""
        return self.is_upper == other.is_upper and self._looseness <= other._looseness

    def contradicts(self, other: NumericBound) -> bool:
        """Return whether both bounds are on the same expression and no value satisfies both."""
        complement = NumericBound(
            other.expression, is_upper=not other.is_upper, limit=other.limit, inclusive=not other.inclusive
        )
        return self.expression == other.expression and self.implies(complement)

    @property
    def _looseness(self) -> tuple[float, bool]:
        """A sort key among bounds of one direction: a greater one admits more values."""
        return self.limit if self.is_upper else -self.limit, self.inclusive
