"""The results of a match between a player with a memory and one without."""

import math
from dataclasses import asdict, astuple, dataclass
from itertools import batched
from typing import Any

from kbl.support.text_layout import align_columns, format_count

# The outcome of a game for the player with a memory.
WIN = 1
DRAW = 0
LOSS = -1

_MAX_STAGES = 5


@dataclass(frozen=True)
class OutcomeCounts:
    games: str  # the game numbers that are counted, such as `1-20` or `all`
    won: int
    drawn: int
    lost: int


@dataclass(frozen=True)
class MatchResult:
    """The outcome of each game of a match in which both players search `depth` plies."""

    depth: int
    outcomes: tuple[int, ...]

    @property
    def total(self) -> OutcomeCounts:
        return _count_outcomes("all", self.outcomes)

    @property
    def stages(self) -> list[OutcomeCounts]:
        """The counts of consecutive groups of games, which form a learning curve."""
        stage_size = math.ceil(len(self.outcomes) / _MAX_STAGES)
        stages = []
        for index, outcomes in enumerate(batched(self.outcomes, stage_size, strict=False)):
            offset = index * stage_size
            stages.append(_count_outcomes(f"{offset + 1}-{offset + len(outcomes)}", outcomes))
        return stages

    def __str__(self) -> str:
        rows = [[str(cell) for cell in astuple(counts)] for counts in (*self.stages, self.total)]
        title = f"With a memory against without, both looking {format_count(self.depth, 'ply', 'plies')} ahead"
        return "\n".join([title, *align_columns([["games", "won", "drawn", "lost"], *rows], "<>")])

    def to_dict(self) -> dict[str, Any]:
        totals = asdict(self.total) | {"games": len(self.outcomes)}
        return {"depth": self.depth, **totals, "stages": [asdict(stage) for stage in self.stages]}


def _count_outcomes(games: str, outcomes: tuple[int, ...]) -> OutcomeCounts:
    return OutcomeCounts(games, won=outcomes.count(WIN), drawn=outcomes.count(DRAW), lost=outcomes.count(LOSS))
