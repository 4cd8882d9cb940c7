"""Evaluation on columns: constants as integer codes, relational operations on them, and the plan interpreter."""
