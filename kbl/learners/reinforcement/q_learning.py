"""Tabular Q-learning by self-play (Watkins, 1989). The only reward is the score of a game's last position.

Values are for the first player, so the best value of a turn is a maximum for that player and a minimum for the other.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, pairwise

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.reinforcement.learning_curve import LearningCurve, PolicyEvaluator
from kbl.learners.reinforcement.q_table import BestMove, QTable, Turn
from kbl.learners.rote.games import MAX_GAME_PLIES, Game, open_game_scope, parse_position
from kbl.learners.rote.memory import MemorySource, open_memory
from kbl.learners.rote.scopes import SourceFile
from kbl.model.terms import Term
from kbl.support.diagnostics import format_parameter, report_progress
from kbl.support.errors import KblError

DEFAULT_GAME_COUNT = 10_000

_CHECKPOINT_COUNT = 10


@dataclass(frozen=True)
class QSettings:
    learning_rate: float
    discount: float
    exploration: float  # the probability of a least-tried move in place of the best

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 1:
                raise KblError(f"{format_parameter(name)} must be from 0 to 1, got {value}")


class QLearner:
    """Plays both sides. Each game starts from a random visited turn, so that rare turns are updated too."""

    def __init__(self, table: QTable, settings: QSettings, seed: int) -> None:
        self._table = table
        self._settings = settings
        self._rng = random.Random(seed)
        self._start_turns = [Turn(table.game.start, True)]
        self._visited_turns = set(self._start_turns)

    def learn_from_game(self) -> None:
        """Play one game, and update its moves from the last to the first."""
        turns = [self._rng.choice(self._start_turns)]
        while self._table.get_estimates(turns[-1]) and len(turns) <= MAX_GAME_PLIES:
            if turns[-1] not in self._visited_turns:
                self._visited_turns.add(turns[-1])
                self._start_turns.append(turns[-1])
            turns.append(turns[-1].make_move(self._choose_move(turns[-1])))
        for turn, next_turn in reversed(list(pairwise(turns))):
            self._update_estimate(turn, next_turn)

    def _choose_move(self, turn: Turn) -> Term:
        if self._rng.random() >= self._settings.exploration:
            return self._table.choose_move(*turn)
        estimates = self._table.get_estimates(turn)
        return min(estimates, key=lambda successor: (estimates[successor].update_count, self._rng.random()))

    def _update_estimate(self, turn: Turn, next_turn: Turn) -> None:
        if next_estimates := self._table.get_estimates(next_turn):
            target = self._settings.discount * next_estimates[self._table.choose_move(*next_turn)].value
        else:
            target = self._table.game.get_score(next_turn.position)
        estimate = self._table.get_estimates(turn)[next_turn.position]
        estimate.value += self._settings.learning_rate * (target - estimate.value)
        estimate.update_count += 1


def learn_by_self_play(
    kb: KnowledgeBase,
    memory: MemorySource,
    settings: QSettings,
    *,
    game_count: int,
    opponent_depth: int,
    seed: int,
    source_files: Sequence[SourceFile],
) -> LearningCurve:
    """Learn from `game_count` games, and test the greedy policy before them and at regular intervals."""
    if game_count < 1:
        raise KblError(f"games must be at least 1, got {game_count}")
    game = Game(kb)
    evaluator = PolicyEvaluator(game, opponent_depth, seed)
    with open_memory(memory) as opened_memory:
        table = QTable(game, open_game_scope(opened_memory, game, source_files))
        learner = QLearner(table, settings, seed)
        checkpoints = [evaluator.test_policy(table, game_count=0)]
        for game_numbers in batched(range(1, game_count + 1), math.ceil(game_count / _CHECKPOINT_COUNT), strict=False):
            for number in game_numbers:
                report_progress("learning by self-play", number, game_count)
                learner.learn_from_game()
            table.save()
            checkpoints.append(evaluator.test_policy(table, game_numbers[-1]))
    return LearningCurve(opponent_depth, evaluator.critical_turn_count, tuple(checkpoints))


def look_up_position(
    kb: KnowledgeBase, position: str, second: bool, memory: MemorySource, source_files: Sequence[SourceFile]
) -> BestMove:
    """Return the learned value and the greedy move of `position`."""
    game = Game(kb)
    turn = Turn(parse_position(position), not second)
    with open_memory(memory) as opened_memory:
        table = QTable(game, open_game_scope(opened_memory, game, source_files))
        if table.get_estimates(turn) and not table.list_updated_turns():
            hint = f"first play with the same {format_parameter('memory')}, and check which player is to move"
            raise KblError(f"Q-learning has not played from {position}", hint=hint)
        return table.find_best_move(turn)
