"""What kernels import. Everything here also works as plain Python."""
