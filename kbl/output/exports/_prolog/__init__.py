"""The modules of the Prolog export."""
