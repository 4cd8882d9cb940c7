"""Bayes classifiers: naive and tree-augmented."""
