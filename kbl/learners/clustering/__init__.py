"""Conceptual clustering: groups of examples that short rules define."""
