"""Learners that grow a decision tree and turn it into rules."""
