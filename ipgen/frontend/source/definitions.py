"""Finds a function's syntax tree, and positions in it."""

from __future__ import annotations

import ast
import functools
import linecache
import os
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from types import CodeType, FunctionType

from ipgen.errors import CompileError, Span

Definition = ast.FunctionDef | ast.Lambda


@dataclass(frozen=True, eq=False)
class Source:
    """One file, or one notebook cell."""

    file: str
    lines: tuple[str, ...]
    tree: ast.Module

    def span(self, node: ast.AST, caller: Span | None = None) -> Span:
        """Where `node` stands; of several lines, the first."""
        assert isinstance(node, ast.expr | ast.stmt | ast.arg | ast.pattern)
        end = self._column(node.lineno, node.end_col_offset) if node.end_lineno == node.lineno else None
        return Span(self.file, node.lineno, self._column(node.lineno, node.col_offset), end, caller)

    def _column(self, line: int, offset: int | None) -> int:
        """The parser counts bytes of UTF-8, and spans count characters."""
        text = self.lines[line - 1]
        return offset or 0 if text.isascii() else len(text.encode()[:offset].decode())


class BuiltinSource(Source):
    """Code that stands for a built-in function, and so counts as the line that calls it."""

    def span(self, node: ast.AST, caller: Span | None = None) -> Span:
        return caller or super().span(node)


def find_definition(function: FunctionType, wanted_at: Span | None) -> tuple[Source, Definition]:
    code = function.__code__
    where = wanted_at or Span(code.co_filename, code.co_firstlineno)
    linecache.checkcache(code.co_filename)
    lines = tuple(linecache.getlines(code.co_filename, function.__globals__))
    if not lines:
        raise CompileError(
            f"the source of `{function.__name__}` cannot be found", where, "define it in a file or a notebook cell"
        )
    try:
        source, definitions = _parse(code.co_filename, lines)
        candidates = definitions.get((code.co_name, code.co_firstlineno), [])
    except SyntaxError:
        source, candidates = None, []
    except (RecursionError, MemoryError):
        raise CompileError(f"{code.co_filename} is nested too deeply", where, "use shorter expressions") from None
    if len(candidates) > 1:
        candidates = [node for node in candidates if _encloses(node, code)][-1:]
    if source is None or not candidates or _edited(source, code):
        raise CompileError(
            f"{code.co_filename} has changed since `{function.__name__}` was defined", where, "import or run it again"
        )
    node = candidates[0]
    if isinstance(node, ast.AsyncFunctionDef):
        raise CompileError("kernels cannot use `async def`", source.span(node, wanted_at), "write a plain `def`")
    return source, node


@functools.lru_cache(maxsize=64)
def _parse(
    file: str, lines: tuple[str, ...]
) -> tuple[Source, dict[tuple[str, int], list[Definition | ast.AsyncFunctionDef]]]:
    """The tree, and its functions by the name and first line that their code objects have."""
    tree = ast.parse("".join(lines), file)
    definitions: dict[tuple[str, int], list[Definition | ast.AsyncFunctionDef]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(part.lineno for part in (node, *node.decorator_list))
            definitions.setdefault((node.name, first), []).append(node)
        elif isinstance(node, ast.Lambda):
            definitions.setdefault(("<lambda>", node.lineno), []).append(node)
    return Source(file, lines, tree), definitions


def _edited(source: Source, code: CodeType) -> bool:
    """Whether the file no longer compiles to `code`. Notebooks and pytest's assertions compile to something else."""
    if not os.path.exists(source.file) or _fingerprint(code) in _fingerprints(source):
        return False
    return not _is_rewritten(code)


def _is_rewritten(code: CodeType) -> bool:
    """Whether pytest has replaced an assertion. It uses names that no source can."""
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return any(name.startswith("@py") for name in code.co_names + code.co_varnames) or any(map(_is_rewritten, inner))


@functools.lru_cache(maxsize=64)
def _fingerprints(source: Source) -> set[Hashable]:
    with warnings.catch_warnings(action="ignore"):
        codes = [compile(source.tree, source.file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)]
    for code in codes:
        codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(map(_fingerprint, codes))


def _fingerprint(code: CodeType) -> Hashable:
    constants = (
        _fingerprint(c) if isinstance(c, CodeType) else (type(c), c if c == c else None) for c in code.co_consts
    )
    return code.co_firstlineno, code.co_code, code.co_names, code.co_varnames, tuple(constants)


def _encloses(node: Definition | ast.AsyncFunctionDef, code: CodeType) -> bool:
    """Tells lambdas on one line apart: a lambda's code has an instruction that spans its whole body."""
    body = node.body
    return isinstance(body, ast.expr) and (
        (body.lineno, body.end_lineno, body.col_offset, body.end_col_offset) in code.co_positions()
    )
