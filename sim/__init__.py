"""cocotb testbenches that drive a written IP as an outsider would, with other people's bus models."""
