"""Runs a kernel's file in CPython, and raises where the language leaves the result unspecified.

It asks nothing of the compiler. A subscript of an argument may be negative if it is a constant, or if the generator has
marked it with a unary plus, because its sign comes from neither data nor a scalar argument.
"""

import ast

import numpy as np

MAX_ITERATIONS = 5000
INTEGER_CASTS = {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}
ON_CHIP = ("chip", "TABLE")  # how the names of arrays that take any negative index begin


class Unspecified(Exception):
    pass


class Monitor:
    def __init__(self):
        self.iterations = 0

    def iteration(self):
        self.iterations += 1
        if self.iterations > MAX_ITERATIONS:
            raise Unspecified("too many iterations")

    def index(self, value):
        if np.ndim(value) == 0 and value < 0:
            raise Unspecified("a negative index into an argument")
        return value

    def held(self, value):
        if type(value) is int and not -(2**63) <= value < 2**63:
            raise Unspecified("a Python integer beyond 64 bits, in a loop with no bound")

    def cast(self, kind, value):
        info = np.iinfo(np.int64 if kind is int else kind)
        if isinstance(value, float | np.floating) and not info.min <= int(value) <= info.max:
            raise Unspecified("a float outside the integer type")
        return kind(value)

    def viewed(self, value):
        if np.any(value != value):
            raise Unspecified("the bits of a NaN")
        return value


def _check(method, *arguments):
    return ast.Call(ast.Attribute(ast.Name("monitor", ast.Load()), method, ast.Load()), list(arguments), [])


def _root(subscript):
    """The name at the start of `name[...][...]`."""
    while isinstance(subscript, ast.Subscript):
        subscript = subscript.value
    return getattr(subscript, "id", "")


class _Instrument(ast.NodeTransformer):
    def __init__(self, function):
        """A `while` counts as a loop with no bound, and a helper may have been called from one."""
        loops = [node for node in ast.walk(function) if isinstance(node, ast.While)]
        regions = loops if function.decorator_list else [function]
        names = (node for region in regions for node in ast.walk(region) if isinstance(node, ast.Name))
        self.unbounded = {name.id for name in names if isinstance(name.ctx, ast.Store)}

    def visit_arguments(self, node):
        return node

    def visit_For(self, node):
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(_check("iteration")))
        return node

    visit_While = visit_For

    def visit_AugAssign(self, node):
        self.generic_visit(node)
        if isinstance(node.target, ast.Name) and node.target.id in self.unbounded:
            return [node, ast.Expr(_check("held", ast.Name(node.target.id, ast.Load())))]
        return node

    def visit_Subscript(self, node):
        on_chip = _root(node).startswith(ON_CHIP)
        self.generic_visit(node)
        if not on_chip:
            node.slice = self._index(node.slice)
        return node

    def _index(self, node):
        match node:
            case None | ast.Constant() | ast.UnaryOp(operand=ast.Constant()) | ast.UnaryOp(op=ast.UAdd()):
                return node
            case ast.Tuple():
                return ast.Tuple([self._index(element) for element in node.elts], ast.Load())
            case ast.Slice():
                return ast.Slice(self._index(node.lower), self._index(node.upper), node.step)
        return _check("index", node)

    def visit_Call(self, node):
        self.generic_visit(node)
        match node.func:
            case ast.Name(id=name) if name == "int" or name in INTEGER_CASTS:
                return _check("cast", node.func, *node.args)
            case ast.Attribute(attr="view"):
                node.func.value = _check("viewed", node.func.value)
        return node


def monitored(source, filename):
    """The file's names, with checks in every function. Its `monitor` must be replaced before each run."""
    tree = ast.parse(source)
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            returns, node.returns = node.returns, None  # `tuple[...]` is no subscript to check
            ast.fix_missing_locations(_Instrument(node).visit(node))
            node.returns = returns
    names = {"__name__": "monitored"}
    exec(compile(tree, filename, "exec"), names)
    return names
