"""A matrix product by work-groups. Each group stages square tiles in local memory, so it reads an element only once."""

import numpy as np

import ipgen
from ipgen import Array, Item, i32, kernel, local

TILE = 8


@kernel(max_group_size=TILE * TILE)
def matmul(item: Item, a: Array[i32], b: Array[i32], c: Array[i32]):
    tile_a, tile_b = local((TILE, TILE), i32), local((TILE, TILE), i32)
    row, column = item.global_id(0), item.global_id(1)
    y, x = item.local_id(0), item.local_id(1)
    total = i32(0)
    for start in range(0, a.shape[1], TILE):
        tile_a[y, x] = a[row, start + x]
        tile_b[y, x] = b[start + y, column]
        item.barrier()
        for k in range(TILE):
            total += tile_a[y, k] * tile_b[k, x]
        item.barrier()
    c[row, column] = total


def main(rows=16, inner=24, columns=16):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-99, 100, (rows, inner), i32), rng.integers(-99, 100, (inner, columns), i32)
    c = np.zeros((rows, columns), i32)
    ip = ipgen.build(matmul)
    run = ipgen.cosim(ip, a, b, c, global_size=c.shape, local_size=(TILE, TILE))
    assert np.array_equal(c, a @ b)
    local_bytes = ip.kernels["matmul"].local_bytes
    print(f"{rows * inner * columns} multiplications in {run.cycles} cycles, with {local_bytes} bytes of local memory")


if __name__ == "__main__":
    main()
