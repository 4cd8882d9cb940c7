"""Scoring of learners and stored models on held-out examples."""
