"""Everyday Python beyond numbers and arrays: instances, enums, lists that change, and iterators."""
