"""Exports, pictures and the HTML report."""
