"""Conversion of decision trees to rules."""
