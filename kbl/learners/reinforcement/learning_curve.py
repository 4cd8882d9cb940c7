"""Tests of a learned policy: games against a look-ahead player, and a comparison with exhaustive search."""

from dataclasses import asdict, dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from kbl.learners.reinforcement.q_table import QTable, Turn
from kbl.learners.rote.games import Game, Player, play_game
from kbl.learners.rote.match_results import DRAW, LOSS, WIN
from kbl.model.terms import Term
from kbl.model.text_format import format_percent
from kbl.support.diagnostics import report_progress
from kbl.support.text_layout import align_columns, format_count

MAX_SOLVED_TURN_COUNT = 10_000  # a larger game is not searched exhaustively

_TEST_GAME_COUNT = 20


@dataclass(frozen=True)
class Checkpoint:
    games: int  # of self-play so far
    optimal: float | None  # the fraction of the critical turns in which the greedy move is optimal
    won: int
    drawn: int
    lost: int


@dataclass(frozen=True)
class LearningCurve:
    depth: int  # of the opponent's look-ahead
    critical_positions: int | None  # None if the game was not solved
    checkpoints: tuple[Checkpoint, ...]

    def __str__(self) -> str:
        opponent = f"a player who looks {format_count(self.depth, 'ply', 'plies')} ahead"
        rows = [["games", "optimal", "won", "drawn", "lost"]]
        rows += (
            [f"{point.games:,}", format_percent(point.optimal), *map(str, (point.won, point.drawn, point.lost))]
            for point in self.checkpoints
        )
        if self.critical_positions is None:
            remark = f"optimal: not known, since the game has a cycle or more than {MAX_SOLVED_TURN_COUNT:,} positions"
        else:
            positions = format_count(self.critical_positions, "position")
            remark = f"optimal: of the {positions} in which the move matters, by exhaustive search"
        title = f"Q-learning by self-play, tested in {_TEST_GAME_COUNT} games against {opponent}"
        return "\n".join([title, *align_columns(rows, ">"), remark])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class PolicyEvaluator:
    def __init__(self, game: Game, opponent_depth: int, seed: int) -> None:
        self._opponent = Player(game, opponent_depth, seed=seed)
        self._optimal_moves = find_optimal_moves(game)

    @property
    def critical_turn_count(self) -> int | None:
        return None if self._optimal_moves is None else len(self._optimal_moves)

    def test_policy(self, table: QTable, game_count: int) -> Checkpoint:
        outcomes = [
            play_game(table.game, table, self._opponent, learner_starts=index % 2 == 0)[1]
            for index in range(_TEST_GAME_COUNT)
        ]
        optimal_fraction = None
        if self._optimal_moves:
            optimal_count = sum(table.choose_move(*turn) in moves for turn, moves in self._optimal_moves.items())
            optimal_fraction = optimal_count / len(self._optimal_moves)
        return Checkpoint(game_count, optimal_fraction, *map(outcomes.count, (WIN, DRAW, LOSS)))


def find_optimal_moves(game: Game) -> dict[Turn, set[Term]] | None:
    """Return the best moves of each reachable turn that also has a worse one, or None if the game cannot be solved."""
    successors: dict[Turn, list[Turn]] = {}
    pending = [Turn(game.start, True)]
    while pending:
        if (turn := pending.pop()) not in successors:
            if len(successors) == MAX_SOLVED_TURN_COUNT:
                return None
            report_progress("searching the whole game")
            successors[turn] = list(map(turn.make_move, game.get_successors(turn.position)))
            pending += successors[turn]
    try:
        turns_from_end = list(TopologicalSorter(successors).static_order())
    except CycleError:
        return None

    values: dict[Turn, float] = {}
    optimal_moves = {}
    for turn in turns_from_end:
        move_values = {successor.position: values[successor] for successor in successors[turn]}
        choose = max if turn.is_first_player else min
        values[turn] = choose(move_values.values()) if move_values else game.get_score(turn.position)
        if len(set(move_values.values())) > 1:
            optimal_moves[turn] = {move for move, value in move_values.items() if value == values[turn]}
    return optimal_moves
