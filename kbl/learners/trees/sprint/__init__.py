"""SPRINT: tree induction on partitioned tables."""
