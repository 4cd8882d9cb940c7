"""Query evaluation: clause planning, tabling and the solver that runs them."""
