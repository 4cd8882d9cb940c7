"""One module per verb; the command line and the REPL find them here."""
