"""Inner loops of tree induction."""
