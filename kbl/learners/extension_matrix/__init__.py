"""Learners that find complexes as paths through extension matrices: AE, HCV and GS."""
