"""The nodes of a decision tree. A node may follow several branches, so they form an acyclic graph."""

from dataclasses import dataclass

from kbl.model.rounded_numbers import format_rounded

CHOICE, CHANCE = "choice", "chance"


def format_amount(amount: float) -> str:
    """Return a payoff or an expected value as it is printed and drawn."""
    return format_rounded(amount, digits=6)


@dataclass(frozen=True, slots=True)
class Branch:
    label: str | None  # an action or a state; None is `else`, which stands for the other states
    payoff: float | None
    successor: int | None  # the index of the next node
    is_reference: bool = False  # the branches of `successor` are written elsewhere


@dataclass(frozen=True, slots=True)
class Node:
    kind: str  # CHOICE or CHANCE
    name: str  # of the choice, or of the variable that is observed
    branches: tuple[Branch, ...]

    def get_branch(self, label: str) -> Branch:
        return next((branch for branch in self.branches if branch.label == label), self.branches[-1])
