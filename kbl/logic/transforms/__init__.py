"""Transformations of clauses: unfolding, subsumption and algebraic simplification."""
