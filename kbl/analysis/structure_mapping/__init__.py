"""Analogy between two cases, after the structure-mapping engine (Falkenhainer, Forbus and Gentner, 1989)."""
