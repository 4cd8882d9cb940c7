"""AQ: stars, exact covers, the noise-tolerant search, rule revision and constructive induction."""
