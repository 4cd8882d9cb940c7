"""The unsupervised task: modelling all columns together."""
