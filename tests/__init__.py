"""A regular package, so that it comes before the stray `tests` that pyverilog installs."""
