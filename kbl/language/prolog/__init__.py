"""The reader of `.pl` sources: standard Prolog text, translated to kbl's clauses."""
