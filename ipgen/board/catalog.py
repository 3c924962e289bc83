"""The boards that come with ipgen, and the choice between one of them and a file."""

import os
from pathlib import Path

from ipgen.board.model import Board
from ipgen.board.reader import read_board
from ipgen.errors import BoardError


def builtin_boards() -> dict[str, Path]:
    # A wheel has the specs inside the package; a checkout has them beside it.
    package = Path(__file__).parent.parent
    folder = package / "boards" if (package / "boards").is_dir() else package.parent / "boards"
    return {path.stem: path for path in sorted(folder.glob("*.xml"))}


def load_board(board: str | os.PathLike[str]) -> Board:
    """A built-in board by its name, else a spec by its path or by the folder that holds it as `board_spec.xml`."""
    if not isinstance(board, str | os.PathLike):
        raise BoardError(f"board must be a built-in board's name or the path of a board spec, not {board!r}")
    builtin = builtin_boards()
    if isinstance(board, str) and board.lower() in builtin:
        return read_board(builtin[board.lower()])
    path = Path(board)
    if not os.path.exists(path):
        raise BoardError(f"{board}: error: no such file, and the built-in boards are {', '.join(builtin)}")
    return read_board(path / "board_spec.xml" if path.is_dir() else path)
