"""Puts a set of files into a folder: all of them, or none."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from ipgen.errors import Error


def write_files(folder: Path, files: Mapping[str, str | bytes], inputs: Collection[Path] = ()) -> None:
    """Write `files`, by name. No other file is touched, and none of the `inputs` is changed."""
    contents = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
    try:
        for name, content in contents.items():
            _check_target(folder / name, content, inputs)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".ipgen-", dir=folder) as scratch:
            _swap_in(folder, contents, Path(scratch))
    except OSError as error:
        raise Error(f"{folder}: error: cannot write the output: {error}") from None


def _check_target(target: Path, content: bytes, inputs: Collection[Path]) -> None:
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    is_input = target.exists() and any(path.exists() and target.samefile(path) for path in inputs)
    if is_input and target.read_bytes() != content:
        raise Error(f"{target}: error: the output would replace this input; write to another folder")


def _swap_in(folder: Path, contents: Mapping[str, bytes], scratch: Path) -> None:
    """Whatever can run out of space comes first. After it come only renames, which can be undone."""
    new, old = scratch / "new", scratch / "old"
    new.mkdir()
    old.mkdir()
    for name, content in contents.items():
        (new / name).write_bytes(content)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(folder / name, old / name, follow_symlinks=False)
    try:
        for name in contents:
            os.replace(new / name, folder / name)
    except BaseException:
        for name in contents:
            if (new / name).exists():
                continue
            if os.path.lexists(old / name):
                os.replace(old / name, folder / name)
            else:
                (folder / name).unlink()
        raise
