"""Passes that reorder the iterations of a loop nest, or split it into processes."""
