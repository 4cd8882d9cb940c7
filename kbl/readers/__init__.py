"""Readers that convert table files, table blocks and data frames to typed tables."""
