"""Winston's learning of structural descriptions from examples and near misses."""
