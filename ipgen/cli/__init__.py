"""The `ipgen` command. Only this layer prints and exits."""

import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from ipgen.cli.parser import make_parser
from ipgen.errors import Error

_INTERRUPTED = 130  # as shells report SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    """A user's mistake ends in a message. A fault of ipgen's own keeps its traceback."""
    options = make_parser().parse_args(argv)
    file = options.source.path if "source" in options else "ipgen"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # summaries quote the source
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(file, "warning", str(message))
            # The compiler takes a moment to load, which `--help` should not wait for.
            getattr(importlib.import_module("ipgen.cli.commands"), options.command.replace("-", "_"))(options)
            sys.stdout.flush()
    except Error as error:
        _tell(file, "error", str(error))
        return 1
    except KeyboardInterrupt:
        _tell(file, "error", "interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return 1
    return 0


def _tell(file: object, severity: str, message: str) -> None:
    located = f": {severity}: " in message.partition("\n")[0]
    print(message if located else f"{file}: {severity}: {message}", file=sys.stderr)
