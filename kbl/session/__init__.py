"""Mutable state around the immutable knowledge base: sources, loading, undo and saving."""
