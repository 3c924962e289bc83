"""Sums an array by a tree in each work-group, launched again on the partial sums until one is left.

The same host program runs on both devices. The scratch array is sized at launch.
"""

from typing import Annotated

import numpy as np

import ipgen
from ipgen import Array, Buffer, Item, Local, LocalAccessor, Queue, i64, kernel

GROUP = 32


@kernel(max_group_size=GROUP)
def group_sums(item: Item, values: Array[i64], sums: Array[i64], scratch: Annotated[Array[i64], Local(GROUP)]):
    me, i = item.local_id(0), item.global_id(0)
    scratch[me] = values[i] if i < len(values) else 0
    stride = item.local_size(0) // 2
    while stride > 0:
        item.barrier()
        if me < stride:
            scratch[me] += scratch[me + stride]
        stride //= 2
    if me == 0:
        sums[item.group_id(0)] = scratch[0]


def total(q, array):
    values, count = Buffer(array), len(array)
    while count > 1:
        count = -(-count // GROUP)
        sums = Buffer(np.zeros(count, i64))
        q.submit(group_sums, values, sums, LocalAccessor(GROUP, i64), global_size=count * GROUP, local_size=GROUP)
        values = sums
    return values.host()[0]


def main(n=500):
    array, ip = np.random.default_rng(0).integers(-(10**12), 10**12, n, i64), ipgen.build(group_sums)
    for device in ("cpu", "rtl"):
        with Queue(ip, device=device) as q:
            result = total(q, array)
        assert result == array.sum()
        print(f"{device}: {n} values sum to {result}" + (f", in {q.cycles} cycles" if q.device.is_fpga else ""))


if __name__ == "__main__":
    main()
