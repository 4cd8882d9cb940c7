"""Model rules: an ordered list of rules that conclude short linear formulas."""
