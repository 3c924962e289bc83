"""Breadth-first search, which gives each node's depth and the number of nodes at each depth."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Ints, ports
from ipgen import i8, i32, kernel

NODE = np.dtype([("first", i32), ("end", i32)])  # its edges
Nodes, Depths = ports(NODE), ports(i8)
UNSEEN = 127
MOST_NODES = 1024


@kernel
def bfs_bulk(nodes: Nodes[0], targets: Ints[1], depths: Depths[2], census: Ints[3], root: i32):
    """Looks through all the nodes for those of each depth."""
    depths[root] = 0
    census[0] = 1
    for depth in range(len(census) - 1):
        found = 0
        for node in range(len(nodes)):
            if depths[node] == depth:
                for edge in range(nodes[node]["first"], nodes[node]["end"]):
                    target = targets[edge]
                    if depths[target] == UNSEEN:
                        depths[target] = depth + 1
                        found += 1
        census[depth + 1] = found
        if found == 0:
            break


@kernel
def bfs_queue(nodes: Nodes[0], targets: Ints[1], depths: Depths[2], census: Ints[3], root: i32):
    assert len(nodes) <= MOST_NODES
    waiting = np.zeros(MOST_NODES, i32)
    depths[root] = 0
    census[0] = 1
    waiting[0] = root
    head, tail = 0, 1
    while head < tail:
        node = waiting[head]
        head += 1
        for edge in range(nodes[node]["first"], nodes[node]["end"]):
            target = targets[edge]
            if depths[target] == UNSEEN:
                depth = depths[node] + 1
                depths[target] = depth
                census[depth] += 1
                waiting[tail] = target
                tail += 1


def _graph(rng, count, degree):
    ends = rng.integers(1, 2 * degree, count).cumsum()
    nodes = np.zeros(count, NODE)
    nodes["first"][1:], nodes["end"] = ends[:-1], ends
    return nodes, rng.integers(0, count, ends[-1], i32), np.full(count, UNSEEN, i8), np.zeros(12, i32), i32(count // 3)


def _check(old, new):
    """Against powers of the adjacency matrix."""
    count = len(old.nodes)
    adjacent = np.zeros((count, count), bool)
    adjacent[np.repeat(np.arange(count), old.nodes["end"] - old.nodes["first"]), old.targets] = True
    depths, reached = old.depths, np.arange(count) == old.root
    for depth in range(len(old.census)):
        depths[reached & (depths == UNSEEN)] = depth
        reached = reached @ adjacent
    return [(new.depths, depths), (new.census, np.bincount(depths, minlength=UNSEEN)[: len(old.census)])]


ALGORITHMS = [Algorithm(search, _graph, _check, size=(1024, 16), tiny=(14, 3)) for search in (bfs_bulk, bfs_queue)]
