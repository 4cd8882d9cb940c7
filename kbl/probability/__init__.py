"""Bayesian networks: the model type, its syntax, BIF, exact inference and the estimation of tables."""
