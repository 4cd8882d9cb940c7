"""Rote learning: exact-match rules, a persistent memory of answers, and memoised game search."""
