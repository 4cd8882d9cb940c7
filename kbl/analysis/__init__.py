"""Exact analysis of models and knowledge bases: diff, audit, explain and check."""

DEFAULT_SEARCH_BUDGET = 40  # millions of steps for a search over all cases; a step is about one comparison of two boxes
