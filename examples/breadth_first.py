"""Breadth-first search of a graph in compressed sparse rows, checked against powers of its adjacency matrix."""

import numpy as np

import ipgen
from ipgen import Array, i16, i32, kernel, u16

MAX_NODES = 1024


@kernel
def breadth_first(offsets: Array[i32], neighbours: Array[u16], source: u16, distances: Array[i16]) -> i32:
    """Gives each node its distance from `source`, or -1, and returns the number of nodes reached."""
    level, queue = np.full(MAX_NODES, -1, i16), np.empty(MAX_NODES, u16)
    level[source], queue[0] = 0, source
    head, tail = 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        farther = level[node] + 1
        for edge in range(offsets[node], offsets[node + 1]):
            other = neighbours[edge]
            if level[other] < 0:
                level[other] = farther
                queue[tail] = other
                tail += 1
    for i in range(len(distances)):
        distances[i] = level[i]
    return tail


def main():
    nodes = 40
    adjacent = np.random.default_rng(1).random((nodes, nodes)) < 0.07
    offsets = np.append(0, adjacent.sum(axis=1).cumsum()).astype(i32)
    neighbours, distances = adjacent.nonzero()[1].astype(u16), np.zeros(nodes, i16)
    run = ipgen.cosim(ipgen.build(breadth_first), offsets, neighbours, u16(0), distances)

    reached = np.array([np.linalg.matrix_power(adjacent, steps)[0] for steps in range(nodes)])
    np.testing.assert_array_equal(distances, np.where(reached.any(axis=0), reached.argmax(axis=0), -1))
    print(f"reached {run.value} of {nodes} nodes in {run.cycles} cycles")


if __name__ == "__main__":
    main()
