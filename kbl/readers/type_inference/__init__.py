"""Inference of a column's domain, and conversion of its cells to typed values."""
