"""Learning a game from its rewards alone."""
