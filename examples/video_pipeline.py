"""One launch takes a frame through four stages: to grey, a blur, an edge detector, and back to memory."""

from typing import Annotated

import numpy as np

import ipgen
from ipgen import Array, Memory, Pipe, Queue, Register, i16, kernel, u8, u16, u32

PIXEL = np.dtype([("red", u8), ("green", u8), ("blue", u8), ("alpha", u8)])
WIDEST = 1920
GAUSS = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]], i16)
SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], i16)

grey, blurred, gradient = Pipe(u8), Pipe(u8), Pipe(u16)
threshold = Register(u16, 100)
strengths = Register(u32, shape=256)  # a histogram of the gradients, from which the host can set the threshold


def to_grey(frame):
    for row in frame:
        for pixel in row:
            grey.write((77 * u16(pixel["red"]) + 150 * u16(pixel["green"]) + 29 * u16(pixel["blue"])) >> 8)


def slide(source, sink, height, width, function):
    """Apply `function` to every 3 by 3 window, which leaves two rows and two columns fewer."""
    lines, window = np.empty((2, WIDEST), u8), np.zeros((3, 3), u8)
    for y in range(height):
        for x in range(width):
            window[:, :2] = window[:, 1:]
            window[:, 2] = lines[0, x], lines[1, x], source.read()
            lines[:, x] = window[1:, 2]
            if y >= 2 and x >= 2:
                sink.write(function(window))


def weighted(window, weights):
    return sum(window[y, x] * weights[y, x] for y in range(3) for x in range(3))


def blur(window):
    return weighted(window, GAUSS) >> 4


def sobel(window):
    return abs(weighted(window, SOBEL)) + abs(weighted(window, SOBEL.T))


def mark(edges):
    found = u32(0)
    for row in edges:
        for x in range(len(row)):
            strength = gradient.read()
            strengths[strength >> 3] += 1
            is_edge = strength > threshold.value
            row[x] = 255 if is_edge else 0
            found += is_edge
    return found


@kernel
def find_edges(
    frame: Annotated[Array[PIXEL], Memory(buffer_location=0)], edges: Annotated[Array[u8], Memory(buffer_location=1)]
) -> u32:
    height, width = frame.shape
    assert width <= WIDEST and edges.shape == (height - 4, width - 4)
    *_, found = ipgen.concurrently(
        lambda: to_grey(frame),
        lambda: slide(grey, blurred, height, width, blur),
        lambda: slide(blurred, gradient, height - 2, width - 2, sobel),
        lambda: mark(edges),
    )
    return found


def main() -> None:
    ip = ipgen.build(find_edges, part="xczu7ev", clock_mhz=300)
    height, width = 48, 64
    with Queue(ip, check=True) as q:
        frame, edges = q.malloc_host((height, width), PIXEL), q.malloc_host((height - 4, width - 4), u8)
        y, x = np.ogrid[:height, :width]
        frame[...] = (20, 30, 40, 255)
        frame[np.hypot(y - 24, x - 32) < 15] = (250, 220, 90, 255)
        launch = q.submit(find_edges, frame, edges)
        found, histogram = launch.result(), q.get(strengths)
    print("\n".join("".join(".#"[bool(edge)] for edge in row) for row in edges[::2]))
    print(f"{frame.size} pixels in {launch.cycles} cycles, and {found} are on an edge")
    assert found == np.count_nonzero(edges) > 0 and histogram.sum() == edges.size and launch.cycles < frame.size + 250


if __name__ == "__main__":
    main()
