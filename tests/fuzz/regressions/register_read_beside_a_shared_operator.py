"""A read of a register's RAM may start before the write that it must see, and is still placed after it."""

from ipgen import Pipe, Register, kernel, u32, u64

BUILD = dict(debug=False, board=None, clock_mhz=40, part="xc7z020", optimize="area")
table = Register(u64, 0, shape=100)
inlet0 = Pipe(u32, 16)
outlet0 = Pipe(u32, 1)


@kernel
def fuzzed():
    x = inlet0.read() % 100
    y = x + 1
    table[1] = table[x]
    y += x // y
    table[x] += x
    outlet0.write(y)


LAUNCHES = [dict(streams=40)]
