"""Integers of any width and fixed-point numbers, as plain Python."""
