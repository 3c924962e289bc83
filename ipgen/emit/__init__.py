"""The files that a build writes. Each is a function of the one interface description."""
