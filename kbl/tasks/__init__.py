"""Task types. Each defines its examples, folds, baseline and metrics."""
