"""Operators and casts on numbers of every kind: those whose type depends on the path, quotients and complex ones."""
