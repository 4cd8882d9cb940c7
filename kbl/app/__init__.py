"""The command line, the REPL and the language server."""
