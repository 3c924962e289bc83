"""What `optimize="speed"` adds: lanes for loops, and arrays of them for nests, until the bus or the part is full."""
