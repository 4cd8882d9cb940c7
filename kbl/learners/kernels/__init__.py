"""Array routines that several learners share: ordinal encoding, bitsets, impurity and thresholds."""
