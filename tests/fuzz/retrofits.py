"""Adds State, registers, prints, stages and checks to another family's kernel, so that each pass meets them.

It knows no types, so what it adds suits any number.
"""

import ast
import random

import numpy as np

from tests.fuzz.modules import extern_lines

_TYPES = {"f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}
_VIEWS = ("part", "chip", "tile", "row", "_")  # how the names of variables that are no numbers begin


def _parsed(*lines):
    return ast.parse("\n".join(lines)).body


def _stored(nodes):
    names = (node for root in nodes for node in ast.walk(root) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _blocks(node, indices=()):
    """Each list of statements, with the variables of the counted loops round it."""
    for name in ("body", "orelse"):
        if isinstance(block := getattr(node, name, None), list) and block:
            counts = isinstance(node, ast.For) and isinstance(node.target, ast.Name) and name == "body"
            own = (*indices, node.target.id) if counts and "range(" in ast.unparse(node.iter) else indices
            yield block, own
            for statement in block:
                yield from _blocks(statement, own)


def _assigned(statement):
    """The text of a number that the statement has just assigned, or None."""
    match statement:
        case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
            text, source = ast.unparse(target), ast.unparse(value)
            if isinstance(target, ast.Name) and (text.startswith(_VIEWS) or "np." in source or ":" in source):
                return None
            return None if isinstance(target, ast.Tuple) or ":" in text or "read()" in text else text
    return None


class Retrofit:
    def __init__(self, seed, source):
        self.rng = random.Random(f"retrofit {seed}")
        self.tree = ast.parse(source)
        self.kernel = next(node for node in self.tree.body if getattr(node, "name", "") == "fuzzed")
        self.definitions = []

    def source(self):
        changes = [self.keep_arrays, self.keep_scalars, self.tally, self.print, self.stage, self.debug]
        if any(parameter.arg == "item" for parameter in self.kernel.args.args):
            self.definitions.append("BUILD = dict(debug=True)")
        else:
            chosen = self.rng.sample(changes, self.rng.choice([1, 2, 2, 3]))
            for change in sorted(chosen, key=changes.index):
                change()
        at = self.tree.body.index(self.kernel)
        self.tree.body[at:at] = _parsed(*self.definitions)
        return ast.unparse(self.tree) + "\n"

    def lasting(self):
        return self.rng.choice(["State", "State", "Register"])

    def keep_arrays(self):
        """An on-chip array is no longer cleared, but lasts."""
        for block, _ in list(_blocks(self.kernel)):
            for at, statement in enumerate(block):
                match statement:
                    case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(attr="zeros"), [shape, kind])):
                        is_fixed = not any(isinstance(node, ast.Name) for node in ast.walk(shape))
                        if is_fixed and _stored([self.kernel]).count(name) == 1:
                            shape, kind = ast.unparse(shape), ast.unparse(kind)
                            what = "State" if kind == "RECORD" else self.lasting()
                            self.definitions.append(f"{name} = {what}({kind}, 1, shape={shape})")
                            block[at] = ast.Pass() if self.rng.random() < 0.7 else _parsed(f"{name}.fill(0)")[0]

    def keep_scalars(self):
        """A variable starts where the last launch left it."""
        for at, statement in enumerate(self.kernel.body):
            match statement:
                case ast.Assign([ast.Name(name)], ast.Call(ast.Name(kind), [ast.Constant(first)])) if kind in _TYPES:
                    if name.startswith(("v", "carried", "total")) and self.rng.random() < 0.7:
                        self.definitions.append(f"kept_{name} = {self.lasting()}({kind}, {first})")
                        self.kernel.body[at] = ast.Pass()
                        _Renamer(name, f"kept_{name}.value").visit(self.kernel)

    def insert(self, root, write):
        """`write` makes lines from an integer and any number, which are known at some place within `root`."""
        for _ in range(self.rng.choice([1, 1, 2])):
            blocks = list(_blocks(root))
            [(block, indices)] = self.rng.choices(blocks, [1 + 2 * len(indices) for _, indices in blocks])
            at = self.rng.randint(0, len(block))
            index = f"int({self.rng.choice(indices)})" if indices else str(self.rng.randrange(9))
            block[at:at] = _parsed(*write(index, (at and _assigned(block[at - 1])) or index))

    def tally(self):
        what, size = self.rng.choice(["State", "Register"]), self.rng.choice([None, None, 4, 64])
        self.definitions += [f"tally = {what}(u32, 5, shape={size})", "shown = Register(u32)"]
        mix = "{} * 3 + {}"
        if self.rng.random() < 0.4:
            self.definitions += extern_lines("blend", np.uint32, np.uint32, np.uint32, self.rng.randint(0, 5))
            mix = self.rng.choice(["blend({}, {})", "{} + blend({}, 7)"])

        def update(index, value):
            cell = f"tally[{index} & {size - 1}]" if size else "tally.value"
            return [f"{cell} = {mix.format(cell, f'u32({index} & 255) + u32({value} > 3)')}"]

        self.insert(self.kernel, update)
        self.kernel.body[:0] = _parsed(f"shown.value = {'tally[0] + tally[1] + tally[3]' if size else 'tally.value'}")

    def print(self):
        self.insert(self.kernel, lambda index, value: [f"print('kernel', {index}, {value})"])

    def stage(self):
        """A loop becomes a stage, beside one that takes values from it."""
        places = [
            (block, loop)
            for block, _ in _blocks(self.kernel)
            for loop in block
            if isinstance(loop, ast.For | ast.While) and not any(isinstance(x, ast.Return) for x in ast.walk(loop))
        ]
        if not places:
            return
        block, loop = self.rng.choice(places)
        outside = [*_stored([self.kernel]), *(parameter.arg for parameter in self.kernel.args.args)]
        inside = _stored([loop])
        counters = _stored(node.target for node in ast.walk(loop) if isinstance(node, ast.For))
        names = "".join(
            f"{name}, " for name in sorted({*inside} - {*counters}) if outside.count(name) > inside.count(name)
        )
        self.definitions += [
            f"tap = Pipe(u32, {self.rng.choice([1, 2, 16])}, packets=True)",
            "tapped = Register(u32)",
            "def follow():",
            "    total = u32(1)",
            "    while not (beat := tap.read())[2]:",
            "        total = total * 3 + beat[0]",
            "    return total",
        ]
        if self.rng.random() < 0.5:
            self.insert(loop, lambda index, value: [f"tap.write(u32({index} & 255) + u32({value} > 3))"])
        stage, call, note = _parsed(
            f"def stage({names}):",
            "    tap.write(0, last=True)",
            f"    return ({names})",
            f"({names}), followed = concurrently(lambda: stage({names}), follow)",
            "tapped.value += followed",
        )
        stage.body.insert(0, loop)
        at = block.index(loop)
        block[at : at + 1] = [stage, call, note]

    def debug(self):
        """An assertion may fail, and in the last launch an array may be too short."""
        self.definitions.append("BUILD = dict(debug=True)")
        if self.rng.random() < 0.5:
            self.insert(
                self.kernel, lambda index, value: [f"assert {index} != {self.rng.randint(2, 9)} or {value} > 3"]
            )
        launches = self.tree.body[-1].value.elts
        launches.reverse()  # the longest comes last
        calls = (keyword.value for keyword in launches[-1].keywords if isinstance(keyword.value, ast.Call))
        shapes = [call.args[1].elts for call in calls if ast.unparse(call.func) == "Random" and call.args[1].elts]
        if shapes and self.rng.random() < 0.7:
            extent = self.rng.choice(self.rng.choice(shapes))
            extent.value = max(extent.value - self.rng.choice([1, 1, 2, 5]), 0)


class _Renamer(ast.NodeTransformer):
    def __init__(self, name, text):
        self.name, self.text = name, text

    def visit_Name(self, node):
        return ast.parse(self.text, mode="eval").body if node.id == self.name else node
