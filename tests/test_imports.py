"""Imports run one way, down the pipeline."""

import ast
from pathlib import Path

import pytest

import ipgen

# Each part may import those before it.
LAYERS = {
    "ipgen": """
        errors limits targets area report activity yowasp synth lang numerics math ir analysis frontend operators
        passes schedule board interface hw emit estimate ip runtime pynq litex explore cli
    """,
    "ipgen.frontend": """
        source types ranges tracing scalars branches numbers arrays loops library objects syntax
        overlap polling dataflow driver
    """,
}


def imported_by(path):
    """Every dotted name that a file imports as it runs. Names for the type checker alone do not count."""
    pending = [ast.parse(path.read_text(encoding="utf-8"))]
    while pending:
        match node := pending.pop():
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                assert node.level == 0, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                pending += node.orelse
            case _:
                pending += ast.iter_child_nodes(node)


@pytest.mark.parametrize("package", LAYERS)
def test_no_part_imports_a_later_one(package):
    layers = LAYERS[package].split()
    root = Path(ipgen.__file__).parent.parent.joinpath(*package.split("."))
    backward = []
    for path in root.rglob("*.py"):
        part = path.relative_to(root).parts[0].removesuffix(".py")
        if part in ("__init__", "__main__"):
            continue
        assert part in layers, f"{package}.{part} has no place in the order"
        later = tuple(f"{package}.{layer}." for layer in layers[layers.index(part) + 1 :])
        backward += [f"{path} imports {name}" for name in imported_by(path) if f"{name}.".startswith(later)]
    assert not backward
