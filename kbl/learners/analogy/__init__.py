"""Answering from the most similar stored cases, under a learned distance."""
