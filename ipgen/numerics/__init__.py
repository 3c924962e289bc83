"""Number formats and functions on their bits, in the kernel language. They run as plain Python too."""
