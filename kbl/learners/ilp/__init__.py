"""Inductive logic programming: clauses from positive and negative examples, with no mode declarations."""
