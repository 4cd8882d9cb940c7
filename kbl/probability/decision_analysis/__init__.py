"""Multi-stage decisions: the `decision` block, its rollback, the value of information, and sensitivity."""
