"""The clustering task: its space of examples, and its held-out metric."""
