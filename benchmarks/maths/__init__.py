"""The error, latency and area of each function of the maths library. `docs/maths.md` has the results."""
