"""The Horn-clause engine."""
