"""The REPL: statements, queries and verbs against one persistent knowledge base."""
