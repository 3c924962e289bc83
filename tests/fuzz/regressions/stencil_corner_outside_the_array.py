"""A line buffer fetches a stencil's whole bounding box. Here a corner that no read touches is outside the array."""

from typing import Annotated

from ipgen import Array, Memory, i32, kernel
from tests.fuzz.inputs import Random

Narrow = Annotated[Array[i32], Memory(buffer_location=1, data_width=32)]


@kernel
def fuzzed(flat: Narrow, sheared: Narrow, out: Array[i32], rows: i32, columns: i32):
    for y in range(rows):
        for x in range(columns):
            out[0, y, x] = flat[y * 16 + x + 1] - flat[y * 16 + x + 16] + sheared[y, x]
    for y in range(rows):
        for x in range(columns):
            out[1, y, x] = sheared[y, x + y] - sheared[y + 1, x + y]


LAUNCHES = [
    dict(
        flat=Random(i32, (2 * 16 + 13 + 16,), 1),
        sheared=Random(i32, (4, 15), 2),
        out=Random(i32, (2, 3, 13), 3),
        rows=i32(3),
        columns=i32(13),
    )
]
