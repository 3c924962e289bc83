"""Boards: their memories and channels, and `board_spec.xml` in and out."""
