"""Adds two float vectors in host memory into one in device memory: builds the IP, writes its files, and checks it."""

from typing import Annotated

import numpy as np

import ipgen
from ipgen import Array, Memory, f32, kernel

HOST = Memory(buffer_location=0, kind="host")
DDR = Memory(buffer_location=1, kind="device")


@kernel
def vadd(a: Annotated[Array[f32], HOST], b: Annotated[Array[f32], HOST], c: Annotated[Array[f32], DDR]):
    for i in range(len(c)):
        c[i] = a[i] + b[i]


def main(n=4096):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal(n, f32), rng.standard_normal(n, f32)
    for bus in ("axi4", "avalon"):
        ip, folder, c = ipgen.build(vadd, bus=bus), f"build/vadd_{bus}", np.zeros(n, f32)
        files = ip.write(folder)
        print(f"vadd on {bus}: wrote {len(files)} files to {folder}/")

        run = ipgen.cosim(ip, a, b, c)  # raises Mismatch if the Verilog and the function above disagree
        print(f"  {n} elements in {run.cycles} cycles")
        for memory in (HOST, DDR):
            traffic = run.traffic[memory.buffer_location]
            print(
                f"  location {memory.buffer_location} ({memory.kind}): "
                f"read {traffic.read_beats} beats in {traffic.read_bursts} bursts, "
                f"wrote {traffic.write_beats} beats in {traffic.write_bursts} bursts"
            )
        assert np.array_equal(c, a + b)
        print("  PASS: the hardware's sums equal NumPy's, bit for bit")


if __name__ == "__main__":
    main()
