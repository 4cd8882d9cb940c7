"""Pre-pruning and post-pruning of decision trees."""
