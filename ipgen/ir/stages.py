"""The stages of a kernel: what the callables of its `concurrently` calls do."""

from collections.abc import Iterator

from ipgen.ir.nodes import Block, Node, Op, Parallel, walk

Path = tuple[int, ...]  # a stage's position in its call, after those of the stages round that. The kernel itself has ()


def is_fork(node: Node) -> bool:
    """Whether it is a whole `concurrently`."""
    return isinstance(node, Parallel) and node.stage == 1


def has_stages(block: Block) -> bool:
    return any(map(is_fork, walk(block)))


def stages_of(fork: Node) -> list[Parallel]:
    """Each has one stage as its `ahead`."""
    stages = []
    node: Node | None = fork
    while isinstance(node, Parallel):
        stages.append(node)
        node = next((each for each in node.body if isinstance(each, Parallel)), None)
    return stages


def by_stage(block: Block, path: Path = ()) -> Iterator[tuple[Op, Path]]:
    """Every operation in program order, with the stage that it belongs to."""
    for node in block:
        if isinstance(node, Op):
            yield node, path
            continue
        if isinstance(node, Parallel):
            yield from by_stage(node.ahead, (*path, node.stage) if node.stage else path)
        yield from by_stage(node.body, path)
