"""The maths functions of fixed-point numbers, as integer code in the kernel language."""
