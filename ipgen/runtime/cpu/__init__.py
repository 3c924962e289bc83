"""The "cpu" device: kernels run as the Python functions that they are."""
