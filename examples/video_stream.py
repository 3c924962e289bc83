"""A free-running video filter between two stream ports: each pixel becomes the mean of a 2 x 2 block.

As AXI4-Stream video has it, `first` (TUSER) marks the start of a frame and `last` (TLAST) the end of a line. The filter
learns the frame's size from those alone.
"""

import numpy as np

import ipgen
from ipgen import Pipe, Queue, kernel, u8

MAX_WIDTH = 2048

video_in, video_out = Pipe(u8, packets=True), Pipe(u8, packets=True)


@kernel(autorun=True)
def smooth():
    line_above = np.empty(MAX_WIDTH, u8)
    x, left_column, top_line = 0, 0, True
    while True:
        pixel, first, last = video_in.read()
        if first:
            x, top_line = 0, True
        column = int(pixel) + int(pixel if top_line else line_above[x])
        line_above[x] = pixel
        block = column + (column if x == 0 else left_column)
        video_out.write(u8((block + 2) >> 2), first=first, last=last)
        left_column = column
        x = 0 if last else (x + 1) % MAX_WIDTH
        top_line = top_line and not last


def smoothed(frame):
    padded = np.pad(frame.astype(int), ((1, 0), (1, 0)), mode="edge")
    return (padded[1:, 1:] + padded[1:, :-1] + padded[:-1, 1:] + padded[:-1, :-1] + 2) >> 2


def main():
    rng = np.random.default_rng(0)
    with Queue(ipgen.build(smooth), check=True) as q:
        for height, width in [(24, 32), (30, 40)]:
            frame = rng.integers(0, 256, (height, width), u8)
            y, x = np.indices(frame.shape).reshape(2, -1)
            starts_frame, ends_line, before = (x == 0) & (y == 0), x == width - 1, q.cycles

            q.write(video_in, frame, first=starts_frame, last=ends_line)
            pixels, first, last = q.read(video_out, frame.size)

            assert np.array_equal(pixels.reshape(frame.shape), smoothed(frame))
            assert np.array_equal(first, starts_frame) and np.array_equal(last, ends_line)
            print(f"{width} x {height} frame: {frame.size} pixels in {q.cycles - before} cycles")


if __name__ == "__main__":
    main()
