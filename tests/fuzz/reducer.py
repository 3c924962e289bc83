"""Shrinks a failing kernel file by edits to its syntax tree, keeping each edit after which it still fails."""

import ast
import time


def reduce(source, still_fails, seconds):
    deadline = time.monotonic() + seconds
    while True:
        before = source
        for edits in (_fewer_launches, _fewer_statements, _simpler_expressions):
            position = 0
            while time.monotonic() < deadline:
                tree = ast.parse(source)
                if position >= len(possible := list(edits(tree))):
                    break
                _replace(*possible[position])
                candidate = ast.unparse(_without_unused(tree)) + "\n"
                if len(candidate) < len(source) and still_fails(candidate):
                    source = candidate
                else:
                    position += 1
        if source == before:
            return source


def _replace(parent, field, old, new):
    """`new` is a list of nodes."""
    value = getattr(parent, field)
    if not isinstance(value, list):
        setattr(parent, field, new[0])
        return
    at = value.index(old)
    value[at : at + 1] = new
    if field == "body" and not value:
        value.append(ast.Pass())


def _children(tree, kind):
    """Each node of `kind` inside a function, outer ones first, with its parent and the field that holds it."""
    for function in tree.body[::-1]:
        if isinstance(function, ast.FunctionDef) and "@extern" not in ast.unparse(function):  # a model must stay true
            for parent in [function, *(node for statement in function.body for node in ast.walk(statement))]:
                for field, value in [("body", function.body)] if parent is function else ast.iter_fields(parent):
                    for child in value[::-1] if isinstance(value, list) else [value]:
                        if isinstance(child, kind):
                            yield parent, field, child


def _fewer_launches(tree):
    launches = tree.body[-1].value
    return ((launches, "elts", launch, []) for launch in launches.elts)


def _fewer_statements(tree):
    for parent, field, node in _children(tree, ast.stmt):
        yield parent, field, node, []
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if block:
                yield parent, field, node, block


def _simpler_expressions(tree):
    for parent, field, node in _children(tree, ast.expr):
        if field == "func" or isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        if isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.IfExp | ast.Compare | ast.Call | ast.Subscript):
            operands = [] if isinstance(node, ast.Subscript) else getattr(node, "args", ast.iter_child_nodes(node))
            for simpler in (ast.Constant(1), *(operand for operand in operands if isinstance(operand, ast.expr))):
                yield parent, field, node, [simpler]


def _without_unused(tree):
    """Drops the definitions and the kernel's parameters that nothing names any more."""
    kernel = next(node for node in tree.body if getattr(node, "name", "") == "fuzzed")
    used = _names(kernel.body) | {"item", "global_size", "local_size", "streams"}
    kernel.args.args = [parameter for parameter in kernel.args.args if parameter.arg in used]
    for launch in tree.body[-1].value.elts:
        launch.keywords = [keyword for keyword in launch.keywords if keyword.arg in used]
    used = _names(tree.body) | {"fuzzed", "consumer", "LAUNCHES", "BUILD", "POKED"}
    for node in list(tree.body):
        if isinstance(node, ast.ImportFrom):
            node.names = [alias for alias in node.names if alias.name in used]
        match node:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]) if name not in used:
                tree.body.remove(node)
            case ast.ImportFrom(names=[]):
                tree.body.remove(node)
            case ast.Import(names=[alias]) if (alias.asname or alias.name.partition(".")[0]) not in used:
                tree.body.remove(node)
    return tree


def _names(nodes):
    found = (node for root in nodes for node in ast.walk(root))
    return {node.id for node in found if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
