"""Regression trees, grown by the kernels of the classification trees."""
