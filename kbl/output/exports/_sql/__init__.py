"""The modules of the SQL export that import sqlglot."""
