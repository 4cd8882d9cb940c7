"""Explanation-based generalisation."""
