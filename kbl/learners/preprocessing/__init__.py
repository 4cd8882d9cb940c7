"""Preprocessing that every inductive learner shares."""
