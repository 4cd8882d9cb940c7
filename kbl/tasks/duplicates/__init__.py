"""Detection of duplicated records, whose copies must share a cross-validation fold."""
