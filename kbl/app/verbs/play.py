"""The `play` verb."""

from pathlib import Path
from typing import Any

import click

from kbl.app.verb import Reply, define_verb
from kbl.learners.rote.games import MAX_SEARCH_DEPTH
from kbl.workbench.rote import PLAY_METHODS
lazy from kbl.workbench import Workbench

_FRACTION = click.FloatRange(0, 1)


@define_verb("play")
@click.option(
    "--method",
    type=click.Choice(PLAY_METHODS),
    default="samuel",
    show_default=True,
    help="Remember what look-ahead finds, or learn the value of each move by self-play.",
)
@click.option("--memory", "file", type=click.Path(dir_okay=False, path_type=Path), help="Keep what is learned here.")
@click.option(
    "--depth", type=click.IntRange(1, MAX_SEARCH_DEPTH), default=2, show_default=True, help="Plies of look-ahead."
)
@click.option("--games", type=click.IntRange(1), help="Games to learn from (100, or 10,000 for q_learning).")
@click.option("--seed", type=int, default=0, show_default=True, help="For choosing between equally good moves.")
@click.option("--learning-rate", type=_FRACTION, default=0.5, show_default=True, help="The step of a Q-value's update.")
@click.option(
    "--discount", type=_FRACTION, default=0.99, show_default=True, help="The factor on a reward, for each ply."
)
@click.option(
    "--exploration",
    type=_FRACTION,
    default=0.8,
    show_default=True,
    help="How often self-play takes a least-tried move.",
)
@click.option("--position", metavar="TERM", help="Play no match: give this position's value and best move.")
@click.option("--second", is_flag=True, help="In that position, the second player is to move.")
def command(workbench: Workbench, file: Path | None, **options: Any) -> Reply:
    """Learn a game by rote, as Samuel's checkers player did, or by Q-learning, and show the learning curve.

    The game is written as clauses: start(P), move(P, Next) and score(P, Value).

    Example: kbl play nim --memory nim.db
    """
    outcome = workbench.play(file, **options)
    return Reply(outcome.__str__, outcome.to_dict)
