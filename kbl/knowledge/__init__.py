"""The knowledge base and its graphs."""
