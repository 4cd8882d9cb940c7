"""Rote memories, and games that use them."""

from collections.abc import Mapping
from typing import Any, Literal

from kbl.support.errors import make_unknown_name_error
from kbl.workbench.base import PathLike, WorkbenchBase
lazy from kbl.learners.reinforcement.q_learning import (
    DEFAULT_GAME_COUNT,
    QSettings,
    learn_by_self_play,
    look_up_position,
)
lazy from kbl.learners.rote.games import evaluate_position, play_match
lazy from kbl.learners.rote.memory import Memory, MemorySource
lazy from kbl.learners.rote.recall import RecallResult, RoteMemory, recall_answer
lazy from kbl.learners.rote.scopes import find_source_files

type PlayMethod = Literal["samuel", "q_learning"]

PLAY_METHODS = ("samuel", "q_learning")
DEFAULT_MATCH_LENGTH = 100


class RoteMethods(WorkbenchBase):
    def recall(
        self, case: Mapping[str, Any] | str, memory: MemorySource = None, answer: Any = None, nearest: bool = False
    ) -> RecallResult:
        """Answer a case from a rote memory, the examples or the theory. A given `answer` goes in the memory.

        With `nearest`, a case without an answer gets that of the most similar one, marked as an estimate.
        """
        kb = self.session.load_all_partitions()
        return recall_answer(kb, case, memory, answer, find_source_files(self.session), nearest)

    def memory(self, path: PathLike | None = None) -> RoteMemory:
        """Open a rote memory of this knowledge base's cases: in a file, or else for as long as the object lives."""
        return RoteMemory(self.session.load_all_partitions(), Memory(path), find_source_files(self.session))

    def play(
        self,
        memory: MemorySource = None,
        depth: int = 2,
        games: int | None = None,
        seed: int = 0,
        *,
        position: str | None = None,
        second: bool = False,
        method: PlayMethod = "samuel",
        learning_rate: float = 0.5,
        discount: float = 0.99,
        exploration: float = 0.8,
    ) -> Any:
        """Learn the theory's game, and return the learning curve.

        With `samuel`, a player who remembers its look-ahead meets one who does not. With `q_learning`, a table of move
        values is learned by self-play. With a `position`, return its value and best move instead; `second` says that
        the second player is to move.
        """
        kb, files = self.knowledge, find_source_files(self.session)
        if method not in PLAY_METHODS:
            raise make_unknown_name_error("method", method, PLAY_METHODS)
        if method == "samuel":
            if position is not None:
                return evaluate_position(kb, position, second, memory, depth, files)
            return play_match(kb, memory, depth, DEFAULT_MATCH_LENGTH if games is None else games, seed, files)
        if position is not None:
            return look_up_position(kb, position, second, memory, files)
        settings = QSettings(learning_rate, discount, exploration)
        game_count = DEFAULT_GAME_COUNT if games is None else games
        return learn_by_self_play(
            kb, memory, settings, game_count=game_count, opponent_depth=depth, seed=seed, source_files=files
        )
