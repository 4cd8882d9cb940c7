"""Bundled knowledge bases, each a small lesson."""
