"""NumPy's functions and methods on whole arrays."""
