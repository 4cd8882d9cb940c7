"""The regression task: a continuous target."""
