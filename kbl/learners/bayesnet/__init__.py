"""The learner of Bayesian networks."""
