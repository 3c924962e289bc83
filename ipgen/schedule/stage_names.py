"""What to call a stage of a `concurrently`, in the words of its source."""

import linecache
import re
from collections.abc import Iterator

from ipgen.errors import Span
from ipgen.ir.nodes import Block, Op, Parallel, walk
from ipgen.ir.stages import Path

_DEFINITION = re.compile(r"(\s*)def\s+(\w+)")


def numbered_stages(block: Block, path: Path = ()) -> Iterator[tuple[Parallel, Path]]:
    """Every stage, each before those inside it."""
    for node in block:
        if isinstance(node, Parallel) and node.stage:
            yield node, (*path, node.stage)
            yield from numbered_stages(node.ahead, (*path, node.stage))
        if not isinstance(node, Op):
            yield from numbered_stages(node.body, path)


def stage_name(stage: Parallel) -> str:
    """The call that its lambda makes, or the name of its function. It is empty for a stage that does nothing."""
    names = []
    for node in walk(stage.ahead):
        span: Span | None = node.span
        while span is not None and span.caller != stage.span:
            span = span.caller
        if span is not None and span.text[: span.column].rstrip().endswith("lambda:"):
            return span.text[span.column : span.end_column].strip()
        names += [span] if span else []
    return _enclosing_function(names[0]) if names else ""


def _enclosing_function(span: Span) -> str:
    if "lambda" in span.text[: span.column]:
        return "lambda"
    indent = len(span.text) - len(span.text.lstrip())
    for line in reversed(linecache.getlines(span.file)[: span.line]):
        if (found := _DEFINITION.match(line)) and (len(found[1]) < indent or line.rstrip() == span.text):
            return found[2]
    return ""
