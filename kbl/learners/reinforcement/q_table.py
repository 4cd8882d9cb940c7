"""The table of Q-values, which a rote memory can keep."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from kbl.learners.rote.games import Game, make_position_key
from kbl.learners.rote.memory import Entry, Memory
from kbl.model.terms import Term, format_term

_MEMORY_TOPIC = "q-values"


class Turn(NamedTuple):
    position: Term
    is_first_player: bool  # whether that player is to move

    def make_move(self, successor: Term) -> Turn:
        return Turn(successor, not self.is_first_player)


@dataclass
class MoveEstimate:
    """The field names are keys in memory files."""

    value: float = 0.0  # for the first player
    update_count: int = 0


@dataclass(frozen=True)
class BestMove:
    value: float
    move: str | None  # the successor position

    def __str__(self) -> str:
        return f"value {self.value:z.3g}" + (f", by moving to {self.move}" if self.move else "")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class QTable:
    """An estimate for each move of each turn. It reads `memory` on demand, and writes it in `save`."""

    def __init__(self, game: Game, memory: Memory) -> None:
        self.game = game
        self._memory = memory
        self._estimates: dict[Turn, dict[Term, MoveEstimate]] = {}

    def get_estimates(self, turn: Turn) -> dict[Term, MoveEstimate]:
        """Return the estimate of each successor. It is empty if the game has ended."""
        if turn not in self._estimates:
            entry = self._memory.look_up(_MEMORY_TOPIC, make_position_key(*turn), self.game.fingerprint)
            stored = entry.answer if entry else {}
            self._estimates[turn] = {
                successor: MoveEstimate(**stored.get(format_term(successor), {}))
                for successor in self.game.get_successors(turn.position)
            }
        return self._estimates[turn]

    def choose_move(self, position: Term, is_first_player: bool) -> Term:
        """Return the greedy move: the first with the best value for the player who is to move."""
        estimates = self.get_estimates(Turn(position, is_first_player))
        choose = max if is_first_player else min
        return choose(estimates, key=lambda successor: estimates[successor].value)

    def find_best_move(self, turn: Turn) -> BestMove:
        if not (estimates := self.get_estimates(turn)):
            return BestMove(self.game.get_score(turn.position), None)
        successor = self.choose_move(*turn)
        return BestMove(estimates[successor].value, format_term(successor))

    def list_updated_turns(self) -> list[Turn]:
        return [
            turn for turn, row in self._estimates.items() if any(estimate.update_count for estimate in row.values())
        ]

    def save(self) -> None:
        with self._memory.transaction():
            for turn in self.list_updated_turns():
                row = {
                    format_term(successor): asdict(estimate) for successor, estimate in self._estimates[turn].items()
                }
                self._memory.store(Entry(_MEMORY_TOPIC, make_position_key(*turn), row, self.game.fingerprint))
