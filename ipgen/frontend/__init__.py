"""Python to IR: exactly what CPython and NumPy compute, or a CompileError that says what to write instead."""

from ipgen.frontend.driver import compile_kernel, compile_pure

__all__ = ["compile_kernel", "compile_pure"]
