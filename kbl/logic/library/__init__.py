"""The library predicates. Each is a function from its inputs to its solutions, in the order that Prolog finds them."""
