"""The inner loops of `m5`."""
